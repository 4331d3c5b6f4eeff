package awxapi

import (
	"context"
	"net/http"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A jobFinder gets the job that a request's path names.
type jobFinder func(*http.Request) (*outlastv1.Job, error)

func (a *api) routeJobs() {
	a.routeJobList("unified_jobs", 0)
	for kind, its := range jobSorts {
		at := func(r *http.Request) (*outlastv1.Job, error) { return a.job(r.Context(), kind, r.PathValue("id")) }
		a.routeJobList(its.list, kind)
		a.route(its.list+"/{id}/", methods{http.MethodGet: show(func(r *http.Request) (row fullJobRow, err error) {
			j, err := at(r)
			if kind == outlastv1.JobKind_job && err != nil && isNotFound(err) {
				// A workflow's list of jobs cannot tell that one was sliced, and so links here.
				if whole, _ := a.job(r.Context(), outlastv1.JobKind_workflow_job, r.PathValue("id")); whole.GetJobSliceCount() > 0 {
					j, err = whole, nil
				}
			}
			if err == nil {
				row = newFullJobRow(j)
			}
			return row, err
		})})
		below := map[string]methods{
			"cancel":             action(at, "can_cancel", isActive, a.cancel),
			"relaunch":           action(at, "can_relaunch", func(*outlastv1.Job) bool { return true }, a.relaunch),
			"approve":            action(at, "can_approve_or_deny", isActive, a.approve),
			"deny":               action(at, "can_approve_or_deny", isActive, a.deny),
			"stdout":             {http.MethodGet: a.serveOutput(at)},
			"events":             {http.MethodGet: a.serveEvents(at)},
			"job_events":         {http.MethodGet: a.serveEvents(at)},
			"job_host_summaries": {http.MethodGet: a.serveHosts(at)},
			"workflow_nodes":     {http.MethodGet: a.serveNodes(at)},
		}
		for _, name := range its.below {
			a.route(its.list+"/{id}/"+name+"/", below[name])
		}
	}
}

// job finds one of a kind, or with 0 of any.
func (a *api) job(ctx context.Context, kind outlastv1.JobKind, key string) (*outlastv1.Job, error) {
	id, err := strconv.ParseInt(key, 10, 64)
	if err != nil {
		return nil, refuse(http.StatusNotFound, "Not found: %.40q is no job's id. Give a number.", key)
	}
	found, err := a.jobs.GetJob(ctx, &outlastv1.GetJobRequest{Id: id})
	if err == nil && kind != 0 && found.Job.Kind != kind {
		return nil, refuse(http.StatusNotFound, "Not found: job %d is of another type, at %s.", id, urlOf(jobSorts[found.Job.Kind].list, id))
	}
	return found.GetJob(), err
}

// action serves something that a POST does to a subject. A GET tells whether the subject's state allows it, whatever the caller's roles.
func action[Subject, Body any](
	at func(*http.Request) (Subject, error), flag string, possible func(Subject) bool, do func(http.ResponseWriter, *http.Request, Subject, Body) error,
) methods {
	return methods{
		http.MethodOptions: describe(http.MethodPost, fieldsOf[Body]()),
		http.MethodGet: show(func(r *http.Request) (map[string]bool, error) {
			subject, err := at(r)
			return map[string]bool{flag: err == nil && possible(subject)}, err
		}),
		http.MethodPost: func(w http.ResponseWriter, r *http.Request) error {
			subject, err := at(r)
			if err != nil {
				return err
			}
			given, err := readJSON[Body](w, r, maxFormBytes)
			if err != nil {
				return err
			}
			return do(w, r, subject, given)
		},
	}
}

func isActive(j *outlastv1.Job) bool { return !job.Ended(j.Status) }

func (a *api) cancel(w http.ResponseWriter, r *http.Request, j *outlastv1.Job, _ struct{}) error {
	if _, err := a.jobs.CancelJob(r.Context(), &outlastv1.CancelJobRequest{Id: j.Id}); err != nil {
		return err
	} else if !isActive(j) {
		return refuse(http.StatusMethodNotAllowed, "Job %d has already ended as %s, so there is nothing to cancel.", j.Id, j.Status)
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

type relaunchBody struct {
	Hosts               string    `json:"hosts"`
	CredentialPasswords passwords `json:"credential_passwords" awx:"json"`
}

func (a *api) relaunch(w http.ResponseWriter, r *http.Request, j *outlastv1.Job, given relaunchBody) error {
	if given.CredentialPasswords.given {
		return errPasswords
	} else if given.Hosts != "" && given.Hosts != "all" && given.Hosts != "failed" {
		return invalid("hosts cannot be %.40q. Give all or failed.", given.Hosts)
	}
	launched, err := a.jobs.RelaunchJob(r.Context(), &outlastv1.RelaunchJobRequest{Id: j.Id, FailedHosts: given.Hosts == "failed"})
	if err != nil {
		return err
	}
	return a.writeLaunched(w, r, http.StatusCreated, launched.Job)
}

func (a *api) approve(w http.ResponseWriter, r *http.Request, j *outlastv1.Job, _ struct{}) error {
	_, err := a.jobs.ApproveJob(r.Context(), &outlastv1.ApproveJobRequest{Id: j.Id})
	if status.Code(err) == codes.FailedPrecondition && awaitsRevisions(j) {
		// Clients take a 400 to mean that it has been decided.
		return refuse(http.StatusServiceUnavailable, "%s", status.Convert(err).Message())
	}
	return writeDecided(w, j, err)
}

func (a *api) deny(w http.ResponseWriter, r *http.Request, j *outlastv1.Job, _ struct{}) error {
	_, err := a.jobs.DenyJob(r.Context(), &outlastv1.DenyJobRequest{Id: j.Id})
	return writeDecided(w, j, err)
}

// writeDecided refuses a repeat as AWX does, which the public API lets pass.
func writeDecided(w http.ResponseWriter, before *outlastv1.Job, err error) error {
	if err != nil {
		return err
	} else if !isActive(before) {
		return invalid("Approval %d has already ended: %s.", before.Id, before.Explanation)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
