package workflowmanager

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

type answer struct {
	Ran      []int
	DoNotRun []int `json:"do_not_run"`
	Status   string
}

// vector is one workflow and AWX's answer for it.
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

	template *outlastv1.WorkflowTemplate
	// outcomes has none for a node whose template is missing.
	outcomes map[string]job.Status
}

func readVectors(t *testing.T) (vectors []*vector) {
	for _, line := range testbed.Vectors(t, "workflow-runs.jsonl") {
		v := &vector{template: &outlastv1.WorkflowTemplate{}, outcomes: map[string]job.Status{}}
		require.NoError(t, json.Unmarshal(line, v))
		for _, n := range v.Nodes {
			made := step(fmt.Sprint(n.ID))
			if made.AllParentsMustConverge = n.All; n.MissingTemplate {
				made.Template = "missing"
			} else {
				v.outcomes[made.Id] = job.Status(outlastv1.JobStatus_value[n.Outcome])
			}
			for _, edge := range v.Edges {
				if fmt.Sprint(edge[0]) == made.Id {
					children := map[any]*[]string{"success": &made.SuccessNodes, "failure": &made.FailureNodes, "always": &made.AlwaysNodes}[edge[1]]
					*children = append(*children, fmt.Sprint(edge[2]))
				}
			}
			v.template.Nodes = append(v.template.Nodes, made)
		}
		vectors = append(vectors, v)
	}
	return vectors
}

func (v *vector) answer(status job.Status, stepOf func(id string) *storev1.WorkflowStep) answer {
	got := answer{Ran: []int{}, DoNotRun: []int{}, Status: status.String()}
	for _, n := range v.Nodes {
		if step := stepOf(fmt.Sprint(n.ID)); step.GetDoNotRun() {
			got.DoNotRun = append(got.DoNotRun, n.ID)
		} else if step.GetJobId() != 0 {
			got.Ran = append(got.Ran, n.ID)
		}
	}
	slices.Sort(got.Ran)
	slices.Sort(got.DoNotRun)
	return got
}

// walk ends jobs in a random order, several at once or none, and cuts each walk short at a random point.
// The next has only the records to go by, as after a restart.
func (v *vector) walk(g *graph.Graph, random *rand.Rand) answer {
	run, steps := g.Begin(), map[string]*storev1.WorkflowStep{}
	for _, n := range g.Nodes() {
		steps[n.Id] = &storev1.WorkflowStep{}
	}
	status := job.Running
	for turns := 0; status == job.Running && turns < 10_000; turns++ {
		w := graph.Walk{Graph: g, Run: run, Allowance: 1 + random.IntN(8), Step: func(n *graph.Node) *storev1.WorkflowStep { return steps[n.Id] }}
		for _, i := range random.Perm(len(g.Nodes())) {
			if n := g.Nodes()[i]; steps[n.Id].EdgesLeft > 0 {
				w.Agenda = append(w.Agenda, n)
			} else if graph.Running(steps[n.Id]) && random.IntN(3) == 0 {
				w.End(n, v.outcomes[n.Id])
			}
		}
		for due := w.Next(); due != nil; due = w.Next() {
			if _, ok := v.outcomes[due.Id]; ok {
				w.Start(due, 1)
			} else {
				w.End(due, job.Error)
			}
		}
		status, _ = graph.Result(&storev1.Job{}, run, func(id string) (job.Status, string) { return steps[id].Outcome, "" })
	}
	return v.answer(status, func(id string) *storev1.WorkflowStep { return steps[id] })
}

func TestVectorsOfWorkflowRunsInManyOrders(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, v := range readVectors(t) {
		g, err := graph.New(v.template)
		require.NoError(t, err, v.ID)
		for range 100 {
			require.Equal(t, v.Expect, v.walk(g, random), v.ID)
		}
	}
}

func TestVectorsOfWorkflowRunsThroughTheService(t *testing.T) {
	vectors, b := readVectors(t), newBed(t)
	var ids []int64
	for _, v := range vectors {
		ids = append(ids, b.start(b.defineWorkflow(v.ID, v.template), time.Now()))
	}
	outcomes := map[int64]map[string]job.Status{}
	for i, id := range ids {
		outcomes[id] = vectors[i].outcomes
	}
	defer b.endJobs(func(j *storev1.Job) (job.Status, string) { return outcomes[j.WorkflowId][j.WorkflowNode], "" })()
	for i, v := range vectors {
		got := v.answer(b.awaitEnd(ids[i]).Status, func(id string) *storev1.WorkflowStep { return b.step(ids[i], id) })
		assert.Equal(t, v.Expect, got, v.ID)
	}
}
