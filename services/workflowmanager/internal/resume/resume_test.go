package resume

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/workflowmanager/internal/graph"
)

// story is some runs of one graph, each going on from the last.
type story struct {
	graph   *graph.Graph
	earlier Earlier
	steps   map[string]*storev1.WorkflowStep
	runs    int64
}

func release(t *testing.T) *story {
	g, err := graph.New(&outlastv1.WorkflowTemplate{Nodes: []*outlastv1.WorkflowTemplateNode{
		{Id: "build", SuccessNodes: []string{"gate"}},
		{Id: "gate", Approval: &outlastv1.ApprovalStep{}, SuccessNodes: []string{"migrate"}},
		{Id: "migrate", SuccessNodes: []string{"deploy"}},
		{Id: "deploy", FailureNodes: []string{"page"}, AlwaysNodes: []string{"report"}},
		{Id: "report"},
		{Id: "page", SuccessNodes: []string{"tidy"}},
		{Id: "scan", SuccessNodes: []string{"tidy"}},
		{Id: "tidy"},
	}})
	require.NoError(t, err)
	return &story{graph: g}
}

// run tells what became of each node that was not kept, with the run that it goes on from. The run is
// canceled while the node stopAt runs.
func (s *story) run(how *storev1.Resume, stopAt string, failing ...string) string {
	if s.runs++; how != nil {
		s.earlier = s.earlier.Then(s.graph, s.steps, how)
	}
	s.steps = map[string]*storev1.WorkflowStep{}
	w := graph.Walk{Graph: s.graph, Run: s.graph.Begin(), Allowance: 100, Step: func(node *graph.Node) *storev1.WorkflowStep {
		if s.steps[node.Id] == nil {
			s.steps[node.Id] = &storev1.WorkflowStep{}
		}
		return s.steps[node.Id]
	}}
	var told []string
	for node := w.Next(); node != nil; node = w.Next() {
		choice, step, outcome := s.earlier.Choose(node, w.Step), w.Step(node), job.Successful
		if choice.Keep != nil {
			w.End(node, choice.Keep.Outcome)
			step.Kept, step.JobId, step.Approved = true, choice.Keep.JobId, choice.Keep.Approved
			continue
		}
		if w.Run.Canceled = node.Id == stopAt; w.Run.Canceled {
			outcome = job.Canceled
		} else if slices.Contains(failing, node.Id) {
			outcome = job.Failed
		}
		step.Confirms, step.Approved = choice.Confirms, node.Approval != nil && outcome == job.Successful
		w.Start(node, s.runs)
		w.End(node, outcome)
		if told = append(told, node.Id); choice.From != nil {
			told[len(told)-1] += fmt.Sprint("<", choice.From.JobId)
		}
	}
	return strings.Join(told, " ")
}

func TestWhatFailedRunsAgainWithAllThatFollows(t *testing.T) {
	s := release(t)
	assert.Equal(t, "build gate migrate deploy page report scan tidy", s.run(nil, "", "deploy"))
	assert.Equal(t, "deploy<1 report tidy", s.run(&storev1.Resume{}, "", "scan"), "tidy had inherited from page")
}

func TestANodeIsKeptBesideAParentThatIsRuledOutAgain(t *testing.T) {
	s := release(t)
	s.run(nil, "", "migrate")
	assert.Equal(t, "migrate<1 deploy report", s.run(&storev1.Resume{}, ""))
}

func TestFailedHostsHoldAlsoAfterAParentThatRanAgain(t *testing.T) {
	for failedHosts, want := range map[bool]string{false: "deploy<1 report tidy", true: "deploy<1 report<1 tidy"} {
		s := release(t)
		s.run(nil, "", "deploy", "report")
		assert.Equal(t, want, s.run(&storev1.Resume{FailedHosts: failedHosts}, ""))
	}
}

func TestLatestAsksForAnApprovalAgainAndKeepsWhatFollowed(t *testing.T) {
	s := release(t)
	s.run(nil, "", "deploy")
	assert.Equal(t, "gate<1 deploy<1 page report tidy", s.run(&storev1.Resume{Latest: true}, "", "deploy"))
	assert.Equal(t, "deploy<2 report tidy", s.run(&storev1.Resume{}, ""))
}

func TestARelaunchThatIsCanceledLosesNothingAndApprovesNothing(t *testing.T) {
	s := release(t)
	s.run(nil, "", "deploy")
	assert.Equal(t, "gate<1", s.run(&storev1.Resume{Latest: true}, "gate"))
	assert.False(t, Complete(s.graph, s.steps))
	assert.Equal(t, "gate<1 deploy<1 report tidy", s.run(&storev1.Resume{}, ""))
	assert.True(t, Complete(s.graph, s.steps))
}

func TestADeniedFixLosesNothingEither(t *testing.T) {
	s := release(t)
	s.run(nil, "", "deploy")
	assert.Equal(t, "gate<1 tidy", s.run(&storev1.Resume{Latest: true}, "", "gate"))
	assert.Equal(t, "gate<1 deploy<1 report tidy", s.run(&storev1.Resume{Latest: true}, ""))
}

func TestWhatFollowedAFailureDoesNotOutliveACanceledRelaunch(t *testing.T) {
	s := release(t)
	s.run(nil, "", "deploy")
	s.run(&storev1.Resume{}, "deploy")
	s.steps["deploy"].Outcome = job.Successful // It ended just before the cancel reached it.
	assert.Equal(t, "report tidy", s.run(&storev1.Resume{}, ""))
}

func TestANestedRunKeepsAllOrNothingWhenToldTo(t *testing.T) {
	for keep, want := range map[storev1.Keep]string{
		storev1.Keep_all_nodes: "gate<1",
		storev1.Keep_no_nodes:  "build gate migrate deploy<1 report scan tidy",
	} {
		s := release(t)
		s.run(nil, "", "deploy")
		assert.Equal(t, want, s.run(&storev1.Resume{Latest: true, FailedHosts: true, Keep: keep}, ""))
	}
}
