package chaos

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/procs"
)

// output is what a job prints up to a line.
func (s step) output(t trace, lines int) []byte {
	var output []byte
	for n := range int64(s.bulk) {
		output = append(strconv.AppendInt(output, n+1, 10), '\n')
	}
	for n := range lines {
		output = fmt.Appendf(output, "job %d try %d line %d\n", t.id, t.try, n+1)
	}
	return output
}

func (s step) manifest(name, script string) string {
	command := []string{
		"sh", script, name, fmt.Sprint(s.lines), fmt.Sprint(s.pause), fmt.Sprint(s.bulk), fmt.Sprint(s.code), cmp.Or(s.child, "none"),
		fmt.Sprint(s.fails), fmt.Sprint(s.artifact),
	}
	fields := fmt.Sprintf("kind: JobTemplate, name: %s, ask_variables_on_launch: true, allow_simultaneous: %t, timeout: %d, impact: 1", name, !s.oneAtATime, s.timeout)
	fields += fmt.Sprintf(", locks: [%s]", strings.Join(s.locks, ", "))
	if s.retries > 0 {
		fields += fmt.Sprintf(", retries: %d, retry_delay: %d", s.retries, s.retryDelay)
	}
	if name == hookedTemplate {
		fields += fmt.Sprintf(", webhook_service: github, webhook_key: %q", webhookKey)
	}
	if s.narrow {
		fields += ", instance_groups: [narrow]"
	}
	if s.project != "" {
		fields += ", project: " + s.project
	}
	if s.inventory != "" {
		return fmt.Sprintf("{%s, project: site, inventory: %s, lock_hosts: true, playbook: play.yml, extra_vars: {job_command: %q}}",
			fields, s.inventory, strings.Join(command, " "))
	}
	return fmt.Sprintf(`{%s, command: ["%s"]}`, fields, strings.Join(command, `", "`))
}

// define applies a template for every step and load.
func (s *site) define() {
	require.NoError(s.t, os.CopyFS(s.path("site"), os.DirFS("testdata")))
	require.NoError(s.t, os.Mkdir(s.path("logs/marks.tries"), 0o755))
	s.project = newProject(s)
	documents := []string{
		`{kind: Project, name: site, path: site}`,
		fmt.Sprintf(`{kind: Project, name: versioned, scm_url: %q, scm_update_on_launch: true}`, s.project.dir),
		fmt.Sprintf(`{kind: Project, name: shaky, scm_url: %q, scm_branch: shaky, scm_update_on_launch: true}`, s.project.dir),
		`{kind: Inventory, name: scripted, sources: [{name: script, source_project: site, source_path: hosts.sh, update_on_launch: true}]}`,
		`{kind: Inventory, name: here, content: "localhost ansible_connection=local ansible_pipelining=true ansible_python_interpreter=auto_silent"}`,
		fmt.Sprintf(`{kind: InstanceGroup, name: narrow, max_concurrent_jobs: %d}`, narrowLimit),
	}
	for name, count := range locks {
		documents = append(documents, fmt.Sprintf("{kind: Lock, name: %s, count: %d}", name, count))
	}
	for name, step := range steps {
		documents = append(documents, step.manifest(name, s.path("site/job.sh")))
	}
	for _, l := range loads {
		if l.nodes != "" {
			documents = append(documents, fmt.Sprintf("{kind: WorkflowTemplate, name: %s, ask_variables_on_launch: true, allow_simultaneous: %t, locks: [%s], nodes: [%s]}",
				l.template, !l.oneAtATime, strings.Join(l.locks, ", "), strings.Join(strings.Fields(l.nodes), " ")))
		}
	}
	s.apply(documents...)
}

func (s *site) apply(documents ...string) {
	apply := exec.Command(*binary, "apply", "-f", s.write("manifest.yaml", "---\n"+strings.Join(documents, "\n---\n")))
	apply.Env = procs.Environ(s.serverEnv(s.gateways[0])...)
	output, err := apply.CombinedOutput()
	require.NoError(s.t, err, "%s", output)
}
