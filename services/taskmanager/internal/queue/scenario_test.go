package queue

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// TestScenarios runs the stories in testdata. A step is some lines that happen together, and prints the
// jobs that then start. The step `why` prints the reason of each that waits.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		w := newWorld(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var printed strings.Builder
			if d.Cmd == "why" {
				for _, id := range slices.Sorted(maps.Keys(w.jobs)) {
					if wait := w.why(id); wait != nil {
						fmt.Fprintf(&printed, "job %d, %d of %d, %s %v: %s\n", id, wait.Place, wait.QueueLength, wait.Reason, wait.JobIds, wait.Message)
					}
				}
				return printed.String()
			}
			w.act(t, d)
			for line := range strings.Lines(d.Input) {
				cmd, args, err := datadriven.ParseLine(line)
				require.NoError(t, err)
				w.act(t, &datadriven.TestData{Pos: d.Pos, Cmd: cmd, CmdArgs: args})
			}
			w.decide(func(j *storev1.Job) {
				if job.AwaitsPod(j) {
					fmt.Fprintf(&printed, "job %d gets a pod in %s\n", j.Id, j.Attempt.Group)
					return
				}
				fmt.Fprintln(&printed, strings.TrimSuffix(fmt.Sprintf("job %d starts on %s", j.Id, j.Attempt.GetNode()), " on "))
			})
			return printed.String()
		})
	})
}

func argument[T any](t *testing.T, d *datadriven.TestData, key string, value T) T {
	d.MaybeScanArgs(t, key, &value)
	return value
}

func (w *world) act(t *testing.T, d *datadriven.TestData) {
	text := func(key, unset string) string { return argument(t, d, key, unset) }
	number := func(key string, unset int) int32 { return int32(argument(t, d, key, unset)) }
	list := func(key string, unset ...string) []string { return argument(t, d, key, unset) }
	id, name := int64(number("job", 0)), text("name", "")
	switch d.Cmd {
	case "node":
		w.setNode(name, number("capacity", 100), !d.HasArg("unreachable"), list("groups", "default")...)
	case "cluster":
		w.setNode(name, math.MaxInt32, true, name)
		w.editNode(name, func(node *storev1.Node) { node.Profile = &storev1.Profile{Kubernetes: true} })
		w.setGroup(name, &outlastv1.InstanceGroup{IsContainerGroup: true, Namespace: "jobs", Image: "ansible", MaxPendingPods: number("pending", 0), MaxConcurrentJobs: number("jobs", 0)})
	case "stall":
		w.edit(id, func(j *storev1.Job) error {
			job.Stall(j, &outlastv1.Wait{Reason: outlastv1.Wait_unschedulable, Message: "Insufficient cpu"}, w.now)
			return nil
		})
	case "claim":
		w.edit(id, func(j *storev1.Job) error { return job.Start(j, &storev1.Claim{}, w.now) })
	case "refuse":
		w.edit(id, func(j *storev1.Job) error { return job.Refuse(j, "forbidden", w.now) })
	case "bar":
		w.editNode(name, func(node *storev1.Node) {
			node.Profile = &storev1.Profile{Start: fmt.Sprintf("job.template != %q", text("template", ""))}
		})
	case "group":
		w.setGroup(name, &outlastv1.InstanceGroup{
			MaxConcurrentJobs: number("jobs", 0), MaxForks: number("forks", 0), ReserveAfter: number("reserve_after", 0), Strategies: limiting(number("tasks", 0)),
		})
	case "lock":
		w.setLock("default", name, number("count", 1))
	case "organization":
		w.setWeight(name, number("weight", 0))
	case "launch":
		j := &storev1.Job{
			Id: id, Kind: outlastv1.JobKind(outlastv1.JobKind_value[text("kind", "job")]), Organization: text("organization", "default"),
			Template: text("template", "any"), AllowSimultaneous: !d.HasArg("template") || d.HasArg("simultaneous"),
			Project: text("project", ""), Inventory: text("inventory", ""), Part: text("source", ""),
			InstanceGroups: list("groups", "default"), Impact: number("impact", 1), Priority: number("priority", 0), SliceCount: number("slices", 0),
			Locks: list("locks"), NestedWorkflows: list("nested"), WorkflowId: int64(number("in", 0)), LockHolder: int64(number("holder", 0)),
			Retry: &storev1.RetryPolicy{Retries: 2, Delay: 10},
		}
		if d.HasArg("cpu") {
			j.PodResources = &outlastv1.PodResources{Requests: map[string]string{"cpu": text("cpu", "")}}
		}
		if d.HasArg("update") {
			j.Inputs = awaiting(j.Project, int64(number("update", 0)))
		}
		w.launch(j, list("hosts")...)
	case "updated":
		w.edit(id, func(j *storev1.Job) error { j.Inputs = nil; return nil })
	case "fail":
		w.edit(id, func(j *storev1.Job) error { return job.EndAttempt(j, job.Failed, "", w.now) })
	case "end":
		w.end(id)
	case "wait":
		w.now = w.now.Add(time.Duration(number("seconds", 0)) * time.Second)
	case "pause":
		w.queue.SetPause(&storev1.Pause{By: "admin", Reason: text("reason", "")})
	case "resume":
		w.queue.SetPause(nil)
	default:
		d.Fatalf(t, "unknown command")
	}
}
