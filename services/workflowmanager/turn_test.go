package workflowmanager

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// newIdleBed runs no loop, so the test takes the turns.
func newIdleBed(t *testing.T) (b *bed, m *manager) {
	b = newBedWith(t, fx.Provide(newManager, newPlanner), fx.Populate(&m))
	return b, m
}

func (b *bed) turnOf(m *manager, id int64) *turn {
	tx := b.journal.Begin()
	workflow := record.Jobs.Edit(tx, id)
	plan, err := m.planner.planOf(b.ctx, workflow)
	require.NoError(b.t, err)
	return newTurn(m, tx, workflow, plan, nil)
}

func TestATurnThatHasTakenLongEndsAfterOneNode(t *testing.T) {
	b, m := newIdleBed(t)
	id := b.start(b.defineWorkflow("wide", &outlastv1.WorkflowTemplate{Nodes: []*node{step("a"), step("b"), step("c")}}), time.Now())
	for age, want := range map[time.Duration]int{-time.Hour: 3, time.Hour: 1} {
		taken := b.turnOf(m, id)
		taken.now = time.Now().Add(-age)
		require.NoError(t, taken.take(b.ctx))
		assert.Len(t, taken.plan.runningJobs(taken.tx, taken.workflow), want)
		_, more := taken.leftOver()
		assert.Equal(t, want < 3, more)
	}
}

func TestAnApprovalOpensThoughTheRunAroundItHasLostItsGraph(t *testing.T) {
	b, m := newIdleBed(t)
	outer := b.start(b.defineWorkflow("outer", chain(1)), time.Now())
	m.planner.plans.Add(outer, &plan{flaw: "history no longer has the run that it goes on from"})
	inner := b.start(b.defineWorkflow("inner", &outlastv1.WorkflowTemplate{Nodes: []*node{{Id: "gate", Approval: &outlastv1.ApprovalStep{}}}}), time.Now())
	taken := b.turnOf(m, inner)
	taken.workflow.WorkflowId, taken.workflow.WorkflowNode = outer, name(0)
	require.NoError(t, taken.take(b.ctx))
	assert.Len(t, taken.plan.runningJobs(taken.tx, taken.workflow), 1)
}
