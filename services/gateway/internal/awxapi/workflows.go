package awxapi

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxNodes is the most that a workflow can have.
const maxNodes = 10_000

type nodeRow struct {
	ID           int64   `json:"id"`
	Type         string  `json:"type"`
	Identifier   string  `json:"identifier"`
	WorkflowJob  int64   `json:"workflow_job"`
	Job          *int64  `json:"job" awx:"id"`
	DoNotRun     bool    `json:"do_not_run"`
	SuccessNodes []int64 `json:"success_nodes"`
	FailureNodes []int64 `json:"failure_nodes"`
	AlwaysNodes  []int64 `json:"always_nodes"`
	links
}

func jobOfNode(node *outlastv1.WorkflowNode) briefJobRow {
	return newBriefJobRow(&outlastv1.Job{
		Id: node.JobId, Kind: node.Kind, Status: node.Status, Explanation: node.Explanation, Template: node.Template, WorkflowNode: node.Id,
		Created: node.Created, Started: node.Started, Finished: node.Finished,
	})
}

// awaitsRevisions reports whether an approval cannot be approved yet.
func awaitsRevisions(approval *outlastv1.Job) bool {
	return approval.Status == job.Pending && slices.ContainsFunc(approval.Revisions, func(r *outlastv1.ProjectRevision) bool { return r.Revision == "" })
}

func (a *api) serveNodes(at jobFinder) handler {
	return listing[nodeRow]{finish: a.markSliced, read: func(r *http.Request) (rows []nodeRow, err error) {
		workflow, err := at(r)
		// Clients ask for the nodes after the last id that they have seen, so ids follow the nodes' order.
		ids := map[string]int64{}
		for i, node := range workflow.GetNodes() {
			ids[node.Id] = workflow.Id*maxNodes + int64(i)
		}
		for _, node := range workflow.GetNodes() {
			row := newNodeRow(workflow.Id, node, ids)
			if shown, err := a.showsJob(r, node); err != nil {
				return nil, err
			} else if shown {
				row.showJob(jobOfNode(node))
			}
			rows = append(rows, row)
		}
		return rows, err
	}}.serve
}

func (row *nodeRow) showJob(its briefJobRow) {
	row.Job, row.Related["job"] = &its.ID, its.URL
	row.Summary["job"] = summary{ID: its.ID, Name: its.Name, Type: its.Type, Status: its.Status, Failed: &its.Failed}
	row.Summary["unified_job_template"] = summary{Name: its.Name, JobType: its.Type}
}

// markSliced corrects the type of a node's job. The node cannot tell that a job was sliced, and so is a workflow job.
func (a *api) markSliced(r *http.Request, row *nodeRow) error {
	if row.Summary["job"].Type != outlastv1.JobKind_job.String() {
		return nil
	}
	found, err := a.jobs.GetJob(r.Context(), &outlastv1.GetJobRequest{Id: *row.Job})
	if err == nil && found.Job.Kind != outlastv1.JobKind_job {
		row.showJob(newBriefJobRow(found.Job))
	} else if err != nil && !isNotFound(err) {
		return err
	}
	return nil
}

// showsJob holds an approval back until it can be approved, as the collection tries that once, as soon as it sees one.
func (a *api) showsJob(r *http.Request, node *outlastv1.WorkflowNode) (bool, error) {
	if node.JobId == 0 || node.Kind != outlastv1.JobKind_workflow_approval || node.Status != job.Pending {
		return node.JobId != 0, nil
	}
	found, err := a.jobs.GetJob(r.Context(), &outlastv1.GetJobRequest{Id: node.JobId})
	return err == nil && !awaitsRevisions(found.Job), err
}

func newNodeRow(workflow int64, node *outlastv1.WorkflowNode, ids map[string]int64) nodeRow {
	idsOf := func(names []string) []int64 {
		found := make([]int64, len(names))
		for i, name := range names {
			found[i] = ids[name]
		}
		return found
	}
	return nodeRow{
		ID: ids[node.Id], Type: "workflow_job_node", Identifier: node.Id, WorkflowJob: workflow, DoNotRun: node.DoNotRun, links: newLinks(""),
		SuccessNodes: idsOf(node.SuccessNodes), FailureNodes: idsOf(node.FailureNodes), AlwaysNodes: idsOf(node.AlwaysNodes),
	}
}

// listJobsOfWorkflow has one large page, as the awx command reads no other.
func (a *api) listJobsOfWorkflow(w http.ResponseWriter, r *http.Request, q query) error {
	id, err := q.takeNumber(inWorkflow, 0, 0)
	if err != nil {
		return err
	}
	return listing[briefJobRow]{pageSize: maxNodes, read: func(r *http.Request) (rows []briefJobRow, err error) {
		workflow, err := a.job(r.Context(), outlastv1.JobKind_workflow_job, fmt.Sprint(id))
		if isNotFound(err) {
			return nil, nil
		}
		for _, node := range workflow.GetNodes() {
			if node.JobId != 0 {
				rows = append(rows, jobOfNode(node))
			}
		}
		return rows, err
	}}.answer(w, r, q)
}
