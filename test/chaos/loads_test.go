package chaos

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/test/procs"
)

const (
	narrowLimit = 3
	// forever is more lines than a job has time to print.
	forever = 1_000_000
)

// A step is a job template that runs testdata/job.sh.
type step struct {
	// It prints the numbers up to bulk at once, then lines with a pause of so many seconds after each.
	bulk, lines int
	pause       float64
	code        int
	// child is a process that it leaves behind: a detached one, or a stubborn one that ignores TERM.
	child           string
	timeout         int
	oneAtATime      bool
	narrow          bool
	git, inPlaybook bool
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
	"from-git": {lines: 2, git: true},
	"playbook": {lines: 5, pause: 0.3, inPlaybook: true},

	// Workflows are made of these.
	"a": {lines: 1}, "b": {lines: 2, pause: 0.2}, "c": {lines: 1}, "d": {lines: 1},
	"x": {lines: 1, pause: 0.1}, "y": {lines: 1, pause: 0.1},

	// These are launched by the checks and the probes alone.
	"filler":        {lines: forever, pause: 2},
	"narrow-filler": {lines: forever, pause: 2, narrow: true},
	"ticker":        {lines: forever, pause: 0.05},
}

// A load is something that clients launch.
type load struct {
	template string
	weight   int
	// cancels is the percentage of launches that are canceled, at a random moment.
	cancels int

	// nodes makes the template a workflow. stages lists the steps that its edges say must run, each
	// stage ending before the next starts, and result is how it must end.
	nodes      string
	oneAtATime bool
	stages     [][]string
	result     outlastv1.JobStatus
}

var loads = []load{
	{template: "instant", weight: 80, cancels: 5},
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
	{template: "playbook", weight: 1},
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
}

func (l load) steps() []string {
	if l.nodes == "" {
		return []string{l.template}
	}
	return slices.Concat(l.stages...)
}

// output is what a job prints up to a line.
func (s step) output(id int64, lines int) []byte {
	var output []byte
	for n := range int64(s.bulk) {
		output = append(strconv.AppendInt(output, n+1, 10), '\n')
	}
	for n := range lines {
		output = fmt.Appendf(output, "job %d line %d\n", id, n+1)
	}
	return output
}

func (s step) manifest(name, script string) string {
	command := []string{"sh", script, name, fmt.Sprint(s.lines), fmt.Sprint(s.pause), fmt.Sprint(s.bulk), fmt.Sprint(s.code), cmp.Or(s.child, "none")}
	fields := fmt.Sprintf("kind: JobTemplate, name: %s, ask_variables_on_launch: true, allow_simultaneous: %t, timeout: %d, impact: 1", name, !s.oneAtATime, s.timeout)
	if s.narrow {
		fields += ", instance_groups: [narrow]"
	}
	if s.git {
		fields += ", project: versioned"
	}
	if s.inPlaybook {
		return fmt.Sprintf("{%s, project: site, inventory: here, playbook: play.yml, extra_vars: {job_command: %q}}", fields, strings.Join(command, " "))
	}
	return fmt.Sprintf(`{%s, command: ["%s"]}`, fields, strings.Join(command, `", "`))
}

// define applies a template for every step and load.
func (s *site) define() {
	require.NoError(s.t, os.CopyFS(s.path("site"), os.DirFS("testdata")))
	s.project = newProject(s)
	documents := []string{
		`{kind: Project, name: site, path: site}`,
		fmt.Sprintf(`{kind: Project, name: versioned, scm_url: %q, scm_update_on_launch: true}`, s.project.dir),
		`{kind: Inventory, name: here, content: "localhost ansible_connection=local ansible_pipelining=true ansible_python_interpreter=auto_silent"}`,
		fmt.Sprintf(`{kind: InstanceGroup, name: narrow, max_concurrent_jobs: %d}`, narrowLimit),
	}
	for name, step := range steps {
		documents = append(documents, step.manifest(name, s.path("site/job.sh")))
	}
	for _, l := range loads {
		if l.nodes != "" {
			documents = append(documents, fmt.Sprintf("{kind: WorkflowTemplate, name: %s, ask_variables_on_launch: true, allow_simultaneous: %t, nodes: [%s]}",
				l.template, !l.oneAtATime, strings.Join(strings.Fields(l.nodes), " ")))
		}
	}
	apply := exec.Command(*binary, "apply", "-f", s.write("manifest.yaml", "---\n"+strings.Join(documents, "\n---\n")))
	apply.Env = procs.Environ(s.serverEnv(s.gateways[0])...)
	output, err := apply.CombinedOutput()
	require.NoError(s.t, err, "%s", output)
}
