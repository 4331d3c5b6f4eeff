package awxapi

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// maxSifted is the most jobs that are read to answer a filter or an ordering for which history has no index.
	maxSifted   = 10_000
	jobsPerCall = 1000
)

var jobStatuses = []job.Status{job.Pending, job.Waiting, job.Running, job.Successful, job.Failed, job.Error, job.Canceled}

// A jobSearch makes a request for ListJobs out of a query.
type jobSearch struct {
	api      *api
	request  *outlastv1.ListJobsRequest
	statuses []job.Status
	// empty says that no job can match.
	empty bool
}

// takeIndexed takes the filters and the ordering that history can answer, and leaves the rest.
func (s *jobSearch) takeIndexed(ctx context.Context, q query) error {
	s.request.OldestFirst = true
	if order := q["order_by"]; len(order) == 1 && slices.Contains([]string{"", "id", "created"}, strings.TrimPrefix(order[0], "-")) {
		s.request.OldestFirst = !strings.HasPrefix(order[0], "-")
		q.take("order_by")
	}
	filters := s.filters(ctx)
	for _, name := range slices.Sorted(maps.Keys(filters)) {
		for value, given := q.take(name); given; value, given = q.take(name) {
			if err := filters[name](value); isNotFound(err) {
				s.empty = true
			} else if err != nil {
				return err
			}
		}
	}
	if s.empty = s.empty || len(s.statuses) == 0; len(s.statuses) < len(jobStatuses) {
		s.request.Status = s.statuses
	}
	return nil
}

func (s *jobSearch) list(ctx context.Context) (*outlastv1.ListJobsResponse, error) {
	if s.empty {
		return &outlastv1.ListJobsResponse{}, nil
	}
	return s.api.jobs.ListJobs(ctx, s.request)
}

func (s *jobSearch) writePage(w http.ResponseWriter, r *http.Request, q query) error {
	at, err := q.takeWindow(defaultPageSize)
	if err != nil {
		return err
	}
	s.request.PageSize = int32(at.size)
	if s.request.PageToken, _ = q.take("page_token"); s.request.PageToken == "" {
		s.request.Skip = int32(at.start())
	}
	listed, err := s.list(r.Context())
	if err != nil {
		return err
	}
	return writePage(w, r, at, listed.GetTotal(), jobRows(listed.Jobs), listed.NextPageToken)
}

func (s *jobSearch) all(r *http.Request) (rows []jobRow, err error) {
	for s.request.PageSize = jobsPerCall; ; s.request.WithTotal = false {
		listed, err := s.list(r.Context())
		if listed.GetTotal() > maxSifted {
			return nil, invalid("This filter or ordering would read %d jobs, and the limit is %d. Narrow the list by its template, status, organization "+
				"or labels__name, or use only those, with order_by=-created for the newest.", listed.GetTotal(), maxSifted)
		}
		rows = append(rows, jobRows(listed.GetJobs())...)
		if s.request.PageToken = listed.GetNextPageToken(); s.request.PageToken == "" {
			return rows, err
		}
	}
}

func (s *jobSearch) filters(ctx context.Context) map[string]func(string) error {
	filters := map[string]func(string) error{
		"status":             func(value string) error { return s.keepStatuses(true, value) },
		"status__in":         func(value string) error { return s.keepStatuses(true, strings.Split(value, ",")...) },
		"not__status":        func(value string) error { return s.keepStatuses(false, value) },
		"labels__name":       s.narrowing(&s.request.Label),
		"organization__name": s.narrowing(&s.request.Organization),
		"organization": func(value string) error {
			organization, err := s.api.organizations().find(ctx, value)
			s.narrow(&s.request.Organization, organization.Name)
			return err
		},
		"failed": func(value string) error {
			failed, err := parseBool("failed", value)
			s.statuses = slices.DeleteFunc(s.statuses, func(status job.Status) bool { return hasFailed(status) != failed })
			return err
		},
	}
	kind := s.request.Kind
	if of := jobSorts[kind].of; of != (sort{}) {
		filters[of.typeName] = func(value string) error { return s.launchedBy(ctx, of, value) }
		filters[of.typeName+"__name"] = func(value string) error {
			s.request.TemplateKind = subjectKinds[of]
			return s.narrowing(&s.request.Template)(value)
		}
		if of != inventories {
			filters["unified_job_template"] = filters[of.typeName]
		}
	}
	// An approval is named after its node, which history does not index.
	if kind != 0 && kind != outlastv1.JobKind_workflow_approval {
		filters["name"] = s.narrowing(&s.request.Template)
	}
	return filters
}

// narrow sets a filter, which two parameters may name.
func (s *jobSearch) narrow(filter *string, value string) {
	s.empty = s.empty || value == "" || *filter != "" && *filter != value
	*filter = value
}

func (s *jobSearch) narrowing(filter *string) func(string) error {
	return func(value string) error {
		s.narrow(filter, value)
		return nil
	}
}

func (s *jobSearch) keepStatuses(wanted bool, words ...string) error {
	for _, word := range words {
		// AWX has the status new, which no job has here.
		if outlastv1.JobStatus_value[word] == 0 && word != "new" {
			return invalid("There is no status %.40q. Give one of %v.", word, jobStatuses)
		}
	}
	s.statuses = slices.DeleteFunc(s.statuses, func(status job.Status) bool { return slices.Contains(words, status.String()) != wanted })
	return nil
}

func (s *jobSearch) launchedBy(ctx context.Context, of sort, key string) error {
	row, err := collect(s.api, of, subjectKinds[of], func(def *outlastv1.Definition) []owned { return []owned{of.owned(def)} }).find(ctx, key)
	s.narrow(&s.request.Template, row.Name)
	s.narrow(&s.request.Organization, row.definition.GetOrganization())
	s.request.TemplateKind = subjectKinds[of]
	return err
}
