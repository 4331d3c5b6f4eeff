package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Place is a job's place in the order of creation, the same on every replica.
type Place struct{ Created, ID int64 }

// Filter selects jobs. A field that is zero selects all.
type Filter struct {
	Statuses               []job.Status
	Kind                   outlastv1.JobKind
	Subject                outlastv1.DefinitionKind
	Organization, Template string
	Label                  string
	Within                 *Scope

	// The rest says where a list begins, and means nothing to Total.
	OldestFirst bool
	Past        Place
	Skip        int
}

// A Scope has the jobs whose access.Subject is of one of some kinds, each in one organization, or is one of some definitions.
type Scope struct{ Kinds, Named []record.Ref }

// labelled begins from the label, and so takes time only for the jobs that have it.
const labelled = "jobs NOT INDEXED WHERE id IN (SELECT job FROM labels WHERE label = :label) AND "

var (
	everyStatus = []job.Status{job.Pending, job.Waiting, job.Running, job.Successful, job.Failed, job.Error, job.Canceled}
	// An ad hoc command's template is its module, on which nobody has a role.
	notAdHoc = fmt.Sprintf("kind != %d", outlastv1.JobKind_ad_hoc_command)
)

// class returns the conditions that the table totals can answer too, and the arguments of all conditions.
func (f Filter) class() (conditions string, args []any) {
	conditions, args = "true", []any{sql.Named("label", f.Label)}
	where := func(given bool, column string, value any) {
		if given {
			conditions, args = conditions+" AND "+column+" = :"+column, append(args, sql.Named(column, value))
		}
	}
	where(f.Organization != "", "organization", f.Organization)
	where(f.Template != "", "template", f.Template)
	where(f.Kind != 0, "kind", int64(f.Kind))
	where(f.Subject != 0, "subject", int64(f.Subject))
	statuses := f.Statuses
	if len(statuses) == 0 && f.Kind != 0 {
		statuses = everyStatus // SQLite then takes a page of each from jobs_by_kind.
	}
	if len(statuses) > 0 {
		conditions += " AND status IN (" + strings.ReplaceAll(strings.Trim(fmt.Sprintf("%d", statuses), "[]"), " ", ",") + ")"
	}
	if f.Within != nil {
		args = append(args, sql.Named("kinds", asJSON(f.Within.Kinds)), sql.Named("named", asJSON(f.Within.Named)))
	}
	return conditions, args
}

// source names the index to read, as SQLite has no statistics to choose by.
func (f Filter) source(otherwise string) string {
	switch {
	case len(f.Statuses) > 0 && !slices.ContainsFunc(f.Statuses, job.Ended):
		return "jobs INDEXED BY jobs_by_status" // Few jobs are active.
	case f.Template != "":
		return "jobs INDEXED BY jobs_by_template"
	case otherwise != "":
		return "jobs INDEXED BY " + otherwise
	case f.Kind != 0:
		return "jobs INDEXED BY jobs_by_kind"
	}
	return "jobs"
}

func (f Filter) query(limit int) (string, []any) {
	if f.Within == nil && f.Organization != "" && f.Template == "" {
		f.Within = &Scope{} // Only a scope's index has organizations.
		f.Within.Kinds, _ = access.Given(access.Read, access.Whole(f.Organization)).Subjects()
	}
	class, args := f.class()
	args = append(args, sql.Named("limit", limit), sql.Named("skip", f.Skip), sql.Named("created", f.Past.Created), sql.Named("id", f.Past.ID))
	conditions, order, beyond := class, " ORDER BY created DESC, jobs.id DESC", "<"
	if f.OldestFirst {
		order, beyond = " ORDER BY created, jobs.id", ">"
	}
	if f.Past != (Place{}) {
		conditions += " AND (created, jobs.id) " + beyond + " (:created, :id)"
	}
	const selected, page = "SELECT created, id, record FROM jobs WHERE id IN (", " LIMIT :limit OFFSET :skip"
	if f.Label != "" {
		return selected + "SELECT id FROM " + labelled + conditions + f.inScope() + order + page + ")" + order, args
	} else if f.Within == nil {
		return selected + "SELECT jobs.id FROM " + f.source("") + " WHERE " + conditions + order + page + ")" + order, args
	}
	// A page is taken from an index for each part of the scope that has any such job, and the first of those are kept. So the
	// cost follows the number of the caller's roles, and not that of others' jobs.
	part := func(list, index, also string) string {
		its := " WHERE organization = part.value->>'Organization' AND subject = part.value->>'Kind' AND " + also
		return "SELECT found.id FROM json_each(" + list + ") part CROSS JOIN jobs found WHERE EXISTS (SELECT 1 FROM totals" + its + class +
			") AND found.id IN (SELECT jobs.id FROM " + f.source(index) + its + conditions + order + " LIMIT :limit + :skip)"
	}
	named := "template = part.value->>'Name' AND " + notAdHoc + " AND "
	return selected + part(":kinds", "jobs_by_subject", "") + " UNION ALL " + part(":named", "jobs_by_template", named) + ")" + order + page, args
}

func (f Filter) inScope() string {
	if f.Within == nil {
		return ""
	}
	return " AND ((organization, subject) IN (SELECT value->>'Organization', value->>'Kind' FROM json_each(:kinds)) OR " + notAdHoc +
		" AND (organization, subject, template) IN (SELECT value->>'Organization', value->>'Kind', value->>'Name' FROM json_each(:named)))"
}

// Total counts the jobs that a filter selects. Only with a label does that take time for each.
func (s *Store) Total(ctx context.Context, f Filter) (total int64, err error) {
	conditions, args := f.class()
	query := "SELECT coalesce(sum(jobs), 0) FROM totals WHERE " + conditions + f.inScope()
	if f.Label != "" {
		query = "SELECT count(*) FROM " + labelled + conditions + f.inScope()
	}
	err = s.db.QueryRowContext(ctx, query, args...).Scan(&total)
	return total, err
}

func asJSON(refs []record.Ref) string {
	text, _ := json.Marshal(append([]record.Ref{}, refs...)) // Strings and numbers cannot fail.
	return string(text)
}

// List returns up to limit jobs, with their places.
func (s *Store) List(ctx context.Context, filter Filter, limit int) (jobs []*storev1.Job, places []Place, err error) {
	query, args := filter.query(limit)
	rows, err := s.db.QueryContext(ctx, query, args...)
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
