package launch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// WarnOfUndone returns a warning if going on from a job, recalled whole, leaves out hosts whose work a failure's handler may
// have undone. It is no refusal, as a rollback cannot be told from a page: any handler that runs a template counts. resume may be nil.
func (l *Launcher) WarnOfUndone(ctx context.Context, history clusterv1.HistoryServiceClient, earlier *clusterv1.RecallResponse, resume *storev1.Resume) (string, error) {
	// Without the option, only a job that an earlier relaunch restricted leaves hosts out.
	if resume == nil || !job.Ended(earlier.Job.Status) || !resume.FailedHosts && earlier.Spec.GetResume() == nil {
		return "", nil
	}
	u := undoing{l, history, resume.FailedHosts}
	around, err := u.handlerAround(ctx, earlier.Job)
	if err != nil {
		return "", err
	}
	found, err := u.search(ctx, earlier, around)
	if found == nil {
		return "", err
	}
	remedy := fmt.Sprint(Root(earlier.Job))
	if found.fromFailedWillDo {
		// Not the root: a run that has handled its failure succeeds, so that those around it would keep it.
		remedy = fmt.Sprint(cmp.Or(around.run, earlier.Job.Id), " --from-failed")
	}
	return fmt.Sprintf(
		"this leaves out hosts on which %s had finished, but %s, which handles a failure in job %d, may have undone that work; to run on all hosts: `outlast relaunch %s`",
		cmp.Or(found.job.WorkflowNode, found.job.Template), found.by.node, found.by.run, remedy), nil
}

// undone is a job with finished hosts that would be left out, though a handler has followed it.
type undone struct {
	job              *storev1.Job
	by               handler
	fromFailedWillDo bool
}

type undoing struct {
	*Launcher
	history     clusterv1.HistoryServiceClient
	failedHosts bool
}

// handler is a node that follows a failure in some run. Its zero value is none.
type handler struct {
	run  int64
	node string
	// distant says that the job at stake is within a node of that run. --from-failed would keep what succeeded there.
	distant bool
}

// recall returns nil for a job that retention has taken, from which nothing can go on.
func (u undoing) recall(ctx context.Context, id int64) (*clusterv1.RecallResponse, error) {
	recalled, err := u.history.Recall(ctx, &clusterv1.RecallRequest{JobId: id, Whole: true})
	if status.Code(err) == codes.NotFound {
		return nil, nil
	}
	return recalled, err
}

// handlerAround is for a node's job that is relaunched by itself.
func (u undoing) handlerAround(ctx context.Context, inner *storev1.Job) (handler, error) {
	for distant := false; inner.WorkflowId != 0; distant = true {
		outer, err := u.recall(ctx, inner.WorkflowId)
		if outer == nil {
			return handler{}, err
		}
		nodes, err := u.nodesOf(ctx, outer)
		if err != nil {
			return handler{}, err
		}
		if found, has := handlersIn(outer, nodes)[inner.WorkflowNode]; has {
			found.distant = distant
			return found, nil
		}
		inner = outer.Job
	}
	return handler{}, nil
}

func (u undoing) nodesOf(ctx context.Context, run *clusterv1.RecallResponse) ([]*outlastv1.WorkflowTemplateNode, error) {
	template, err := u.definitions.Decode(ctx, run.Spec.GetTemplate())
	return Graph(run.Job, template).GetNodes(), err
}

// search looks at a job that would go on, and at all that failed within it. It returns the first that is undone, or nil.
func (u undoing) search(ctx context.Context, earlier *clusterv1.RecallResponse, around handler) (*undone, error) {
	if earlier.Job.Kind != outlastv1.JobKind_workflow_job {
		return u.searchHosts(ctx, earlier, around)
	}
	around.distant = around.node != ""
	// A run that was cut short leaves standing what the one before it did.
	settled := map[string]bool{}
	for run := earlier; run != nil; {
		nodes, err := u.nodesOf(ctx, run)
		if err != nil {
			return nil, err
		}
		handlers := handlersIn(run, nodes)
		for _, node := range nodes {
			if step := run.Steps[node.Id]; !settled[node.Id] && job.Ended(step.GetOutcome()) {
				settled[node.Id] = true
				if found, err := u.searchNode(ctx, run, node, cmp.Or(around, handlers[node.Id])); found != nil || err != nil {
					return found, err
				}
			}
		}
		if decidedNodes(run) == len(nodes) || run.Spec.GetResume() == nil {
			break
		}
		if run, err = u.recall(ctx, run.Spec.Resume.JobId); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func decidedNodes(run *clusterv1.RecallResponse) (count int) {
	for _, step := range run.Steps {
		// An approval that was asked for again in vain decides nothing.
		if step.DoNotRun || job.Ended(step.Outcome) && (!step.Confirms || step.Outcome == job.Successful) {
			count++
		}
	}
	return count
}

func (u undoing) searchNode(ctx context.Context, run *clusterv1.RecallResponse, node *outlastv1.WorkflowTemplateNode, by handler) (*undone, error) {
	switch step := run.Steps[node.Id]; {
	case step.JobId == 0:
	case by.node == "" && node.TemplateKind != outlastv1.DefinitionKind_workflow_template:
		// No handler can be within it either, which spares a wide fan a recall for each failure.
	case step.Outcome != job.Successful:
		failed, err := u.recall(ctx, step.JobId)
		if failed == nil {
			return nil, err
		}
		return u.search(ctx, failed, by)
	case Sliced(run.Job) && u.failedHosts:
		return &undone{job: run.Job, by: by}, nil
	}
	return nil, nil
}

func (u undoing) searchHosts(ctx context.Context, failed *clusterv1.RecallResponse, by handler) (*undone, error) {
	if by.node == "" {
		return nil, nil
	}
	if failed.Spec.GetOnlyHosts() != nil {
		return &undone{job: failed.Job, by: by}, nil
	}
	results := &storev1.HostResults{}
	if err := u.blobs.Read(ctx, failed.Job.HostResults, results); err != nil {
		return nil, err
	}
	unfinished := 0
	for _, host := range results.Hosts {
		if host.Unfinished {
			unfinished++
		}
	}
	if u.failedHosts && unfinished > 0 && unfinished < len(results.Hosts) {
		return &undone{job: failed.Job, by: by, fromFailedWillDo: !by.distant}, nil
	}
	return nil, nil
}

// handlersIn gives, by a node's id, what would handle its failure: a handler of its own, or else one on another node's failure edge.
func handlersIn(run *clusterv1.RecallResponse, nodes []*outlastv1.WorkflowTemplateNode) map[string]handler {
	firstAtWork := workFinder(run, nodes)
	failed := func(node *outlastv1.WorkflowTemplateNode) bool {
		outcome := run.Steps[node.Id].GetOutcome()
		return job.Ended(outcome) && outcome != job.Successful
	}
	var others []string
	for _, node := range nodes {
		if id := firstAtWork(node.FailureNodes); id != "" && failed(node) && len(others) < 2 && !slices.Contains(others, id) {
			others = append(others, id) // Of two, one is not the node that asks.
		}
	}
	handlers := map[string]handler{}
	for _, node := range nodes {
		id := firstAtWork(slices.Concat(node.FailureNodes, node.AlwaysNodes))
		for _, other := range others {
			if other != node.Id {
				id = cmp.Or(id, other)
			}
		}
		if id != "" {
			handlers[node.Id] = handler{run: run.Job.Id, node: id}
		}
	}
	return handlers
}

// workFinder returns a search, among some nodes and all that follow them, for one that ran a template or still may.
// All searches together follow each edge once.
func workFinder(run *clusterv1.RecallResponse, nodes []*outlastv1.WorkflowTemplateNode) (search func(ids []string) string) {
	byID, found := map[string]*outlastv1.WorkflowTemplateNode{}, map[string]string{}
	for _, node := range nodes {
		byID[node.Id] = node
	}
	search = func(ids []string) string {
		for _, id := range ids {
			if _, known := found[id]; !known {
				node, step := byID[id], run.Steps[id]
				found[id] = ""
				settled := job.Ended(step.GetOutcome())
				atWork := step.GetJobId() != 0 || !settled && !step.GetDoNotRun() && !job.Ended(run.Job.Status)
				if atWork && node.GetTemplate() != "" {
					found[id] = id
				} else if atWork || settled {
					found[id] = search(slices.Concat(node.GetSuccessNodes(), node.GetFailureNodes(), node.GetAlwaysNodes()))
				}
			}
			if found[id] != "" {
				return found[id]
			}
		}
		return ""
	}
	return search
}
