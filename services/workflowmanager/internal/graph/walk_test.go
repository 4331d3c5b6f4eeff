package graph

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type node = outlastv1.WorkflowTemplateNode

// testWalk counts how often it reads a step.
type testWalk struct {
	Walk
	reads int
}

func newWalk(t *testing.T, nodes ...*node) *testWalk {
	g, err := New(&outlastv1.WorkflowTemplate{Nodes: nodes})
	require.NoError(t, err)
	w, steps := &testWalk{}, map[*Node]*storev1.WorkflowStep{}
	w.Walk = Walk{Graph: g, Run: g.Begin(), Allowance: 100, Step: func(n *Node) *storev1.WorkflowStep {
		if w.reads++; steps[n] == nil {
			steps[n] = &storev1.WorkflowStep{}
		}
		return steps[n]
	}}
	return w
}

func noReason(string) (job.Status, string) { return job.Failed, "" }

func (w *testWalk) status() job.Status {
	status, _ := Result(&storev1.Job{}, w.Run, noReason)
	return status
}

func TestLongCascadesAndWideFansStayWithinTheAllowance(t *testing.T) {
	const size = 10_000
	chain, fan, roots := []*node{{Id: "0", SuccessNodes: []string{"1"}}}, []*node{{Id: "0"}}, []*node{{Id: "0"}}
	for i := 1; i < size; i++ {
		id := fmt.Sprint(i)
		chain, fan, roots = append(chain, &node{Id: id}), append(fan, &node{Id: id}), append(roots, &node{Id: id})
		if fan[0].FailureNodes = append(fan[0].FailureNodes, id); i+1 < size {
			chain[i].AlwaysNodes = []string{fmt.Sprint(i + 1)}
		}
	}
	for name, c := range map[string]struct {
		nodes []*node
		ran   int
	}{"a chain that is ruled out": {chain, 1}, "a fan": {fan, size}, "roots": {roots, size}} {
		w, ran := newWalk(t, c.nodes...), 0
		for w.HasMore() {
			w.Allowance, w.reads = 100, 0
			for due := w.Next(); due != nil; due = w.Next() {
				w.End(due, job.Failed)
				ran++
			}
			require.Less(t, w.reads, 600, name)
		}
		assert.Equal(t, c.ran, ran, name)
		assert.Equal(t, job.Failed, w.status(), name)
	}
}

func TestExplanationNamesAFewNodesWhateverTheOrder(t *testing.T) {
	var nodes []*node
	for id := 12; id > 5; id-- {
		nodes = append(nodes, &node{Id: fmt.Sprint(id)})
	}
	w := newWalk(t, nodes...)
	for due := w.Next(); due != nil; due = w.Next() {
		w.End(due, job.Failed)
	}
	_, explanation := Result(&storev1.Job{}, w.Run, noReason)
	assert.Equal(t, "6 failed; 7 failed; 8 failed; 9 failed; 10 failed; and 2 more", explanation)
	_, explanation = Result(&storev1.Job{SliceCount: 12}, w.Run, noReason)
	assert.Equal(t, "slices 6, 7, 8, 9, 10 and 2 more of 12 did not succeed", explanation)
}

func TestCancelWaitsForWhatRunsAndStartsNoHandler(t *testing.T) {
	w := newWalk(t, &node{Id: "running", FailureNodes: []string{"handler"}}, &node{Id: "root"}, &node{Id: "handler"})
	running := w.Next()
	w.Start(running, 7)
	w.Run.Canceled = true
	assert.Nil(t, w.Next())
	assert.Equal(t, job.Running, w.status())

	w.End(running, job.Canceled)
	assert.Nil(t, w.Next())
	assert.Equal(t, job.Canceled, w.status())
}

func TestRankFollowsEdgesAndThenIDs(t *testing.T) {
	w := newWalk(t, &node{Id: "z", FailureNodes: []string{"a"}}, &node{Id: "a"}, &node{Id: "m"}, &node{Id: "10"}, &node{Id: "9"}, &node{Id: "1a"})
	var ids []string
	for _, ranked := range w.Graph.Nodes() {
		ids = append(ids, ranked.Id)
	}
	assert.Equal(t, []string{"9", "10", "1a", "m", "z", "a"}, ids)
}

func TestGraphsThatCouldNotEndAreRefused(t *testing.T) {
	for want, nodes := range map[string][]*node{
		"its edges form a cycle":              {{Id: "1"}, {Id: "2", SuccessNodes: []string{"3"}}, {Id: "3", AlwaysNodes: []string{"2"}}},
		"node a leads to b, which is no node": {{Id: "a", FailureNodes: []string{"b"}}},
		"two nodes have the id a":             {{Id: "a"}, {Id: "a"}},
	} {
		_, err := New(&outlastv1.WorkflowTemplate{Nodes: nodes})
		assert.EqualError(t, err, want)
	}
}
