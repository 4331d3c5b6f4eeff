package awxapi

import (
	"cmp"
	"encoding/json"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A jobSort says how AWX serves one kind of job. Its type there is the kind's own name.
type jobSort struct {
	list string
	// of is the sort of definition that launches it, if any.
	of sort
	// below are the paths under one job.
	below []string
}

var jobSorts = map[outlastv1.JobKind]jobSort{
	outlastv1.JobKind_job:               {"jobs", jobTemplates, []string{"cancel", "relaunch", "stdout", "job_events", "job_host_summaries"}},
	outlastv1.JobKind_workflow_job:      {"workflow_jobs", workflowTemplates, []string{"cancel", "relaunch", "workflow_nodes"}},
	outlastv1.JobKind_project_update:    {"project_updates", projects, []string{"cancel", "stdout", "events"}},
	outlastv1.JobKind_inventory_update:  {"inventory_updates", inventories, []string{"cancel", "stdout", "events"}},
	outlastv1.JobKind_ad_hoc_command:    {"ad_hoc_commands", sort{}, []string{"cancel", "relaunch", "stdout", "events"}},
	outlastv1.JobKind_workflow_approval: {"workflow_approvals", workflowTemplates, []string{"approve", "deny"}},
}

var subjectKinds = map[sort]outlastv1.DefinitionKind{
	jobTemplates: outlastv1.DefinitionKind_job_template, workflowTemplates: outlastv1.DefinitionKind_workflow_template,
	projects: outlastv1.DefinitionKind_project, inventories: outlastv1.DefinitionKind_inventory,
}

// A briefJobRow is what a workflow knows of a node's job.
type briefJobRow struct {
	ID          int64   `json:"id"`
	Type        string  `json:"type"`
	URL         string  `json:"url"`
	Name        string  `json:"name"`
	Status      string  `json:"status"`
	Failed      bool    `json:"failed"`
	Explanation string  `json:"job_explanation"`
	Created     *moment `json:"created"`
	Started     *moment `json:"started"`
	Finished    *moment `json:"finished"`
	Elapsed     float64 `json:"elapsed"`
	links
}

type jobRow struct {
	briefJobRow
	LaunchType string `json:"launch_type"`
	// A status is final only once all output can be read.
	EventsFinished     bool   `json:"event_processing_finished"`
	ExecutionNode      string `json:"execution_node"`
	SCMRevision        string `json:"scm_revision"`
	JobSliceCount      int32  `json:"job_slice_count"`
	JobSliceNumber     int32  `json:"job_slice_number"`
	Organization       *int64 `json:"organization" awx:"id"`
	UnifiedJobTemplate *int64 `json:"unified_job_template"`
	JobTemplate        *int64 `json:"job_template" awx:"id"`
	WorkflowTemplate   *int64 `json:"workflow_job_template" awx:"id"`
	Project            *int64 `json:"project" awx:"id"`
	Inventory          *int64 `json:"inventory" awx:"id"`
	InventorySource    *int64 `json:"inventory_source" awx:"id"`
	*approvalDetails
}

// A fullJobRow has what a list of jobs lacks too.
type fullJobRow struct {
	jobRow
	*runDetails
}

type approvalDetails struct {
	Description string  `json:"description"`
	Expiration  *moment `json:"approval_expiration"`
	TimedOut    bool    `json:"timed_out"`
}

type runDetails struct {
	ExtraVars string          `json:"extra_vars"`
	Artifacts json.RawMessage `json:"artifacts"`
	Limit     string          `json:"limit"`
	JobTags   string          `json:"job_tags"`
	SkipTags  string          `json:"skip_tags"`
	JobType   string          `json:"job_type"`
	DiffMode  bool            `json:"diff_mode"`
	Verbosity int32           `json:"verbosity"`
	Forks     int32           `json:"forks"`
	Timeout   int32           `json:"timeout"`
}

func hasFailed(status job.Status) bool { return job.Ended(status) && status != job.Successful }

func newBriefJobRow(j *outlastv1.Job) briefJobRow {
	its := jobSorts[j.Kind]
	url := urlOf(its.list, j.Id)
	row := briefJobRow{
		ID: j.Id, Type: j.Kind.String(), URL: url, Name: j.Template, Status: j.Status.String(), Failed: hasFailed(j.Status), Explanation: j.Explanation,
		Created: momentOf(j.Created), Started: momentOf(j.Started), Finished: momentOf(j.Finished), Elapsed: elapsed(j.Started, j.Finished),
		links: newLinks(url, its.below...),
	}
	if j.Kind == outlastv1.JobKind_workflow_approval {
		row.Name = j.WorkflowNode
	}
	return row
}

func newJobRow(j *outlastv1.Job) jobRow {
	row := jobRow{
		briefJobRow: newBriefJobRow(j), LaunchType: j.LaunchType.String(), EventsFinished: job.Ended(j.Status), ExecutionNode: j.Node,
		SCMRevision: j.ScmRevision, JobSliceCount: max(j.JobSliceCount, 1), JobSliceNumber: j.JobSliceNumber,
	}
	row.Organization = row.link(organizations, j.Organization)
	row.Project, row.Inventory = row.link(projects, j.Project, j.Organization), row.link(inventories, j.Inventory, j.Organization)
	switch of := jobSorts[j.Kind].of; {
	case of == jobTemplates || j.JobSliceCount > 0 && j.Kind == outlastv1.JobKind_workflow_job:
		row.JobTemplate = row.link(jobTemplates, j.Template, j.Organization)
		row.UnifiedJobTemplate = row.JobTemplate
	case of == workflowTemplates:
		row.WorkflowTemplate = row.link(of, j.Template, j.Organization)
		row.UnifiedJobTemplate = row.WorkflowTemplate
	case of == projects:
		row.Project = row.link(of, j.Template, j.Organization)
		row.UnifiedJobTemplate = row.Project
	case of == inventories:
		row.Inventory, row.InventorySource = row.link(of, j.Template, j.Organization), row.link(inventorySources, j.InventorySource, j.Template, j.Organization)
		row.UnifiedJobTemplate = row.InventorySource
	}
	row.Summary["created_by"] = summary{ID: userID(j.LaunchedBy), Username: j.LaunchedBy}
	if j.WorkflowJobId != 0 {
		row.Related["source_workflow_job"], row.Summary["source_workflow_job"] = urlOf("workflow_jobs", j.WorkflowJobId), summary{ID: j.WorkflowJobId}
	}
	if approval := j.Approval; approval != nil {
		row.approvalDetails = &approvalDetails{approval.Description, momentOf(approval.Expires), approval.TimedOut}
		if approval.DecidedBy != "" {
			row.Summary["approved_or_denied_by"] = summary{ID: userID(approval.DecidedBy), Username: approval.DecidedBy}
		}
	}
	return row
}

// newFullJobRow takes a job from GetJob.
func newFullJobRow(j *outlastv1.Job) fullJobRow {
	return fullJobRow{newJobRow(j), &runDetails{
		ExtraVars: cmp.Or(j.ExtraVars, "{}"), Artifacts: jsonObject(j.Artifacts), Limit: j.Limit, JobTags: j.JobTags, SkipTags: j.SkipTags,
		JobType: cmp.Or(j.JobType, outlastv1.JobType_run).String(), DiffMode: j.DiffMode, Verbosity: j.Verbosity, Forks: j.Forks, Timeout: j.Timeout,
	}}
}
