package chaos

import (
	"slices"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	narrowLimit = 3
	// forever is more lines than a job has time to print.
	forever = 1_000_000
)

// locks gives the count of each.
var locks = map[string]int{"one": 1, "two": 2}

// A step is a job template that runs testdata/job.sh.
type step struct {
	// It prints the numbers up to bulk at once, then lines with a pause of so many seconds after each.
	bulk, lines int
	pause       float64
	code        int
	// child is a process that it leaves behind: a detached one, or a stubborn one that ignores TERM.
	child      string
	timeout    int
	oneAtATime bool
	narrow     bool
	locks      []string
	// It fails the first so many times that it runs for a request.
	fails, retries, retryDelay int
	// artifact makes it leave one, with its job's id.
	artifact bool
	// project is one in git. With an inventory, it runs in a playbook that locks its host.
	project, inventory string
}

var steps = map[string]step{
	"instant":  {lines: 3},
	"silent":   {},
	"slow":     {lines: 10, pause: 0.3},
	"large":    {bulk: 400_000, lines: 4, pause: 0.5},
	"failing":  {lines: 2, pause: 0.1, code: 3},
	"overdue":  {lines: forever, pause: 0.3, timeout: 2, child: "detached"},
	"solo":     {lines: 2, pause: 0.1, oneAtATime: true},
	"narrow":   {lines: 3, pause: 0.3, narrow: true},
	"leaver":   {lines: 2, child: "detached"},
	"stubborn": {lines: 2, pause: 0.1, child: "stubborn"},
	"endless":  {lines: forever, pause: 0.3, child: "detached"},
	"from-git": {lines: 2, project: "versioned"},
	"shaky":    {lines: 2, project: "shaky"},
	"playbook": {lines: 5, pause: 0.3, inventory: "here"},
	"sourced":  {lines: 3, pause: 0.3, inventory: "scripted"},

	"lock-one":  {lines: 2, pause: 0.2, locks: []string{"one"}},
	"lock-two":  {lines: 2, pause: 0.2, locks: []string{"two"}},
	"lock-both": {lines: 2, pause: 0.2, locks: []string{"one", "two"}},

	"flaky":    {lines: 2, pause: 0.1, fails: 2, retries: 3, locks: []string{"two"}},
	"hopeless": {bulk: 2000, lines: 2, pause: 0.1, child: "detached", fails: forever, retries: 2, retryDelay: 1},

	// Workflows are made of these.
	"a": {lines: 1}, "b": {lines: 2, pause: 0.2}, "c": {lines: 1}, "d": {lines: 1},
	"x": {lines: 1, pause: 0.1}, "y": {lines: 1, pause: 0.1},
	"build": {lines: 1, artifact: true, project: "versioned"}, "pack": {lines: 1, artifact: true},
	"stumble": {lines: 1, fails: 3, retries: 1, project: "versioned"},

	hookedTemplate: {lines: 1},

	// These are launched by the checks and the probes alone.
	"filler":        {lines: forever, pause: 2},
	"narrow-filler": {lines: forever, pause: 2, narrow: true},
	"one-filler":    {lines: forever, pause: 2, locks: []string{"one"}},
	"two-filler":    {lines: forever, pause: 2, locks: []string{"two"}},
	"brief":         {lines: 1, pause: 0.05},
	"ticker":        {lines: forever, pause: 0.05},
}

// A load is something that clients launch. One with no weight only runs within other workflows.
type load struct {
	template string
	weight   int
	// burst is how many are launched at once, to contend for something.
	burst int
	// cancels is the percentage of launches that are canceled, at a random moment, and cancelsUpdate of
	// those whose update is.
	cancels, cancelsUpdate int

	// nodes makes the template a workflow. stages lists the steps that its edges say must run, each
	// stage ending before the next starts, and result is how it must end.
	nodes      string
	oneAtATime bool
	locks      []string
	stages     [][]string
	result     outlastv1.JobStatus
	// These are the stages after its approval, which is the node "gate". If that can time out, its
	// clients may be late, or stay away.
	approved, denied [][]string
	timesOut         bool
	// resumed says that it must fail, and is then relaunched from there. Its stages are those of both runs.
	resumed bool
}

var loads = []load{
	{template: "instant", weight: 70, cancels: 5},
	{template: "silent", weight: 6},
	{template: "slow", weight: 16, cancels: 20},
	{template: "large", weight: 2, cancels: 20},
	{template: "failing", weight: 10, cancels: 5},
	{template: "overdue", weight: 4},
	{template: "solo", weight: 8, cancels: 10},
	{template: "narrow", weight: 16, cancels: 10},
	{template: "leaver", weight: 6},
	{template: "stubborn", weight: 2, cancels: 50},
	{template: "endless", weight: 6, cancels: 100},
	{template: "from-git", weight: 4},
	{template: "shaky", weight: 2, burst: 2, cancels: 10, cancelsUpdate: 20},
	{template: "playbook", weight: 1},
	{template: "sourced", weight: 1, burst: 2, cancelsUpdate: 15},
	{template: "lock-one", weight: 2, burst: 2, cancels: 15},
	{template: "lock-two", weight: 2, burst: 3, cancels: 15},
	{template: "lock-both", weight: 2, burst: 2, cancels: 15},
	{template: "flaky", weight: 5, cancels: 20},
	{template: "hopeless", weight: 4, cancels: 30},
	{
		template: "chain", weight: 10, cancels: 20,
		nodes:  `{id: a, template: a, success_nodes: [b]}, {id: b, template: b, success_nodes: [c]}, {id: c, template: c}`,
		stages: [][]string{{"a"}, {"b"}, {"c"}}, result: job.Successful,
	},
	{
		template: "fan", weight: 8, cancels: 20,
		nodes: `{id: a, template: a, success_nodes: [b, c, slow]}, {id: d, template: d, all_parents_must_converge: true},
			{id: b, template: b, success_nodes: [d]}, {id: c, template: c, always_nodes: [d]}, {id: slow, template: slow, success_nodes: [d]}`,
		stages: [][]string{{"a"}, {"b", "c", "slow"}, {"d"}}, result: job.Successful,
	},
	{
		template: "rescue", weight: 6,
		nodes: `{id: failing, template: failing, success_nodes: [a], failure_nodes: [b], always_nodes: [c]},
			{id: a, template: a, always_nodes: [d]}, {id: b, template: b}, {id: c, template: c}, {id: d, template: d}`,
		stages: [][]string{{"failing"}, {"b", "c"}}, result: job.Successful,
	},
	{
		template: "doomed", weight: 4,
		nodes:  `{id: a, template: a, success_nodes: [failing]}, {id: failing, template: failing, success_nodes: [b]}, {id: b, template: b}`,
		stages: [][]string{{"a"}, {"failing"}}, result: job.Failed,
	},
	{
		template: "nested", weight: 4, cancels: 20,
		nodes: `{id: d, template: d, success_nodes: [chain]}, {id: chain, template: chain, success_nodes: [instant], failure_nodes: [silent]},
			{id: instant, template: instant}, {id: silent, template: silent}`,
		stages: [][]string{{"d"}, {"a"}, {"b"}, {"c"}, {"instant"}}, result: job.Successful,
	},
	{
		template: "solo-chain", weight: 2, oneAtATime: true,
		nodes:  `{id: x, template: x, success_nodes: [y]}, {id: y, template: y}`,
		stages: [][]string{{"x"}, {"y"}}, result: job.Successful,
	},
	{
		template: "holding", weight: 1, burst: 2, cancels: 25, locks: []string{"two"},
		nodes:  `{id: a, template: a, success_nodes: [contending]}, {id: contending, template: contending, success_nodes: [b]}, {id: b, template: b}`,
		stages: [][]string{{"a"}, {"lock-one", "lock-two", "lock-both"}, {"b"}}, result: job.Successful,
	},
	{
		template: "contending", weight: 1, cancels: 20,
		nodes:  `{id: one, template: lock-one}, {id: two, template: lock-two}, {id: both, template: lock-both}`,
		stages: [][]string{{"lock-one", "lock-two", "lock-both"}}, result: job.Successful,
	},
	{
		template: "release", weight: 4, cancels: 15,
		nodes: `{id: build, template: build, success_nodes: [gate]}, {id: gate, approval: {}, success_nodes: [ship], failure_nodes: [b]},
			{id: ship, template: ship}, {id: b, template: b}`,
		stages: [][]string{{"build"}}, approved: [][]string{{"pack"}, {"from-git"}}, denied: [][]string{{"b"}}, result: job.Successful,
	},
	{
		template: "hurried", weight: 4, cancels: 10, timesOut: true,
		nodes: `{id: gate, approval: {timeout: 3}, success_nodes: [from-git], failure_nodes: [c]},
			{id: from-git, template: from-git}, {id: c, template: c}`,
		approved: [][]string{{"from-git"}}, denied: [][]string{{"c"}}, result: job.Successful,
	},
	{
		template: "pipeline", weight: 3, cancels: 30,
		nodes: `{id: build, template: build, success_nodes: [choice]}, {id: choice, template: choice, success_nodes: [c, d]},
			{id: c, template: c, when: "has(artifacts.pack)"}, {id: d, template: d, when: "!has(artifacts.build)"}`,
		stages: [][]string{{"build"}, {"pack"}, {"from-git"}, {"c"}}, result: job.Successful,
	},
	{
		template: "resumed", weight: 2, resumed: true,
		nodes: `{id: build, template: build, success_nodes: [stumbling]}, {id: stumbling, template: stumbling, success_nodes: [from-git]},
			{id: from-git, template: from-git}`,
		stages: [][]string{{"build"}, {"pack"}, {"stumble"}, {"stumble"}, {"stumble"}, {"stumble"}, {"from-git"}}, result: job.Successful,
	},
	{
		template: "abandoned", weight: 2, cancels: 100,
		nodes:  `{id: deeper, template: deeper, always_nodes: [a]}, {id: a, template: a}`,
		stages: [][]string{{"endless"}}, result: job.Canceled,
	},

	{template: "ship", nodes: `{id: pack, template: pack, success_nodes: [from-git]}, {id: from-git, template: from-git}`},
	{template: "choice", nodes: `{id: ship, template: ship, when: "has(artifacts.build)"}, {id: a, template: a, when: "has(artifacts.pack)"}`},
	{template: "stumbling", nodes: `{id: pack, template: pack, success_nodes: [stumble]}, {id: stumble, template: stumble}`},
	{template: "deeper", nodes: `{id: deepest, template: deepest, failure_nodes: [b]}, {id: b, template: b}`},
	{template: "deepest", nodes: `{id: endless, template: endless}, {id: unheeded, approval: {}, always_nodes: [c]}, {id: c, template: c}`},
}

// steps lists all that it may run, each as often as it may.
func (l load) steps() []string {
	if step := steps[l.template]; l.nodes == "" {
		return slices.Repeat([]string{l.template}, 1+min(step.fails, step.retries))
	}
	return slices.Concat(slices.Concat(l.stages, l.approved, l.denied)...)
}

func (l load) usesGit() bool {
	return slices.ContainsFunc(l.steps(), func(name string) bool { return steps[name].project != "" })
}

// holds names the locks that a workflow holds for its whole run.
func (l load) holds() []string {
	held := slices.Clone(l.locks)
	for _, name := range l.steps() {
		if len(l.locks) > 0 {
			held = append(held, steps[name].locks...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(held)))
}
