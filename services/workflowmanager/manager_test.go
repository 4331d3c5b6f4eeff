package workflowmanager

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch/artifacts"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestABadWorkflowAffectsOnlyItself(t *testing.T) {
	b := newBed(t)
	cyclic := b.run(b.defineWorkflow("cyclic", &outlastv1.WorkflowTemplate{Nodes: []*node{step("1"), step("2", "3"), step("3", "2")}}), succeeding)
	assert.Equal(t, job.Error, cyclic.Status)
	assert.Contains(t, cyclic.Explanation, "its edges form a cycle")

	recursive := b.run(b.defineWorkflow("recursive", &outlastv1.WorkflowTemplate{Nodes: []*node{
		{Id: "again", Template: "recursive", TemplateKind: outlastv1.DefinitionKind_workflow_template},
	}}), succeeding)
	assert.Equal(t, job.Failed, recursive.Status)
	assert.Contains(t, recursive.Explanation, "would run within itself")

	garbled := b.run(b.defineWorkflow("garbled", chain(2)), func(*storev1.Job) (job.Status, string) { return job.Successful, "[1]" })
	assert.Equal(t, job.Failed, garbled.Status)
	assert.Contains(t, garbled.Explanation, "the artifacts that its job left cannot be read")

	assert.Equal(t, job.Successful, b.run(b.defineWorkflow("sound", chain(3)), succeeding).Status)
}

func TestArtifactsThatAreTooLargeTogetherAreNeverDropped(t *testing.T) {
	b := newBed(t)
	large := func(j *storev1.Job) (job.Status, string) { return job.Successful, textOfSize(j.WorkflowNode, 3<<20) }
	joined := b.run(b.defineWorkflow("joined", fanIn(2)), large)
	assert.Equal(t, job.Failed, joined.Status)
	assert.Contains(t, b.step(joined.Id, "join").Explanation, "the variables and artifacts exceed 4 MiB")

	chained := b.run(b.defineWorkflow("chained", chain(2)), large)
	assert.Equal(t, job.Failed, chained.Status)
	assert.Contains(t, chained.Explanation, "the artifacts of its jobs exceed 4 MiB together")
}

func TestJoinsOfTheSameParentsShareOneBundle(t *testing.T) {
	b := newBed(t)
	run := b.run(b.defineWorkflow("joins", &outlastv1.WorkflowTemplate{Nodes: []*node{step("a", "x", "y"), step("b", "x", "y"), step("x"), step("y")}}),
		func(j *storev1.Job) (job.Status, string) {
			if j.WorkflowNode >= "x" {
				return job.Successful, ""
			}
			return job.Successful, textOfSize(j.WorkflowNode, 200)
		})
	bundles := artifacts.Digests(b.step(run.Id, "x").Artifacts)
	assert.Len(t, bundles, 1)
	assert.Equal(t, bundles, artifacts.Digests(b.step(run.Id, "y").Artifacts))
}

// Each run's deadline passes in the same transaction as its first job ends, as it seems after an outage.
func TestADeadlineThatPassedUnseenFailsOnlyARunWithWorkLeft(t *testing.T) {
	b := newBed(t)
	for size, want := range map[int]job.Status{1: job.Successful, 2: job.Failed} {
		template := chain(size)
		template.Timeout = 3600
		id := b.start(b.defineWorkflow("timed", template), time.Now())
		b.await("the first node to start", func(tx *journal.Tx) bool { return record.Runs.Get(tx, id) != nil })
		require.NoError(t, b.journal.Update(b.ctx, func(tx *journal.Tx) error {
			workflow, first := record.Jobs.Edit(tx, id), record.Jobs.Edit(tx, b.step(id, name(0)).JobId)
			workflow.Started, first.Status = timestamppb.New(time.Now().Add(-2*time.Hour)), job.Successful
			record.Jobs.Put(tx, id, workflow)
			record.Jobs.Put(tx, first.Id, first)
			return nil
		}))
		assert.Equal(t, want, b.awaitEnd(id).Status)
		assert.Zero(t, b.step(id, name(1)).GetJobId())
	}
}

func TestACommentHasALimit(t *testing.T) {
	b := newBed(t)
	id := b.start(b.defineWorkflow("gated", &outlastv1.WorkflowTemplate{Nodes: []*node{{Id: "gate", Approval: &outlastv1.ApprovalStep{}}}}), time.Now())
	b.await("the approval to open", func(tx *journal.Tx) bool { return record.Runs.Get(tx, id) != nil })
	approve := func(size int) error {
		request := &outlastv1.ApproveJobRequest{Id: b.step(id, "gate").JobId, Comment: strings.Repeat("x", size)}
		_, err := (&approvalServer{journal: b.journal}).ApproveJob(access.With(b.ctx, access.Superuser), request)
		return err
	}
	assert.ErrorContains(t, approve(2001), "the limit is 2000")
	assert.NoError(t, approve(2000))
}
