package chaos

import (
	"fmt"
	"slices"
)

// A hold is a stretch of marks for which a job or a workflow certainly counted against a limit.
type hold struct {
	holder      string
	first, last int
}

type limit struct {
	name string
	most int
}

// limitsOn names the limits under which one process runs. Its launch is nil if it is an update's.
func (s *site) limitsOn(t trace, l *launch) []limit {
	step, limits := steps[t.step], []limit{{t.node, nodeCapacity}}
	if s.tasksPerNode > 0 {
		limits = append(limits, limit{"limit-active-tasks on " + t.node, s.tasksPerNode})
	}
	if step.narrow {
		limits = append(limits, limit{"the group narrow", narrowLimit})
	}
	if step.oneAtATime {
		limits = append(limits, limit{"the template " + t.step, 1})
	}
	if step.inventory != "" {
		limits = append(limits, limit{"the host localhost", 1})
	}
	for _, name := range step.locks {
		if l != nil && len(l.locks) > 0 {
			limits = append(limits, limit{fmt.Sprintf("the lock %s within %s", name, l), 1})
		} else {
			limits = append(limits, limit{"the lock " + name, locks[name]})
		}
	}
	return limits
}

// limitsOnRun names those under which a workflow runs, also between its jobs.
func limitsOnRun(l *launch) (limits []limit) {
	if l.oneAtATime {
		limits = append(limits, limit{"the workflow " + l.template, 1})
	}
	for _, name := range l.holds() {
		limits = append(limits, limit{"the lock " + name, locks[name]})
	}
	return limits
}

func withinLimits(a *audit) {
	holds := map[limit][]hold{}
	runs := map[*launch]hold{}
	for _, t := range a.traces {
		var l *launch
		if j := a.jobs[t.id]; j != nil && j.launch != nil {
			l = j.launch
			run, begun := runs[l]
			if !begun {
				run = hold{holder: l.String(), first: t.first}
			}
			run.last = max(run.last, t.last)
			runs[l] = run
		}
		for _, under := range a.limitsOn(t, l) {
			holds[under] = append(holds[under], hold{fmt.Sprint("job ", t.id), t.first, t.last})
		}
	}
	for l, run := range runs {
		for _, under := range limitsOnRun(l) {
			holds[under] = append(holds[under], run)
		}
	}
	for under, all := range holds {
		slices.SortFunc(all, func(a, b hold) int { return a.first - b.first })
		var open []hold
		for _, next := range all {
			if open = append(slices.DeleteFunc(open, func(h hold) bool { return h.last < next.first }), next); len(open) > under.most {
				a.failf("%s allows %d at once, and these overlap in the marks: %v", under.name, under.most, open)
			}
		}
	}
}
