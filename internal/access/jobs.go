package access

import (
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Subject returns the definition whose roles hold for a job: its template, what it updates, or for an approval its
// workflow. An ad hoc command counts as a job template with no name, on which only a whole organization's roles hold.
func Subject(j *storev1.Job) record.Ref {
	subject := record.Ref{Kind: jobTemplate, Organization: j.GetOrganization(), Name: j.GetTemplate()}
	switch j.GetKind() {
	case outlastv1.JobKind_workflow_job, outlastv1.JobKind_workflow_approval:
		if j.SliceCount == 0 {
			subject.Kind = workflowTemplate
		}
	case outlastv1.JobKind_project_update:
		subject.Kind = project
	case outlastv1.JobKind_inventory_update:
		subject.Kind = inventory
	case outlastv1.JobKind_ad_hoc_command:
		subject.Name = ""
	}
	return subject
}

// SeesJob reports whether a job and its output may be read.
func (r *Rights) SeesJob(j *storev1.Job) bool { return r.Sees(Subject(j)) }

// RequireOnJob is Require for a job's Subject, but a job that is hidden is NOT_FOUND.
func (r *Rights) RequireOnJob(role outlastv1.Role, j *storev1.Job) error {
	switch subject := Subject(j); {
	case !r.Sees(subject):
		return job.NotFound(j.GetId())
	case subject.Name == "" && role != Read:
		return r.Require(role, Whole(subject.Organization))
	case role == Execute && (subject.Kind == project || subject.Kind == inventory):
		return r.Require(Use, subject)
	default:
		return r.Require(role, subject)
	}
}

// Subjects lists those whose jobs can be seen by one who does not see all: each kind that is open in a whole
// organization, with no name, and then what is open apart from those.
func (r *Rights) Subjects() (kinds, named []record.Ref) {
	for ref := range r.held {
		for _, kind := range []outlastv1.DefinitionKind{jobTemplate, workflowTemplate, project, inventory} {
			switch all := (record.Ref{Kind: kind, Organization: ref.Organization}); {
			case ref.Kind == wholeOrganization && r.Sees(all):
				kinds = append(kinds, all)
			case ref.Kind == kind && !r.Sees(all):
				named = append(named, ref)
			}
		}
	}
	return kinds, named
}
