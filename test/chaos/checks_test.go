package chaos

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
)

// checks run at the end. Clients report under some of the same names as they go.
var checks = []struct {
	name string
	run  func(*audit)
}{
	{"none lost", noneLost},
	{"one job for each request", noStrays},
	{"started once", startedOnce},
	{"true status", trueStatus},
	{"workflows follow their edges", workflowsFollowEdges},
	{"exact output", exactOutput},
	{"the right revision", rightRevision},
	{"limits", withinLimits},
	{"fenced decisions", fencedDecisions},
	{"nothing left", nothingLeft},
}

func noneLost(a *audit) {
	for _, l := range a.launches {
		if j := a.jobs[l.id.Load()]; j == nil || j.Template != l.template {
			a.failf("%s was answered, and is now %v", l, j)
		} else if seen := l.latest.Load().GetStatus(); seen != j.Status {
			a.failf("%s was seen to end as %s", j, seen)
		}
	}
}

func noStrays(a *audit) {
	for _, j := range a.jobs {
		if j.launch == nil && j.Kind != outlastv1.JobKind_project_update {
			a.failf("%s belongs to no answered launch", j)
		}
	}
	for _, t := range a.traces {
		if j := a.jobs[t.id]; j == nil || j.launch == nil || j.launch.request != t.request || j.Template != t.step || j.Node != t.node {
			a.failf("a process ran as %+v, and the API has %v", t, j)
		}
	}
}

func startedOnce(a *audit) {
	seen := map[[2]string]bool{}
	for _, t := range a.traces {
		if work := [2]string{t.request, t.step}; t.starts > 1 || seen[work] {
			a.failf("step %s of %s started again, as job %d", t.step, t.request, t.id)
		} else {
			seen[work] = true
		}
	}
}

func trueStatus(a *audit) {
	for j, step := range a.commands {
		t, want := a.traceOf[j.Id], job.Failed
		if t.ended && t.code == 0 {
			want = job.Successful
		}
		switch {
		case j.Status == job.Canceled && j.launch.canceled.Load():
		case j.GivenUp || j.Status != want:
			a.failf("%s left the marks %+v", j, t)
		case step.timeout > 0:
			if ran := j.Finished.AsTime().Sub(j.Created.AsTime()); ran < seconds(float64(step.timeout)) {
				a.failf("%s ended after %v, before its time was up", j, ran)
			}
		case !t.ended || j.ExitCode == nil || int(*j.ExitCode) != t.code:
			a.failf("%s has the exit code %d, and left the marks %+v", j, j.GetExitCode(), t)
		}
	}
	for _, j := range a.jobs {
		if j.Kind == outlastv1.JobKind_project_update && j.Status != job.Successful {
			a.failf("%s had no cause to end so", j)
		}
	}
}

func workflowsFollowEdges(a *audit) {
	for _, l := range a.launches {
		j := a.jobs[l.id.Load()]
		if l.nodes == "" || j == nil {
			continue
		}
		canceled := j.Status == job.Canceled && l.canceled.Load()
		if j.Status != l.result && !canceled {
			a.failf("%s should be %s", j, l.result)
		}
		traces, matched := a.marks.of(l.request), 0
		// A stage may start once all before it have run to their ends, the last of them at this mark.
		open, since := true, 0
		for _, stage := range l.stages {
			wasOpen, opened := open, since
			for _, step := range stage {
				i := slices.IndexFunc(traces, func(t trace) bool { return t.step == step })
				if i < 0 {
					open = false
					continue
				}
				if !wasOpen || traces[i].first < opened {
					a.failf("%s started %s too early: %+v", j, step, traces)
				}
				matched, open, since = matched+1, open && traces[i].ended, max(since, traces[i].last)
			}
		}
		if matched != len(traces) || !open && !canceled {
			a.failf("%s should run %v, and ran %+v", j, l.stages, traces)
		}
		for _, node := range j.Nodes {
			if child := a.jobs[node.JobId]; node.DoNotRun != (child == nil) || child != nil && child.Status != node.Status {
				a.failf("%s has the node %v, whose job is %v", j, node, child)
			}
		}
	}
}

var numberedLine = regexp.MustCompile(`job \d+ line \d+`)

func exactOutput(a *audit) {
	for j, step := range a.commands {
		t, printed := a.traceOf[j.Id], j.output
		if step.inPlaybook {
			printed = append(bytes.Join(numberedLine.FindAll(j.output, -1), []byte("\n")), '\n')
			if bytes.Count(j.output, []byte("TASK [")) != 2 || bytes.Count(j.output, []byte("PLAY RECAP")) != 1 {
				a.failf("%s printed %q", j, j.output)
			}
		}
		// A job that was stopped may have printed more than it had counted.
		least, most := t.printed, min(step.lines, bytes.Count(printed, []byte("\n"))+1)
		if t.ended {
			least = step.lines
		}
		if !bytes.HasPrefix(step.output(j.Id, most), printed) || least > 0 && !bytes.HasPrefix(printed, step.output(j.Id, least)) || t.starts == 0 && len(printed) > 0 {
			a.failf("%s left the marks %+v, and has %d bytes of output, ending in %q", j, t, len(printed), printed[max(0, len(printed)-200):])
		}

		sum := sha256.Sum256(j.output)
		for how, seen := range j.launch.outputs {
			if !bytes.Equal(seen, sum[:]) {
				a.failf("the output of %s, %s, differed from what is stored", j, how)
			}
		}
		if r := j.Receipt; t.starts > 0 && (!r.GetVerified() || r.StoredBytes != int64(len(j.output)) || r.WrittenSha256 != hex.EncodeToString(sum[:])) {
			a.failf("%s has %d bytes with the checksum %x, and the receipt %v", j, len(j.output), sum, r)
		}
	}
}

func rightRevision(a *audit) {
	for j, step := range a.commands {
		if t := a.traceOf[j.Id]; step.git && t.ended && j.ScmRevision != a.project.revisions[t.version] {
			a.failf("%s names the commit %s, and ran in %s", j, j.ScmRevision, a.project.revisions[t.version])
		}
	}
}

// limitsOn names the limits under which a job runs.
func limitsOn(t trace) map[string]int {
	limits := map[string]int{t.node: nodeCapacity}
	if steps[t.step].narrow {
		limits["the group narrow"] = narrowLimit
	}
	if steps[t.step].oneAtATime {
		limits["the template "+t.step] = 1
	}
	for _, l := range loads {
		if l.oneAtATime && slices.Contains(l.steps(), t.step) {
			limits["the workflow "+l.template] = 1
		}
	}
	return limits
}

func withinLimits(a *audit) {
	running := map[string][]int64{}
	for _, t := range a.traces {
		for name, limit := range limitsOn(t) {
			running[name] = append(slices.DeleteFunc(running[name], func(id int64) bool { return a.traceOf[id].last < t.first }), t.id)
			if len(running[name]) > limit {
				a.failf("%s allows %d jobs, and these ran at once: %v", name, limit, running[name])
			}
		}
	}
}
