package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
	u := undoing{l, history, resume.FailedHosts, Root(earlier.Job)}
	around, err := u.handlerAround(ctx, earlier.Job)
	if err == nil {
		err = u.check(ctx, earlier, around)
	}
	if warning, found := errors.AsType[leftOut](err); found {
		return string(warning), nil
	}
	return "", err
}

// leftOut ends the search at the first such hosts.
type leftOut string

func (l leftOut) Error() string { return string(l) }

type undoing struct {
	*Launcher
	history     clusterv1.HistoryServiceClient
	failedHosts bool
	root        int64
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
		handlers, err := u.handlersIn(ctx, outer)
		if found := handlers[inner.WorkflowNode]; err != nil || found.node != "" {
			found.distant = distant
			return found, err
		}
		inner = outer.Job
	}
	return handler{}, nil
}

// check looks at a job that would go on, and at all that failed within it.
func (u undoing) check(ctx context.Context, earlier *clusterv1.RecallResponse, around handler) error {
	if earlier.Job.Kind != outlastv1.JobKind_workflow_job {
		return u.checkHosts(ctx, earlier, around)
	}
	around.distant = around.node != ""
	// A run that was cut short leaves standing what the one before it did.
	settled := map[string]bool{}
	for run := earlier; run != nil; {
		handlers, err := u.handlersIn(ctx, run)
		if err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(run.Steps)) {
			if step := run.Steps[id]; !settled[id] && job.Ended(step.Outcome) {
				settled[id] = true
				if err := u.checkStep(ctx, run.Job, step, cmp.Or(around, handlers[id])); err != nil {
					return err
				}
			}
		}
		if decidedNodes(run) == len(handlers) || run.Spec.GetResume() == nil {
			break
		}
		if run, err = u.recall(ctx, run.Spec.Resume.JobId); err != nil {
			return err
		}
	}
	return nil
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

func (u undoing) checkStep(ctx context.Context, run *storev1.Job, step *storev1.WorkflowStep, found handler) error {
	switch {
	case step.JobId == 0:
		return nil
	case step.Outcome != job.Successful:
		failed, err := u.recall(ctx, step.JobId)
		if failed == nil {
			return err
		}
		return u.check(ctx, failed, found)
	case Sliced(run) && u.failedHosts && found.node != "":
		return u.warn(run, found, false)
	}
	return nil
}

func (u undoing) checkHosts(ctx context.Context, failed *clusterv1.RecallResponse, found handler) error {
	if found.node == "" {
		return nil
	}
	if failed.Spec.GetOnlyHosts() != nil {
		return u.warn(failed.Job, found, false)
	}
	results := &storev1.HostResults{}
	if err := u.blobs.Read(ctx, failed.Job.HostResults, results); err != nil {
		return err
	}
	unfinished := 0
	for _, host := range results.Hosts {
		if host.Unfinished {
			unfinished++
		}
	}
	if u.failedHosts && unfinished > 0 && unfinished < len(results.Hosts) {
		return u.warn(failed.Job, found, !found.distant)
	}
	return nil
}

func (u undoing) warn(failed *storev1.Job, found handler, fromFailedWillDo bool) error {
	remedy := fmt.Sprint("outlast relaunch ", u.root)
	if fromFailedWillDo {
		remedy += " --from-failed"
	}
	return leftOut(fmt.Sprintf(
		"this leaves out hosts on which %s had finished, but %s, which handles a failure in job %d, may have undone that work; to run on all hosts: `%s`",
		cmp.Or(failed.WorkflowNode, failed.Template), found.node, found.run, remedy))
}

// handlersIn has an entry for each node of a run. That of a failed node is a handler of its own, or else one on another node's failure edge.
func (u undoing) handlersIn(ctx context.Context, run *clusterv1.RecallResponse) (map[string]handler, error) {
	template, err := u.definitions.Decode(ctx, run.Spec.GetTemplate())
	if err != nil {
		return nil, err
	}
	nodes := Graph(run.Job, template).GetNodes()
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
		if handlers[node.Id] = (handler{}); id != "" {
			handlers[node.Id] = handler{run: run.Job.Id, node: id}
		}
	}
	return handlers, nil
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
