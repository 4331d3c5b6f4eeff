package store

import (
	"context"
	"database/sql"
	"errors"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
)

// Job returns a job's last record. If there is none, the error is NOT_FOUND.
func (s *Store) Job(ctx context.Context, id int64) (*storev1.Job, error) {
	var record []byte
	err := s.db.QueryRowContext(ctx, `SELECT record FROM jobs WHERE id = ?`, id).Scan(&record)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, job.NotFound(id)
	}
	if err != nil {
		return nil, err
	}
	j := &storev1.Job{}
	return j, proto.Unmarshal(record, j)
}

// Parts returns a job's records of one kind, by name.
func Parts[V any, P interface {
	*V
	proto.Message
}](ctx context.Context, s *Store, id int64, kind string) (map[string]P, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT name, record FROM parts WHERE job = ? AND kind = ?`, id, kind)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	parts := map[string]P{}
	for rows.Next() {
		var name string
		var record []byte
		if err := rows.Scan(&name, &record); err != nil {
			return nil, err
		}
		parts[name] = new(V)
		if err := proto.Unmarshal(record, parts[name]); err != nil {
			return nil, err
		}
	}
	return parts, rows.Err()
}

// Part returns a job's one record of a kind, or nil.
func Part[V any, P interface {
	*V
	proto.Message
}](ctx context.Context, s *Store, id int64, kind string) (P, error) {
	parts, err := Parts[V, P](ctx, s, id, kind)
	return parts[""], err
}
