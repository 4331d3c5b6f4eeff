// Package store is history's SQLite file.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"
	"google.golang.org/protobuf/proto"
	_ "modernc.org/sqlite" // the driver

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
)

// The file's name holds its format and its journal's id, so that any other is rebuilt, not misread.
const fileName = "history-1-%s.db"

// anyFile matches the file of any format and journal, and those that SQLite keeps beside it.
var anyFile = regexp.MustCompile(`^(history-\d+-(.+)\.db)(?:-wal|-shm)?$`)

const connections = 4

// The file keeps its two pragmas. Set for each connection, the first would take the write lock.
const schema = `
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS jobs (
	id INTEGER PRIMARY KEY, created INTEGER NOT NULL,
	kind INTEGER NOT NULL, status INTEGER NOT NULL, organization TEXT NOT NULL, template TEXT NOT NULL, record BLOB NOT NULL,
	subject INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS jobs_by_age ON jobs (created);
CREATE INDEX IF NOT EXISTS jobs_by_status ON jobs (status, created);
CREATE INDEX IF NOT EXISTS jobs_by_template ON jobs (template, created);
CREATE INDEX IF NOT EXISTS jobs_by_subject ON jobs (organization, subject, created);
CREATE INDEX IF NOT EXISTS jobs_by_kind ON jobs (kind, status, created);
CREATE TABLE IF NOT EXISTS totals (
	organization TEXT NOT NULL, subject INTEGER NOT NULL, template TEXT NOT NULL, kind INTEGER NOT NULL, status INTEGER NOT NULL, jobs INTEGER NOT NULL,
	PRIMARY KEY (organization, subject, template, kind, status)) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS job_removed AFTER DELETE ON jobs BEGIN
	DELETE FROM totals WHERE jobs = 1 AND ` + totalOfOld + `;
	UPDATE totals SET jobs = jobs - 1 WHERE ` + totalOfOld + `; END;
CREATE TABLE IF NOT EXISTS labels (label TEXT NOT NULL, job INTEGER NOT NULL, PRIMARY KEY (label, job)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS labels_by_job ON labels (job);
CREATE TABLE IF NOT EXISTS retirements (position INTEGER NOT NULL, job INTEGER NOT NULL, PRIMARY KEY (position, job)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS parts (
	job INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, record BLOB,
	PRIMARY KEY (job, kind, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS audit (
	position INTEGER NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL, actor TEXT NOT NULL, action INTEGER NOT NULL,
	kind TEXT NOT NULL, name TEXT NOT NULL, organization TEXT NOT NULL, job INTEGER NOT NULL, workflow INTEGER NOT NULL, detail TEXT NOT NULL,
	PRIMARY KEY (position, number)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS audit_by_action ON audit (action);
CREATE INDEX IF NOT EXISTS audit_by_job ON audit (job);
CREATE INDEX IF NOT EXISTS audit_by_workflow ON audit (workflow) WHERE workflow != 0;
CREATE TABLE IF NOT EXISTS tallies (
	hour INTEGER NOT NULL, organization TEXT NOT NULL, subject INTEGER NOT NULL, name TEXT NOT NULL, status INTEGER NOT NULL, jobs INTEGER NOT NULL,
	PRIMARY KEY (hour, organization, subject, name, status)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY CHECK (one = 1), position INTEGER NOT NULL);
INSERT OR IGNORE INTO progress VALUES (1, 0);`

// Store holds the audit log, and the last record of every job and of its parts: spec, outputs, steps and pins.
type Store struct {
	db   *sql.DB
	lock *flock.Flock
}

// Open opens or creates the file for a journal, and removes its installation's others.
func Open(dir, journalID string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "history.lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another history service is using %s; give this one its own --data", dir)
	}
	path := filepath.Join(dir, fmt.Sprintf(fileName, journalID))
	removeOthers(path, journal.InstallationOf(journalID))
	// Writes are not synced one by one: the position is stored with them, and the journal has the rest.
	address := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(10000)&_pragma=synchronous(NORMAL)&_txlock=immediate"}
	db, err := sql.Open("sqlite", address.String())
	if err == nil {
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		_, err = db.Exec(schema)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w; delete it, and it is rebuilt", path, err), lock.Unlock())
	}
	return &Store{db, lock}, nil
}

// removeOthers comes before a rebuild, which needs their room. Another installation's file stays: if NATS has come up
// empty by mistake, that may be all that is left of the old one.
func removeOthers(path, installation string) {
	dir, own := filepath.Split(path)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if match := anyFile.FindStringSubmatch(entry.Name()); match != nil && match[1] != own && journal.InstallationOf(match[2]) == installation {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Close closes the file.
func (s *Store) Close() error { return errors.Join(s.db.Close(), s.lock.Unlock()) }

// Position is how far the journal has been stored.
func (s *Store) Position(ctx context.Context) (position journal.Position, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT position FROM progress`).Scan(&position)
	return position, err
}

// JobRow is a job's record.
type JobRow struct {
	Record []byte
	// Created is where the job first appeared. It is ignored if the job is already stored.
	Created journal.Position
}

// PartKey names a record that belongs to a job.
type PartKey struct {
	Job        int64
	Kind, Name string
}

// Batch is what a stretch of the journal has brought.
type Batch struct {
	Jobs  map[int64]JobRow
	Parts map[PartKey][]byte
	// Retired says where some jobs did.
	Retired map[int64]journal.Position
	Audit   []AuditRow
	Reached journal.Position
}

// Write stores all of a batch, or nothing.
func (s *Store) Write(ctx context.Context, batch Batch) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	putJob, err := tx.Prepare(`INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET status = excluded.status, record = excluded.record`)
	if err != nil {
		return err
	}
	before, err := storedStatuses(tx, batch)
	if err != nil {
		return err
	}
	ends, moves := newTally(tx), totals{}
	for _, row := range batch.Jobs {
		j := &storev1.Job{}
		if err := proto.Unmarshal(row.Record, j); err != nil {
			return err
		}
		ends.note(j, before[j.Id])
		moves.note(j, before[j.Id])
		if _, err := putJob.Exec(j.Id, int64(row.Created), int64(j.Kind), int64(j.Status), j.Organization, j.Template, row.Record, int64(access.Subject(j).Kind)); err != nil {
			return err
		}
		for _, label := range j.Labels {
			if _, err := tx.Exec(`INSERT OR IGNORE INTO labels VALUES (?, ?)`, label, j.Id); err != nil {
				return err
			}
		}
	}
	if err := errors.Join(ends.write(), moves.write(tx)); err != nil {
		return err
	}
	putPart, err := tx.Prepare(`INSERT OR REPLACE INTO parts VALUES (?, ?, ?, ?)`)
	if err != nil {
		return err
	}
	for key, record := range batch.Parts {
		if _, err := putPart.Exec(key.Job, key.Kind, key.Name, record); err != nil {
			return err
		}
	}
	retire, err := tx.Prepare(`INSERT OR IGNORE INTO retirements VALUES (?, ?)`)
	if err != nil {
		return err
	}
	for id, at := range batch.Retired {
		if _, err := retire.Exec(int64(at), id); err != nil {
			return err
		}
	}
	if err := writeAudit(tx, batch.Audit); err != nil {
		return err
	}
	if _, err := tx.Exec(`UPDATE progress SET position = ?`, int64(batch.Reached)); err != nil {
		return err
	}
	return tx.Commit()
}
