package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A playbook has ten tasks, for one host that is reached without SSH, which would only hide Outlast's share.
type playbook struct {
	name  string
	pairs int // how often to run it each way
	tasks string
}

var (
	// mixedTasks is like a small deployment, and leaves nothing behind.
	mixedTasks = playbook{"mixed", 7, `
    - {tempfile: {state: directory}, register: folder}
    - {set_fact: {settings: "{{ folder.path }}/settings"}}
    - {copy: {dest: "{{ settings }}", content: "port = 80"}}
    - {lineinfile: {path: "{{ settings }}", line: "host = {{ inventory_hostname }}"}}
    - {stat: {path: "{{ settings }}"}, register: written}
    - {assert: {that: written.stat.exists}}
    - {command: "cat {{ settings }}", register: shown}
    - {debug: {var: shown.stdout_lines}}
    - {shell: "grep -c = {{ settings }}"}
    - {file: {path: "{{ folder.path }}", state: absent}}`}

	// debugTasks starts no module, so it is the worst case for a fixed cost.
	debugTasks = playbook{"debug only", 15, strings.Repeat("\n    - {debug: {msg: hello}}", 10)}
)

const playbookManifest = `
{kind: Project, name: site, path: site}
---
{kind: Inventory, name: site, project: site, path: hosts}
---
{kind: JobTemplate, name: site, project: site, inventory: site, playbook: site.yml}
`

// againstBare times it from launch to final status, and as a bare ansible-playbook with the same files and
// environment. Ansible's time wanders by more than Outlast adds, so the two run in pairs, each first in turn.
func (p playbook) againstBare(ctx context.Context, t *trial) error {
	project, err := p.apply(ctx, t)
	if err != nil {
		return err
	}
	var bare, launched []time.Duration
	ways := [2]func() error{
		timed(&bare, func() error {
			ansible := exec.CommandContext(ctx, "ansible-playbook", "--inventory=hosts", "site.yml")
			ansible.Dir, ansible.Env = project, t.box.environment()
			return runQuietly(ansible)
		}),
		timed(&launched, func() error { return t.outlast.launcher("site").andAwait(ctx) }),
	}
	var ratios []float64
	for i := range p.pairs {
		if err := errors.Join(ways[i%2](), ways[1-i%2]()); err != nil {
			return err
		}
		ratios = append(ratios, launched[i].Seconds()/bare[i].Seconds())
	}
	t.record(p.name+", bare (ms)", medianMilliseconds(bare))
	t.record(p.name+", launched (ms)", medianMilliseconds(launched))
	t.record("over bare, "+p.name+" (%)", 100*(quantile(ratios, 0.5)-1))
	return nil
}

// apply returns the project's folder.
func (p playbook) apply(ctx context.Context, t *trial) (string, error) {
	project := filepath.Join(t.box.dir, "site")
	err := os.MkdirAll(project, 0o700)
	for name, text := range map[string]string{
		"site.yaml":     playbookManifest,
		"site/hosts":    "web1 ansible_connection=local ansible_python_interpreter={{ansible_playbook_python}}\n",
		"site/site.yml": "- hosts: all\n  gather_facts: false\n  tasks:" + p.tasks,
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(t.box.dir, name), []byte(text), 0o600))
	}
	if err != nil {
		return "", err
	}
	apply := exec.CommandContext(ctx, *outlastProgram, "apply", "-f", project+".yaml")
	apply.Env = t.outlast.env
	return project, runQuietly(apply)
}

func timed(times *[]time.Duration, run func() error) func() error {
	return func() error {
		began := time.Now()
		err := run()
		*times = append(*times, time.Since(began))
		return err
	}
}

func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
