//go:build freeze

package test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var freezeInto = flag.String("freeze-into", "", "the release's folder in testdata/releases")

const frozenManifest = `
- {kind: User, name: operator, password: ` + frozenPassword + `}
- {kind: RoleAssignment, name: operators, role: execute, users: [operator], whole_organization: true}
- {kind: Project, name: site, path: site}
- {kind: Inventory, name: lab, content: "web1 ansible_connection=local\nweb2 ansible_connection=local"}
- {kind: InstanceGroup, name: edge, max_concurrent_jobs: 2}
- {kind: Lock, name: database}
- kind: CredentialType
  name: API
  inputs: {fields: [{id: token, secret: true}]}
  injectors: {env: {API_TOKEN: "{{ token }}"}}
- {kind: Credential, name: api, credential_type: API, inputs: {token: ` + frozenSecret + `}}
- {kind: JobTemplate, name: play, project: site, inventory: lab, playbook: play.yml, use_fact_cache: true, ask_variables_on_launch: true}
- {kind: JobTemplate, name: queued, instance_groups: [edge], locks: [database], credentials: [api], command: [sh, -c, 'printf %s "$API_TOKEN" | sha256sum']}
- {kind: JobTemplate, name: slow, command: [sh, -c, 'echo before; until [ -e $DIR/slow.open ]; do sleep 0.02; done; echo after']}
- {kind: JobTemplate, name: build, command: [sh, -c, 'echo "{\"build\": 9007199254740993}" > "$OUTLAST_ARTIFACTS_FILE"']}
- {kind: JobTemplate, name: ship, instance_groups: [edge], project: site, command: [sh, -c, 'echo $(grep -o "9007[0-9]*" "$OUTLAST_VARS_FILE") $(cat note)']}
- kind: WorkflowTemplate
  name: release
  nodes:
    - {id: build, template: build, success_nodes: [gate]}
    - {id: gate, approval: {description: "Ship it?"}, success_nodes: [ship]}
    - {id: ship, template: ship}
- {kind: JobTemplate, name: flood, command: [sh, -c, 'yes | head -c 1000000']}
- {kind: JobTemplate, name: tick, instance_groups: [default, edge], command: ["true"]}
- {kind: Schedule, name: often, template: tick, rrule: "DTSTART:20200101T000000Z RRULE:FREQ=SECONDLY"}
`

// TestFreeze leaves data as a user would, for every later release to open. `make freeze` runs it.
func TestFreeze(t *testing.T) {
	o := startUp(t)
	o.write("site/note", "from an upload\n")
	// It prints enough for a chunk, which a short job does not have.
	o.write("site/play.yml", `
- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "{{ greeting }} from {{ inventory_hostname }} {{ '.' * 3000 }}"}
    - set_fact: {seen: true, cacheable: true}
    - set_stats: {data: {mode: "0644"}, aggregate: false}`)
	o.apply(frozenManifest)
	await(t, "the schedule to run", func() bool {
		listed, err := o.jobs.ListJobs(o.ctx, &outlastv1.ListJobsRequest{Status: []outlastv1.JobStatus{outlastv1.JobStatus_successful}})
		return err == nil && len(listed.Jobs) > 0
	})
	// Left enabled, what it does on opening would depend on the date.
	require.Zero(t, o.cli("schedule", "disable", "often", "--reason", "until the next release").exitCode)

	was := frozen{Answers: map[string]json.RawMessage{}}
	was.Finished = o.succeeds(o.launchWith(&outlastv1.LaunchJobRequest{Template: "play", ExtraVars: `{"greeting": "hello"}`})).Id
	was.Output = o.output(was.Finished)
	was.Queued, was.Workflow = o.launch("queued"), o.launch("release")
	was.Approval = o.awaitJob(was.Workflow, func(j *outlastv1.Job) bool { return len(j.Nodes) > 1 && j.Nodes[1].JobId != 0 }).Nodes[1].JobId
	was.Flood = o.succeeds(o.launch("flood")).Id
	o.awaitRetired(was.Finished)
	o.causeASnapshot()
	was.Undelivered = o.launch("slow")
	o.awaitOutput(was.Undelivered, "before")

	job := fmt.Sprint("/v1/jobs/", was.Finished)
	for _, path := range []string{job, job + "/events", job + "/hosts", "/v1/definitions?organization=default", "/v1/audit?name=operator"} {
		answer := o.rest(http.MethodGet, path, "")
		require.Equal(t, http.StatusOK, answer.status, answer.body)
		was.Answers[path] = json.RawMessage(answer.body)
	}
	saved := o.cli("backup", filepath.Join(*freezeInto, "outlast.backup"))
	require.Zero(t, saved.exitCode, saved.stderr)

	o.server.stop()
	o.open("slow")
	await(t, "the last job and its supervisor to end", func() bool { return len(processesFrom(o.dir)) == 0 })
	output, err := exec.Command("tar", "-czf", filepath.Join(*freezeInto, "data.tar.gz"), "--owner=0", "--group=0", "--numeric-owner", "-C", o.dir, "data").CombinedOutput()
	require.NoError(t, err, "%s", output)
	text, err := json.MarshalIndent(was, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(*freezeInto, "frozen.json"), append(text, '\n'), 0o644))
}

// causeASnapshot writes 5 MB to the journal, in a transaction that is too large for one message.
func (o *installation) causeASnapshot() {
	var ballast strings.Builder
	for i := range 700 {
		fmt.Fprintf(&ballast, "- {kind: Lock, organization: ballast, name: l%d, description: %s}\n", i, strings.Repeat("x", 7000))
	}
	o.apply(ballast.String())
	await(o.t, "a snapshot", func() bool {
		blocks, _ := filepath.Glob(o.path("data/nats/jetstream/*/streams/OBJ_OUTLAST_JOURNAL_OBJECTS/msgs/*.blk"))
		return slices.ContainsFunc(blocks, func(path string) bool {
			content, _ := os.ReadFile(path)
			return bytes.Contains(content, []byte(`"name":"snapshot-`))
		})
	})
}
