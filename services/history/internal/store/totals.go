package store

import (
	"database/sql"
	"encoding/json"
	"maps"
	"slices"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
)

const totalOfOld = `(organization, subject, template, kind, status) = (old.organization, old.subject, old.template, old.kind, old.status)`

// totals are what one batch changes in the table of that name, with which counting a list takes no time for each job.
// A trigger could keep them, but would double the time that storing a job takes.
type totals map[totalKey]int64

type totalKey struct {
	organization, template string
	subject, kind, status  int64
}

// note takes the status that was stored before, or 0 for a new job.
func (t totals) note(j *storev1.Job, before job.Status) {
	if before == j.Status {
		return
	}
	key := totalKey{j.Organization, j.Template, int64(access.Subject(j).Kind), int64(j.Kind), int64(j.Status)}
	t[key]++
	if key.status = int64(before); before != 0 {
		t[key]--
	}
}

func (t totals) write(tx *sql.Tx) error {
	for key, change := range t {
		values := []any{key.organization, key.subject, key.template, key.kind, key.status, change}
		_, err := tx.Exec(`INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs`, values...)
		if err == nil && change <= 0 {
			_, err = tx.Exec(`DELETE FROM totals WHERE jobs = 0 AND (organization, subject, template, kind, status) = (?, ?, ?, ?, ?)`, values[:5]...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// storedStatuses returns those that a batch's jobs have before it is written.
func storedStatuses(tx *sql.Tx, batch Batch) (map[int64]job.Status, error) {
	if len(batch.Jobs) == 0 {
		return nil, nil
	}
	ids, _ := json.Marshal(slices.Collect(maps.Keys(batch.Jobs))) // Numbers cannot fail.
	rows, err := tx.Query(`SELECT id, status FROM jobs WHERE id IN (SELECT value FROM json_each(?))`, string(ids))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	statuses := map[int64]job.Status{}
	for rows.Next() {
		var id, status int64
		if err := rows.Scan(&id, &status); err != nil {
			return nil, err
		}
		statuses[id] = job.Status(status)
	}
	return statuses, rows.Err()
}
