package audit

import (
	"fmt"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func jobEntries(tx *journal.Tx) (entries []*outlastv1.AuditEntry) {
	for _, change := range record.Jobs.ChangedBy(tx) {
		before, j := change.Before, change.After
		add := func(actor string, action outlastv1.AuditEntry_Action, detail string) {
			kind, name, what := subjectOf(j)
			entries = append(entries, &outlastv1.AuditEntry{
				Actor: actor, Action: action, Kind: kind.String(), Name: name, Organization: j.Organization,
				JobId: j.Id, WorkflowJobId: j.WorkflowId, Detail: details(what, detail),
			})
		}
		switch {
		case j == nil || before == nil && (j.WorkflowId != 0 || j.LaunchType == outlastv1.LaunchType_dependency):
		case before == nil && j.RelaunchOf != 0:
			add(j.LaunchedBy, outlastv1.AuditEntry_relaunched, fmt.Sprintf("after job %d", j.RelaunchOf))
		case before == nil:
			add(j.LaunchedBy, outlastv1.AuditEntry_launched, "")
		case j.CancelForced && !before.CancelForced:
			add("", outlastv1.AuditEntry_canceled, "by force") // The record names only who asked first.
		case j.CanceledBy != before.CanceledBy:
			add(j.CanceledBy, outlastv1.AuditEntry_canceled, "")
		case j.Approval.GetDecidedBy() == before.Approval.GetDecidedBy():
		case j.Status == job.Successful:
			add(j.Approval.DecidedBy, outlastv1.AuditEntry_approved, j.Approval.Comment)
		default:
			add(j.Approval.DecidedBy, outlastv1.AuditEntry_denied, j.Approval.Comment)
		}
	}
	return entries
}

// subjectOf returns the definition that a job runs, and what that leaves unsaid.
func subjectOf(j *storev1.Job) (kind outlastv1.DefinitionKind, name, what string) {
	switch {
	case j.Kind == outlastv1.JobKind_project_update:
		return outlastv1.DefinitionKind_project, j.Template, "update"
	case j.Kind == outlastv1.JobKind_inventory_update:
		return outlastv1.DefinitionKind_inventory, j.Template, "update"
	case j.Kind == outlastv1.JobKind_ad_hoc_command:
		return outlastv1.DefinitionKind_inventory, j.Inventory, "module " + j.Template
	case j.Kind == outlastv1.JobKind_workflow_approval:
		return outlastv1.DefinitionKind_workflow_template, j.Template, "node " + j.WorkflowNode
	case j.Kind == outlastv1.JobKind_workflow_job && j.SliceCount == 0:
		return outlastv1.DefinitionKind_workflow_template, j.Template, ""
	}
	return outlastv1.DefinitionKind_job_template, j.Template, ""
}
