package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// eventRate counts from the launch until a client, which pages through the events as they come, has read the last.
// Ansible cannot make events that fast, so replayEvents stands in for ansible-playbook.
func eventRate(ctx context.Context, t *trial) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	standIn := fmt.Appendf(nil, "#!/bin/sh\nexec %q %s %d\n", self, replayCommand, t.size)
	if err := os.WriteFile(filepath.Join(t.box.dir, "ansible-playbook"), standIn, 0o700); err != nil {
		return err
	}
	if err := applyPlaybook(ctx, t, "web1", "[]", fmt.Sprintf("env: {PATH: %q}", t.box.dir)); err != nil {
		return err
	}

	began := time.Now()
	id, err := t.outlast.launchTemplate(ctx, "play")
	if err != nil {
		return err
	}
	var read int
	for read < t.size {
		page, err := t.outlast.jobs.ListEvents(ctx, &v1.ListEventsRequest{Id: id, PageSize: 1000, PageToken: strconv.Itoa(read)})
		if err != nil {
			return err
		}
		for _, event := range page.Events {
			if read++; event.Counter != int64(read) || event.HostName != replayedHost(read) || len(event.EventData) < eventBytes {
				return fmt.Errorf("event %d is not the one that was written: %v", read, event)
			}
		}
		if page.NextPageToken == "" && read < t.size {
			if err := pause(ctx, 10*time.Millisecond); err != nil {
				return fmt.Errorf("after %d events: %w", read, err)
			}
		}
	}
	t.record("events/s", float64(t.size)/time.Since(began).Seconds())
	t.record("up's peak (MiB)", peakMemory(t.outlast.up.Process.Pid))
	return t.outlast.watch(ctx, id)
}

// applyPlaybook defines the template `play`, with some more fields in YAML.
func applyPlaybook(ctx context.Context, t *trial, inventory, playbook, fields string) error {
	site := filepath.Join(t.box.dir, "site")
	if err := os.Mkdir(site, 0o700); err != nil {
		return err
	}
	for name, content := range map[string]string{"play.yml": playbook, "outlast.yaml": fmt.Sprintf(`
{kind: Project, name: site, path: .}
---
{kind: Inventory, name: lab, content: %q}
---
{kind: JobTemplate, name: play, project: site, inventory: lab, playbook: play.yml, %s}`, inventory, fields)} {
		if err := os.WriteFile(filepath.Join(site, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	apply := exec.CommandContext(ctx, *outlastProgram, "apply", "-f", filepath.Join(site, "outlast.yaml"))
	apply.Env = t.outlast.env
	return runQuietly(apply)
}

const replayCommand, eventBytes = "replay-events", 1000

func replayedHost(counter int) string { return fmt.Sprintf("web%07d", counter) }

// replayEvents writes results of a task as the agent's callback plugin does, in the same records.
func replayEvents(count string) error {
	var run struct{ Token string }
	if err := json.Unmarshal([]byte(os.Getenv("OUTLAST_ANSIBLE_RUN")), &run); err != nil {
		return fmt.Errorf("%s runs only as a playbook's job: %w", replayCommand, err)
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	record := func(kind byte, payload string) {
		fmt.Fprintf(out, "\x1e%s%c%s%s", run.Token, kind, binary.BigEndian.AppendUint16(nil, uint16(len(payload))), payload)
	}
	last, err := strconv.Atoi(count)
	for counter := 1; err == nil && counter <= last; counter++ {
		host, uuid := replayedHost(counter), fmt.Sprintf("%08x-0000-4000-8000-%012x", rand.Uint32(), counter)
		record('D', fmt.Sprintf(replayedData, host, uuid, rand.Uint64()))
		record('B', fmt.Sprintf(replayedHeader, uuid))
		fmt.Fprintf(out, "changed: [%s]\n", host)
		record('E', "")
	}
	record('O', "{}")
	return errors.Join(err, out.Flush())
}

const (
	replayedHeader = `{"event":"runner_on_ok","uuid":"%s","parent_uuid":"7d1f5c0e-3b52-4a8e-9c47-0f6a2d9be813","failed":false,"changed":true}`
	replayedData   = `{"playbook":"play.yml","playbook_uuid":"c2a4e7b1-58d0-4f36-b1e9-6a7c03d5f924","play":"Configure the web servers",` +
		`"play_uuid":"95b8d3f6-0c17-4e2a-8d54-e13f7a60cb48","play_pattern":"web","task":"Reload the configuration",` +
		`"task_uuid":"7d1f5c0e-3b52-4a8e-9c47-0f6a2d9be813","task_action":"command","resolved_action":"ansible.builtin.command",` +
		`"task_args":"","task_path":"/srv/site/roles/web/tasks/main.yml:12","role":"web","host":"%[1]s","remote_addr":"%[1]s",` +
		`"res":{"changed":true,"stdout":"loaded %016[3]x","stderr":"","rc":0,"cmd":["webctl","reload"],"msg":"",` +
		`"invocation":{"module_args":{"_raw_params":"webctl reload","_uses_shell":false,"stdin_add_newline":true,"strip_empty_ends":true,` +
		`"argv":null,"chdir":null,"executable":null,"creates":null,"removes":null,"stdin":null}},` +
		`"stdout_lines":["loaded %016[3]x"],"stderr_lines":[],"_ansible_no_log":null},` +
		`"start":"2030-01-02T03:04:05.061728+00:00","end":"2030-01-02T03:04:05.394051+00:00","duration":0.332323,"event_loop":null,"uuid":"%[2]s"}`
)
