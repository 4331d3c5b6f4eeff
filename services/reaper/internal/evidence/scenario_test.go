package evidence

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// story is a journal with one node, n1, in the group g, and a clock that only the file moves.
type story struct {
	watch    *Watch
	position journal.Position
	now      time.Time
	node     *storev1.Node
	jobs     map[int64]*storev1.Job
	said     strings.Builder
}

func (s *story) putNode(state outlastv1.NodeState, folder string) {
	s.position++
	s.node = &storev1.Node{Name: "n1", State: state, DataId: folder, ConnectionId: fmt.Sprint(s.position)}
	s.carryOut(s.watch.SetNode("n1", s.node, s.position))
}

func (s *story) putJob(id int64, j *storev1.Job) {
	s.position++
	s.jobs[id] = j
	s.watch.SetJob(id, j, s.position)
}

func (s *story) carryOut(verdicts []Verdict) {
	for _, v := range verdicts {
		if v.Action == MarkUnreachable {
			s.said.WriteString("node n1 unreachable\n")
			s.putNode(outlastv1.NodeState_unreachable, s.node.DataId)
			continue
		}
		fmt.Fprintf(&s.said, "job %d %s: %s\n", v.Job, map[Action]string{Withdraw: "withdrawn", End: "error", GiveUp: "given up"}[v.Action], v.Reason)
		s.putJob(v.Job, nil)
	}
}

func (s *story) report(folder string, position journal.Position, attempts []string) {
	s.carryOut(s.watch.Hear(&clusterv1.NodeReport{
		Node: "n1", DataId: folder, ConnectionId: s.node.ConnectionId, Report: &clusterv1.Report{Position: uint64(position), AttemptIds: attempts},
	}))
}

func (s *story) run(t *testing.T, d *datadriven.TestData) string {
	s.said.Reset()
	var id int64
	var attempts []string
	folder, length := "original", "0s"
	d.MaybeScanArgs(t, "job", &id)
	d.MaybeScanArgs(t, "has", &attempts)
	d.MaybeScanArgs(t, "folder", &folder)
	for _, name := range []string{"for", "timeout", "lost_after"} {
		d.MaybeScanArgs(t, name, &length)
	}
	duration, err := time.ParseDuration(length)
	require.NoError(t, err)

	switch d.Cmd {
	case "group":
		s.watch.SetLostAfter("g", duration)
	case "reshape":
		s.watch.SetPodShape("g", "second")
	case "connect":
		s.putNode(outlastv1.NodeState_ready, folder)
	case "disconnect":
		s.putNode(outlastv1.NodeState_unreachable, s.node.DataId)
	case "assign", "run":
		j := &storev1.Job{Id: id, Status: job.Waiting, Timeout: int32(duration.Seconds()), Attempt: &storev1.Attempt{Id: fmt.Sprint(id), Node: "n1", Group: "g"}}
		if d.Cmd == "run" {
			j.Status, j.Started, j.Attempt.Claim = job.Running, timestamppb.New(s.now), &storev1.Claim{DataId: s.node.DataId}
		}
		if d.HasArg("pod") {
			if j.Attempt.Pod = (&storev1.Pod{Shape: "first"}); j.Attempt.Claim != nil {
				j.Attempt.Claim.DataId = "the pod's UID"
			}
		}
		s.putJob(id, j)
	case "stall":
		j := proto.CloneOf(s.jobs[id])
		job.Stall(j, &outlastv1.Wait{Reason: outlastv1.Wait_unschedulable}, s.now)
		s.putJob(id, j)
	case "miss-machine":
		j := proto.CloneOf(s.jobs[id])
		job.MissMachine(j, "m1", s.now)
		s.putJob(id, j)
	case "rewrite":
		s.putJob(id, proto.CloneOf(s.jobs[id]))
	case "report":
		position := s.position
		if d.HasArg("made-before") {
			position--
		}
		s.report(folder, position, attempts)
	case "silence", "chatter":
		for range duration / time.Second {
			if s.now = s.now.Add(time.Second); d.Cmd == "chatter" {
				s.report(folder, s.position, attempts)
			}
			s.carryOut(s.watch.Listened(time.Second, s.now))
		}
	case "outage":
		s.now = s.now.Add(duration)
		s.watch.Deaf()
	default:
		d.Fatalf(t, "unknown command")
	}
	return s.said.String()
}

// TestScenarios runs the stories in testdata. Each command prints the verdicts that follow from it.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &story{watch: New(), now: time.Unix(0, 0), jobs: map[int64]*storev1.Job{}}
		s.putNode(outlastv1.NodeState_ready, "original")
		datadriven.RunTest(t, path, s.run)
	})
}
