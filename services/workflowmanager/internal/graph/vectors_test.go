package graph

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
)

type answer struct {
	Ran      []int
	DoNotRun []int `json:"do_not_run"`
	Status   string
}

type vector struct {
	ID    string
	Nodes []struct {
		ID              int
		Outcome         string
		MissingTemplate bool `json:"missing_template"`
		All             bool `json:"all_parents_must_converge"`
	}
	Edges  [][3]any
	Expect answer
}

func newWalk(nodes ...*outlastv1.WorkflowTemplateNode) *Walk {
	steps := map[string]*storev1.WorkflowStep{}
	w := &Walk{Graph: New(&outlastv1.WorkflowTemplate{Nodes: nodes}), Run: &storev1.WorkflowRun{}}
	w.Step = func(id string) *storev1.WorkflowStep {
		if steps[id] == nil {
			steps[id] = &storev1.WorkflowStep{}
		}
		return steps[id]
	}
	w.Begin()
	return w
}

// run ends the nodes that are due in a random order.
func (v vector) run(random *rand.Rand) answer {
	var nodes []*outlastv1.WorkflowTemplateNode
	outcomes := map[string]job.Status{}
	for _, n := range v.Nodes {
		node := &outlastv1.WorkflowTemplateNode{Id: fmt.Sprint(n.ID), AllParentsMustConverge: n.All}
		for _, edge := range v.Edges {
			if fmt.Sprint(edge[0]) == node.Id {
				children := map[any]*[]string{"success": &node.SuccessNodes, "failure": &node.FailureNodes, "always": &node.AlwaysNodes}[edge[1]]
				*children = append(*children, fmt.Sprint(edge[2]))
			}
		}
		if outcomes[node.Id] = job.Status(outlastv1.JobStatus_value[n.Outcome]); n.MissingTemplate {
			outcomes[node.Id] = job.Error
		}
		nodes = append(nodes, node)
	}
	w := newWalk(nodes...)
	for len(w.Due) > 0 {
		i := random.IntN(len(w.Due))
		id := w.Due[i]
		w.Due = slices.Delete(w.Due, i, i+1)
		w.End(id, outcomes[id])
	}

	status, _ := Result(w.Run)
	got := answer{Ran: []int{}, DoNotRun: []int{}, Status: status.String()}
	for _, n := range v.Nodes {
		if step := w.Step(fmt.Sprint(n.ID)); step.DoNotRun {
			got.DoNotRun = append(got.DoNotRun, n.ID)
		} else if job.Ended(step.Outcome) && !n.MissingTemplate {
			got.Ran = append(got.Ran, n.ID)
		}
	}
	slices.Sort(got.Ran)
	slices.Sort(got.DoNotRun)
	return got
}

func TestVectorsOfWorkflowRuns(t *testing.T) {
	data, err := os.ReadFile("testdata/workflow-runs.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, data)
	random := rand.New(rand.NewPCG(1, 1))
	for line := range bytes.Lines(data) {
		var v vector
		require.NoError(t, json.Unmarshal(line, &v))
		for range 10 {
			require.Equal(t, v.Expect, v.run(random), v.ID)
		}
	}
}

func TestExplanationNamesAFewNodesWhateverTheOrder(t *testing.T) {
	var nodes []*outlastv1.WorkflowTemplateNode
	for _, id := range "gfedcba" {
		nodes = append(nodes, &outlastv1.WorkflowTemplateNode{Id: string(id)})
	}
	w := newWalk(nodes...)
	for _, id := range w.Due {
		w.End(id, job.Failed)
	}
	_, explanation := Result(w.Run)
	assert.Equal(t, "nodes a, b, c, d, e and 2 more did not succeed, and have no failure or always edge", explanation)
}

func TestCancelWaitsForWhatRunsAndStartsNoHandler(t *testing.T) {
	w := newWalk(
		&outlastv1.WorkflowTemplateNode{Id: "running", FailureNodes: []string{"handler"}},
		&outlastv1.WorkflowTemplateNode{Id: "due"},
		&outlastv1.WorkflowTemplateNode{Id: "handler"},
	)
	w.Step("running").JobId, w.Step("running").Due = 7, false
	w.Cancel()
	status, _ := Result(w.Run)
	assert.Equal(t, job.Running, status)

	w.End("running", job.Canceled)
	status, _ = Result(w.Run)
	assert.Equal(t, job.Canceled, status)
	assert.Empty(t, w.Due)
}
