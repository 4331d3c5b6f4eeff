package test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// crashPoint is a durable step, and the message by which its writer takes it.
type crashPoint struct {
	writer, step string
	at           func(*outbound) bool
	// story leads to the step.
	story func(*crashCase)
	// late says that the step comes only once a job is let end. Any other is taken, and its writer
	// is back, while the job still runs.
	late bool
}

func crashPoints() []crashPoint {
	const plain, workflow, update = outlastv1.JobKind_job, outlastv1.JobKind_workflow_job, outlastv1.JobKind_project_update
	const listing, approval = outlastv1.JobKind_inventory_update, outlastv1.JobKind_workflow_approval
	anyBlob := putting(record.Blobs, func(*storev1.Blob) bool { return true })
	cancel := putting(record.Jobs, func(j *storev1.Job) bool { return j.Kind == plain && j.CanceledBy != "" })
	progress, ack := putting(record.Outputs, func(o *storev1.Output) bool { return !o.Complete }), sentTo("$JS.ACK.")
	node := func(state outlastv1.NodeState) func(*outbound) bool {
		return putting(record.Nodes, func(n *storev1.Node) bool { return n.State == state })
	}
	return []crashPoint{
		{writer: "task-manager", step: "a block of ids", story: (*crashCase).firstJob,
			at: putting(record.Counters, func(*storev1.Counter) bool { return true })},
		{writer: "task-manager", step: "the variables' object", story: (*crashCase).jobWithLargeVariables, at: namingAnObject("OUTLAST_BLOBS", "")},
		{writer: "task-manager", step: "the variables' record", story: (*crashCase).jobWithLargeVariables, at: anyBlob},
		{writer: "task-manager", step: "the launch", story: (*crashCase).plainJob, at: puttingJob(plain, job.Pending)},

		{writer: "dependency-manager", step: "creating the update", story: (*crashCase).jobFromGit, at: puttingJob(update, job.Pending)},
		{writer: "catalog", step: "the archive's record", story: (*crashCase).jobFromGit, at: anyBlob},
		{writer: "event-ingest", step: "the update's result", story: (*crashCase).jobFromGit, at: puttingJob(update, job.Successful)},
		{writer: "dependency-manager", step: "pinning the job", story: (*crashCase).jobFromGit,
			at: putting(record.Jobs, func(j *storev1.Job) bool { return len(j.Inputs) > 0 && j.Inputs[0].Fetched != nil })},

		// Each of these playbooks checks the facts that the one before it left.
		{writer: "event-ingest", step: "the fact cache's merge", story: (*crashCase).playbookOnASource,
			at: putting(record.Facts, func(*storev1.Facts) bool { return true })},
		{writer: "event-ingest", step: "an inventory update's result", story: (*crashCase).playbookOnASource, at: puttingJob(listing, job.Successful)},

		{writer: "task-manager", step: "the assignment", story: (*crashCase).plainJob, at: puttingJob(plain, job.Waiting)},
		{writer: "task-manager", step: "the claim", story: (*crashCase).plainJob, at: puttingJob(plain, job.Running)},
		{writer: "agent", step: "the claim", story: (*crashCase).plainJob, at: sentTo(clusterv1.AgentService_Claim_FullMethodName)},

		{writer: "agent", step: "a middle chunk", story: (*crashCase).plainJob, at: sendingFrames(middleFrames)},
		{writer: "event-ingest", step: "a middle chunk", story: (*crashCase).plainJob, at: storingFrames(middleFrames)},
		{writer: "event-ingest", step: "the progress record", story: (*crashCase).plainJob, at: progress},
		{writer: "agent", step: "the last chunk", story: (*crashCase).plainJob, late: true, at: sendingFrames(lastFrames)},
		{writer: "event-ingest", step: "the last chunk", story: (*crashCase).plainJob, late: true, at: storingFrames(lastFrames)},
		{writer: "event-ingest", step: "the final status", story: (*crashCase).plainJob, late: true, at: puttingJob(plain, job.Failed)},
		{writer: "event-ingest", step: "an ack of progress", story: (*crashCase).plainJob, at: inTurn(progress, ack)},
		{writer: "event-ingest", step: "the ack of the end", story: (*crashCase).plainJob, late: true,
			at: inTurn(puttingJob(plain, job.Failed), ack)},
		{writer: "agent", step: "a whole attempt", story: (*crashCase).silentJob, at: sendingFrames(lastFrames)},
		{writer: "event-ingest", step: "a whole attempt", story: (*crashCase).silentJob,
			at: putting(record.Outputs, func(o *storev1.Output) bool { return o.Complete && o.Chunks == 0 })},
		{writer: "event-ingest", step: "a retry", story: (*crashCase).retriedJob, late: true, at: puttingJob(plain, job.Pending)},

		{writer: "task-manager", step: "admitting a workflow", story: (*crashCase).workflow, at: puttingJob(workflow, job.Running)},
		{writer: "workflow-manager", step: "starting a node", story: (*crashCase).workflow, at: puttingJob(plain, job.Pending)},
		{writer: "workflow-manager", step: "following an edge", story: (*crashCase).workflow, late: true,
			at: putting(record.Steps, func(s *storev1.WorkflowStep) bool { return s.Outcome == job.Failed })},
		{writer: "workflow-manager", step: "ending a workflow", story: (*crashCase).workflow, late: true, at: puttingJob(workflow, job.Successful)},

		{writer: "workflow-manager", step: "creating an approval", story: (*crashCase).approvedWorkflow, at: puttingJob(approval, job.Pending)},
		{writer: "dependency-manager", step: "pinning a workflow", story: (*crashCase).approvedWorkflow,
			at: putting(record.Pins, func(p *storev1.Pins) bool { return len(p.Projects) > 0 })},
		{writer: "workflow-manager", step: "a decision", story: (*crashCase).approvedWorkflow, at: puttingJob(approval, job.Successful)},

		{writer: "task-manager", step: "a cancel", story: (*crashCase).canceledJob, at: cancel},
		{writer: "workflow-manager", step: "passing a cancel on", story: (*crashCase).canceledWorkflow, at: cancel},

		{writer: "placement", step: "a node's disconnecting", story: (*crashCase).jobWhoseAgentRestarts, at: node(outlastv1.NodeState_unreachable)},
		{writer: "placement", step: "a node's connecting", story: (*crashCase).jobWhoseAgentRestarts, at: node(outlastv1.NodeState_ready)},

		// The job that retires is most often an earlier case's. All are read again at the end.
		{writer: "reaper", step: "retirement", story: (*crashCase).plainJob, late: true,
			at: committing(func(tx *storev1.Transaction) bool {
				return slices.ContainsFunc(tx.Writes, func(w *storev1.Write) bool { return w.Kind == record.Jobs.Kind() && w.Delete })
			})},
		{writer: "reaper", step: "a snapshot's object", story: (*crashCase).jobThroughASnapshot, at: namingAnObject("OUTLAST_JOURNAL_OBJECTS", "snapshot-")},
		{writer: "reaper", step: "a snapshot's checkpoint", story: (*crashCase).jobThroughASnapshot,
			at: committing(func(tx *storev1.Transaction) bool { return tx.Checkpoint != nil })},
	}
}

// TestCrashPoints kills each writer with SIGKILL just before each of its durable steps, and just
// after: the step is stored, and the writer has heard nothing of it.
func TestCrashPoints(t *testing.T) {
	t.Parallel()
	site := startCrashSite(t)
	for _, point := range crashPoints() {
		for _, moment := range []string{"before", "after"} {
			site.run(point.writer+" "+moment+" "+point.step, func(c *trappedCluster) { site.play(c, point, moment == "after") })
		}
	}
	site.run("nothing is left", site.requireNothingLeft)
}

func sentTo(prefix string) func(*outbound) bool {
	return func(m *outbound) bool { return strings.HasPrefix(m.subject, prefix) }
}

func committing(such func(*storev1.Transaction) bool) func(*outbound) bool {
	return func(m *outbound) bool { return slices.ContainsFunc(transactionsIn(m), such) }
}

// inTurn matches the second kind of message once the first has passed, and then starts over.
func inTurn(first, second func(*outbound) bool) func(*outbound) bool {
	var passed bool
	return func(m *outbound) bool {
		if passed && second(m) {
			passed = false
			return true
		}
		passed = passed || first(m)
		return false
	}
}

// namingAnObject matches the last message of an upload, with which the object appears.
func namingAnObject(bucket, prefix string) func(*outbound) bool {
	return func(m *outbound) bool {
		encoded, found := strings.CutPrefix(m.subject, "$O."+bucket+".M.")
		name, err := base64.URLEncoding.DecodeString(encoded)
		return found && err == nil && strings.HasPrefix(string(name), prefix)
	}
}

func lastFrames(_ int64, frames []*storev1.Frame) bool {
	return len(frames) > 0 && frames[len(frames)-1].Ending != nil
}

func middleFrames(before int64, frames []*storev1.Frame) bool {
	return before > 0 && len(frames) > 0 && !lastFrames(before, frames)
}

func sendingFrames(such func(before int64, frames []*storev1.Frame) bool) func(*outbound) bool {
	return func(m *outbound) bool {
		request := &clusterv1.AppendFramesRequest{}
		return m.subject == clusterv1.AgentService_AppendFrames_FullMethodName && proto.Unmarshal(m.data, request) == nil &&
			such(request.First-1, request.Frames)
	}
}

func storingFrames(such func(before int64, frames []*storev1.Frame) bool) func(*outbound) bool {
	return func(m *outbound) bool {
		chunk := &storev1.Chunk{}
		return strings.HasPrefix(m.subject, "outlast.events.") && proto.Unmarshal(m.data, chunk) == nil &&
			such(chunk.Before.GetFrames(), chunk.Frames)
	}
}
