package store

import (
	"context"
	"database/sql"
	"errors"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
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

// Place is a job's place in the order of creation, the same on every replica.
type Place struct{ Created, ID int64 }

// Filter selects jobs. A field that is zero selects all.
type Filter struct {
	Status                 job.Status
	Kind                   outlastv1.JobKind
	Organization, Template string
	Label                  string
	Before                 Place
}

// List returns up to limit jobs, newest first, with their places.
func (s *Store) List(ctx context.Context, filter Filter, limit int) (jobs []*storev1.Job, places []Place, err error) {
	query, args := `SELECT created, id, record FROM jobs WHERE true`, []any{}
	where := func(given bool, condition string, values ...any) {
		if given {
			query, args = query+" AND "+condition, append(args, values...)
		}
	}
	where(filter.Status != 0, "status = ?", int64(filter.Status))
	where(filter.Organization != "", "organization = ?", filter.Organization)
	where(filter.Template != "", "template = ?", filter.Template)
	where(filter.Kind != 0, "kind = ?", int64(filter.Kind))
	where(filter.Label != "", "id IN (SELECT job FROM labels WHERE label = ?)", filter.Label)
	where(filter.Before != Place{}, "(created, id) < (?, ?)", filter.Before.Created, filter.Before.ID)

	rows, err := s.db.QueryContext(ctx, query+` ORDER BY created DESC, id DESC LIMIT ?`, append(args, limit)...)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var place Place
		var record []byte
		if err := rows.Scan(&place.Created, &place.ID, &record); err != nil {
			return nil, nil, err
		}
		j := &storev1.Job{}
		if err := proto.Unmarshal(record, j); err != nil {
			return nil, nil, err
		}
		jobs, places = append(jobs, j), append(places, place)
	}
	return jobs, places, rows.Err()
}
