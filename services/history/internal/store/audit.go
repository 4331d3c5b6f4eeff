package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// AuditPlace is an entry's place in the journal, the same on every replica.
type AuditPlace struct {
	Position journal.Position
	// Number counts the entries of one transaction.
	Number int
}

// AuditRow is an entry as a transaction holds it, with that one's time.
type AuditRow struct {
	AuditPlace
	UnixNanos int64
	Entry     *outlastv1.AuditEntry
}

func writeAudit(tx *sql.Tx, rows []AuditRow) error {
	if len(rows) == 0 {
		return nil
	}
	put, err := tx.Prepare(`INSERT OR IGNORE INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`)
	for i := 0; err == nil && i < len(rows); i++ {
		row, e := rows[i], rows[i].Entry
		_, err = put.Exec(int64(row.Position), row.Number, row.UnixNanos, e.Actor, int64(e.Action), e.Kind, e.Name, e.Organization, e.JobId, e.WorkflowJobId, e.Detail)
	}
	return err
}

// AuditFilter selects entries. A field that is zero selects all.
type AuditFilter struct {
	Actor, Kind, Name string
	Action            outlastv1.AuditEntry_Action
	Organizations     []string
	Job               int64
	Since, Until      time.Time
	After             journal.Position
	Before            AuditPlace
}

// ListAudit returns up to limit entries, newest first, with their places.
func (s *Store) ListAudit(ctx context.Context, filter AuditFilter, limit int) (entries []*outlastv1.AuditEntry, places []AuditPlace, err error) {
	organizations, err := json.Marshal(filter.Organizations)
	if err != nil {
		return nil, nil, err
	}
	// The + keeps SQLite from preferring the primary key to an index.
	query, args := `SELECT * FROM audit WHERE +position > ?`, []any{int64(filter.After)}
	where := func(given bool, condition string, values ...any) {
		if given {
			query, args = query+" AND "+condition, append(args, values...)
		}
	}
	where(filter.Actor != "", "actor = ?", filter.Actor)
	where(filter.Kind != "", "kind = ?", filter.Kind)
	where(filter.Name != "", "name = ?", filter.Name)
	where(filter.Action != 0, "action = ?", int64(filter.Action))
	where(filter.Organizations != nil, "organization IN (SELECT value FROM json_each(?))", string(organizations))
	where(filter.Job != 0, "(job = ? OR workflow = ? AND workflow != 0)", filter.Job, filter.Job)
	where(!filter.Since.IsZero(), "time >= ?", clampedNanos(filter.Since))
	where(!filter.Until.IsZero(), "time < ?", clampedNanos(filter.Until))
	where(filter.Before != AuditPlace{}, "(position, number) < (?, ?)", int64(filter.Before.Position), filter.Before.Number)

	rows, err := s.db.QueryContext(ctx, query+` ORDER BY position DESC, number DESC LIMIT ?`, append(args, limit)...)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var place AuditPlace
		var nanos int64
		e := &outlastv1.AuditEntry{}
		if err := rows.Scan(&place.Position, &place.Number, &nanos, &e.Actor, &e.Action, &e.Kind, &e.Name, &e.Organization, &e.JobId, &e.WorkflowJobId, &e.Detail); err != nil {
			return nil, nil, err
		}
		e.Time = timestamppb.New(time.Unix(0, nanos))
		entries, places = append(entries, e), append(places, place)
	}
	return entries, places, rows.Err()
}

// clampedNanos is UnixNano that does not wrap around for a year such as 9999.
func clampedNanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }
