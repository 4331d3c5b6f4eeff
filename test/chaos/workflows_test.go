package chaos

import (
	"slices"

	"github.com/outlast-run/outlast/internal/job"
)

// dueStages returns the stages that a workflow must run, given what its clients were told of its approval.
func (a *audit) dueStages(l *launch) [][]string {
	won := l.accepted()
	switch {
	case won != nil && won.outcome == job.Successful:
		return slices.Concat(l.stages, l.approved)
	case won != nil || l.approval != 0 && a.jobs[l.approval].Approval.GetTimedOut():
		return slices.Concat(l.stages, l.denied)
	default:
		return l.stages
	}
}

func workflowsFollowEdges(a *audit) {
	for _, l := range a.launches {
		j := a.jobs[l.lastID()]
		if l.nodes == "" || j == nil {
			continue
		}
		canceled := j.Status == job.Canceled && a.canceled(l)
		if j.Status != l.result && !canceled {
			a.failf("%s should be %s", j, l.result)
		}
		stages, traces := a.dueStages(l), a.marks.of(l.request)
		unmatched := slices.Clone(traces)
		// A stage may start once all before it have run to their ends, the last of them at this mark.
		open, since := true, 0
		for _, stage := range stages {
			wasOpen, opened := open, since
			for _, step := range stage {
				i := slices.IndexFunc(unmatched, func(t trace) bool { return t.step == step })
				if i < 0 {
					open = false
					continue
				}
				if !wasOpen || unmatched[i].first < opened {
					a.failf("%s started %s too early: %+v", j, step, traces)
				}
				open, since = open && unmatched[i].ended, max(since, unmatched[i].last)
				unmatched = slices.Delete(unmatched, i, i+1)
			}
		}
		if len(unmatched) > 0 || !open && !canceled {
			a.failf("%s should run %v, and ran %+v", j, stages, traces)
		}
	}
	for _, j := range a.jobs {
		if j.launch == nil || !j.launch.done.Load() {
			continue
		}
		for _, node := range j.Nodes {
			if child := a.jobs[node.JobId]; node.DoNotRun != (child == nil) || child != nil && (child.Status != node.Status || !job.Ended(child.Status)) {
				a.failf("%s has the node %v, whose job is %v", j, node, child)
			}
		}
	}
}

// artifactsPassedOn relies on the loads: a step that leaves an artifact is an ancestor of all that start after it.
func artifactsPassedOn(a *audit) {
	for _, l := range a.launches {
		var maker int64
		for _, t := range a.marks.of(l.request) {
			if t.ended && t.inherited != maker {
				a.failf("in %s, job %d should get the artifact of job %d, and got that of job %d", l, t.id, maker, t.inherited)
			}
			if steps[t.step].artifact {
				maker = t.id
			}
		}
	}
}
