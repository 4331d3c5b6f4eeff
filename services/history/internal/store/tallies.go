package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// TalliedHours is how far back ended jobs are counted.
const TalliedHours = 24

// FirstHour returns the start of the oldest hour that is counted.
func FirstHour(now time.Time) time.Time {
	return now.Truncate(time.Hour).Add(-(TalliedHours - 1) * time.Hour)
}

// A Class is the jobs of one access.Subject that run, or that ended with one status in one hour.
type Class struct {
	Subject record.Ref
	Status  job.Status
	// Hour is its start, in Unix time.
	Hour int64
}

// tally counts the jobs that end in one batch, so that reading a day's counts takes no time for each job.
type tally struct {
	tx        *sql.Tx
	firstHour int64
	ended     map[Class]int64
}

func newTally(tx *sql.Tx) *tally {
	return &tally{tx: tx, firstHour: FirstHour(time.Now()).Unix(), ended: map[Class]int64{}}
}

// note takes the status that was stored before, as a job's record may be written again after its end.
func (t *tally) note(j *storev1.Job, before job.Status) {
	if hour := j.Finished.AsTime().Truncate(time.Hour).Unix(); job.Ended(j.Status) && !job.Ended(before) && hour >= t.firstHour {
		t.ended[Class{access.Subject(j), j.Status, hour}]++
	}
}

func (t *tally) write() error {
	if len(t.ended) == 0 {
		return nil
	}
	for c, jobs := range t.ended {
		_, err := t.tx.Exec(`INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs`,
			c.Hour, c.Subject.Organization, int64(c.Subject.Kind), c.Subject.Name, int64(c.Status), jobs)
		if err != nil {
			return err
		}
	}
	_, err := t.tx.Exec(`DELETE FROM tallies WHERE hour < ?`, t.firstHour)
	return err
}

// Count calls add for each class of the jobs that run, and of those that have ended since an hour began.
func (s *Store) Count(ctx context.Context, since time.Time, add func(c Class, jobs int64)) error {
	rows, err := s.db.QueryContext(ctx, `
		SELECT hour, organization, subject, name, status, jobs FROM tallies WHERE hour >= ? UNION ALL
		SELECT 0, organization, subject, iif(kind = ?, '', template), status, jobs FROM totals WHERE status = ?`,
		since.Unix(), int64(outlastv1.JobKind_ad_hoc_command), int64(job.Running))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var c Class
		var jobs int64
		if err := rows.Scan(&c.Hour, &c.Subject.Organization, &c.Subject.Kind, &c.Subject.Name, &c.Status, &jobs); err != nil {
			return err
		}
		add(c, jobs)
	}
	return rows.Err()
}
