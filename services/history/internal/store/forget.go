package store

import (
	"context"
	"errors"

	"github.com/outlast-run/outlast/internal/journal"
)

// forgetStep is how many jobs and entries go in one transaction, during which nothing else is written.
const forgetStep = 500

// Forget removes some of the jobs that retired and the audit entries that were made up to a position, gives their room
// back to the disk, and reports whether there may be more.
func (s *Store) Forget(ctx context.Context, upTo journal.Position) (more bool, err error) {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	var forgotten int64
	const retired = ` FROM retirements WHERE position <= ? ORDER BY position, job LIMIT ?)`
	for _, rows := range []string{
		`jobs WHERE id IN (SELECT job` + retired, `parts WHERE job IN (SELECT job` + retired, `labels WHERE job IN (SELECT job` + retired,
		`retirements WHERE (position, job) IN (SELECT position, job` + retired,
		`audit WHERE (position, number) IN (SELECT position, number FROM audit WHERE position <= ? ORDER BY position, number LIMIT ?)`,
	} {
		result, err := tx.Exec(`DELETE FROM `+rows, int64(upTo), forgetStep)
		if err != nil {
			return false, err
		}
		count, err := result.RowsAffected()
		if err != nil {
			return false, err
		}
		forgotten = max(forgotten, count)
	}
	if err := tx.Commit(); err != nil || forgotten == 0 {
		return false, err
	}
	return forgotten >= forgetStep, s.shrink(ctx)
}

// Clear empties the file.
func (s *Store) Clear(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, `UPDATE progress SET position = 0; DELETE FROM jobs; DELETE FROM parts; DELETE FROM labels; DELETE FROM retirements; DELETE FROM audit; DELETE FROM tallies`)
	if err != nil {
		return err
	}
	return s.shrink(ctx)
}

func (s *Store) shrink(ctx context.Context) error {
	// It frees one page for each row that is read.
	rows, err := s.db.QueryContext(ctx, `PRAGMA incremental_vacuum`)
	if err != nil {
		return err
	}
	for rows.Next() {
	}
	if err := errors.Join(rows.Err(), rows.Close()); err != nil {
		return err
	}
	_, err = s.db.ExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	return err
}
