package queue

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type vector struct {
	ID        string
	Instances []struct {
		Name     string
		Capacity int32
		Enabled  bool
	}
	Groups           []vectorGroup
	Running, Pending []vectorJob
	Expect           []outcome
	Tags             []string
}

type vectorGroup struct {
	Name              string
	Container         bool
	Instances         []string
	MaxConcurrentJobs int32 `json:"max_concurrent_jobs"`
	MaxForks          int32 `json:"max_forks"`
}

type vectorJob struct {
	ID                                 int64
	Kind, Template, Project, Inventory string
	Source                             string `json:"inventory_source"`
	Simultaneous                       bool   `json:"allow_simultaneous"`
	Impact                             int32
	Groups                             []string `json:"preferred_groups"`
	Group, Instance                    string
}

type outcome struct {
	Result, Group, Instance string
	Blockers                []int64
}

func (j vectorJob) record() *storev1.Job {
	r := &storev1.Job{
		Id: j.ID, Kind: outlastv1.JobKind(outlastv1.JobKind_value[j.Kind]), Template: j.Template, Project: j.Project, Inventory: j.Inventory,
		Part: j.Source, AllowSimultaneous: j.Simultaneous, Impact: j.Impact, InstanceGroups: j.Groups,
	}
	switch j.Kind {
	case "sliced_job":
		r.Kind, r.SliceCount = outlastv1.JobKind_workflow_job, 2
	case "system_job":
		r.Kind, r.Template, r.AllowSimultaneous, r.Locks = outlastv1.JobKind_job, "housekeeping", true, []string{"system"}
	}
	return r
}

// pods is the node that stands for a container group: its agent, which has no capacity to run out of.
const pods = "pods of "

func (v vector) world(t *testing.T) *world {
	w := newWorld(t)
	for _, g := range v.Groups {
		if w.setGroup(g.Name, &outlastv1.InstanceGroup{MaxConcurrentJobs: g.MaxConcurrentJobs, MaxForks: g.MaxForks}); g.Container {
			w.setNode(pods+g.Name, math.MaxInt32, true, g.Name)
		}
	}
	for _, instance := range v.Instances {
		var groups []string
		for _, g := range v.Groups {
			if slices.Contains(g.Instances, instance.Name) {
				groups = append(groups, g.Name)
			}
		}
		w.setNode(instance.Name, instance.Capacity, instance.Enabled, groups...)
	}
	for _, j := range v.Running {
		w.launchRunning(j)
	}
	return w
}

func (w *world) launchRunning(j vectorJob) {
	var attempt *storev1.Attempt
	if j.Group != "" {
		attempt = &storev1.Attempt{Id: fmt.Sprint("given ", j.ID), Node: j.Instance, Group: j.Group, Charges: []*storev1.Charge{
			{Counter: "jobs/" + j.Group, Amount: 1}, {Counter: "forks/" + j.Group, Amount: int64(j.Impact)}, {Counter: "node/" + j.Instance, Amount: int64(j.Impact)},
		}}
	}
	w.start(w.launch(j.record()), attempt)
}

func (w *world) outcomeOf(id int64) outcome {
	if r := w.jobs[id].Record; r.Status != job.Pending {
		if attempt := r.GetAttempt(); attempt.GetNode() != pods+attempt.GetGroup() {
			return outcome{Result: "started", Group: attempt.GetGroup(), Instance: attempt.GetNode()}
		}
		return outcome{Result: "started", Group: r.Attempt.Group}
	}
	switch wait := w.why(id); wait.Reason {
	case outlastv1.Wait_blocked, outlastv1.Wait_lock:
		return outcome{Result: "blocked", Blockers: wait.JobIds}
	case outlastv1.Wait_capacity, outlastv1.Wait_group_limit, outlastv1.Wait_no_node, outlastv1.Wait_never_fits:
		return outcome{Result: "needs_capacity"}
	default:
		return outcome{Result: wait.Message}
	}
}

func (want outcome) allows(got outcome) bool {
	return got.Result == want.Result && got.Group == want.Group && got.Instance == want.Instance &&
		(want.Result != "blocked" || slices.Contains(want.Blockers, got.Blockers[0]))
}

// run decides on the first so many pending jobs together.
func (v vector) run(t *testing.T, count, roundSize int) *world {
	w := v.world(t)
	w.roundSize = roundSize
	for _, j := range v.Pending[:count] {
		w.launch(j.record())
	}
	w.decide(func(*storev1.Job) {})
	return w
}

func TestVectorsOfScheduling(t *testing.T) {
	differences := map[string]int{}
	lines := testbed.Vectors(t, "scheduling.jsonl")
	for _, line := range lines {
		var v vector
		require.NoError(t, json.Unmarshal(line, &v))
		require.Len(t, v.Expect, len(v.Pending), v.ID)
		whole, same := v.run(t, len(v.Pending), 512), true
		for i, j := range v.Pending {
			// AWX gives its reason at the job's turn, before later jobs start.
			got := v.run(t, i+1, 1).outcomeOf(j.ID)
			if together := whole.outcomeOf(j.ID); got.Result == "started" || together.Result == "started" {
				require.Equal(t, got, together, "%s: job %d fares the same in a round of any size", v.ID, j.ID)
			}
			if len(v.Tags) == 0 {
				assert.True(t, v.Expect[i].allows(got), "%s: job %d: AWX has %+v, and Outlast %+v", v.ID, j.ID, v.Expect[i], got)
			}
			same = same && v.Expect[i].allows(got)
		}
		if same {
			differences["none"]++
		}
		for i := range v.Pending {
			if got := v.afterAWX(t, i); !v.Expect[i].allows(got) {
				tag := v.excuse(i, got)
				assert.Contains(t, v.Tags, tag, "%s: job %d: AWX has %+v, and Outlast %+v", v.ID, v.Pending[i].ID, v.Expect[i], got)
				differences[tag]++
			}
		}
	}
	t.Logf("of %d vectors, those with no difference, and the jobs that differ by tag: %v", len(lines), differences)
}

// before returns the jobs as AWX had left them at a pending job's turn.
func (v vector) before(turn int) (active, pending []vectorJob) {
	active = slices.Clone(v.Running)
	for i, j := range v.Pending[:turn] {
		if j.Group, j.Instance = v.Expect[i].Group, v.Expect[i].Instance; v.Expect[i].Result == "started" {
			active = append(active, j)
		} else {
			pending = append(pending, j)
		}
	}
	return active, pending
}

// afterAWX decides on one job where AWX did, so that an earlier difference cannot hide a later one.
func (v vector) afterAWX(t *testing.T, turn int) outcome {
	var pending []vectorJob
	v.Running, pending = v.before(turn)
	w := v.world(t)
	for _, j := range pending {
		r := j.record()
		r.Inputs = awaiting("never", 0)
		w.launch(r)
	}
	id := w.launch(v.Pending[turn].record())
	w.decide(func(*storev1.Job) {})
	return w.outcomeOf(id)
}

// excuse returns the tag of the rule that accounts for a difference, if one does. The other two tags
// account for none: nothing is overdue in one round, and the vectors' container groups keep their limits.
func (v vector) excuse(turn int, got outcome) string {
	j, want := v.Pending[turn], v.Expect[turn]
	active, pending := v.before(turn)
	if got.Result == "blocked" {
		ahead := func(other vectorJob) bool { return other.ID == got.Blockers[0] && other.Template == j.Template }
		if want.Result != "blocked" && !j.Simultaneous && slices.ContainsFunc(pending, ahead) {
			return "template_order"
		}
		return ""
	}
	if want.Result == "blocked" {
		return ""
	}
	usable := map[string]int32{}
	for _, instance := range v.Instances {
		if instance.Enabled {
			usable[instance.Name] = instance.Capacity
		}
	}
	if want.Instance != "" && usable[want.Instance] < j.Impact {
		return "idle_fallback"
	}
	for _, g := range v.Groups {
		own := func(other vectorJob) bool { return other.Group == g.Name }
		onItsInstances := func(other vectorJob) bool {
			_, enabled := usable[other.Instance]
			return enabled && slices.Contains(g.Instances, other.Instance)
		}
		if (g.Name == want.Group || g.Name == got.Group) && !g.Container && g.admits(j, active, own) != g.admits(j, active, onItsInstances) {
			return "limit_by_instance"
		}
	}
	return ""
}

func (g vectorGroup) admits(j vectorJob, active []vectorJob, counts func(vectorJob) bool) bool {
	jobs, forks := int32(1), j.Impact
	for _, other := range active {
		if counts(other) {
			jobs, forks = jobs+1, forks+other.Impact
		}
	}
	return (g.MaxConcurrentJobs == 0 || jobs <= g.MaxConcurrentJobs) && (g.MaxForks == 0 || forks <= g.MaxForks)
}
