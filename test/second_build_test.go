package test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/outlast-run/outlast/internal/testbed/procs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const secondVersion = "second-build"

// newerField is a field that no message of this release has.
var newerField = protowire.AppendString(protowire.AppendTag(nil, 9999, protowire.BytesType), "from a newer release")

// secondBuild is this program as a later release might be: it writes a field of jobs and steps that this one does not know.
// With IDLE set, its workflow-manager runs, and does nothing.
var secondBuild = sync.OnceValues(func() (string, error) {
	const advance = "func (s *shift) advance(ctx context.Context, id int64, news []string) error {"
	original, err := filepath.Abs("../services/workflowmanager/manager.go")
	if err != nil {
		return "", err
	}
	source, err := os.ReadFile(original)
	if !bytes.Contains(source, []byte(advance)) {
		return "", cmp.Or(err, fmt.Errorf("%s no longer has %s", original, advance))
	}
	changed := strings.NewReplacer("import (", `import ("os"`, advance, advance+`if os.Getenv("IDLE") != "" { return nil }`).Replace(string(source)) + fmt.Sprintf(`
func init() {
	record.Jobs = record.Jobs.Finishing(func(tx *journal.Tx, j *storev1.Job) {
		record.Credit(tx, j)
		j.ProtoReflect().SetUnknown([]byte(%q))
	})
	record.Steps = record.Steps.Finishing(func(_ *journal.Tx, step *storev1.WorkflowStep) { step.ProtoReflect().SetUnknown([]byte(%[1]q)) })
}`, newerField)

	dir := filepath.Join(filepath.Dir(binary), "second")
	overlay := fmt.Sprintf(`{"Replace": {%q: %q}}`, original, dir+"/manager.txt")
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/manager.txt", []byte(changed), 0o644), os.WriteFile(dir+"/overlay.json", []byte(overlay), 0o644)); err != nil {
		return "", err
	}
	return procs.Build(dir, "-overlay", dir+"/overlay.json", "-ldflags", "-s -X main.version="+secondVersion)
})

func startSecondBuild(t *testing.T, env []string, args ...string) *process {
	t.Helper()
	path, err := secondBuild()
	require.NoError(t, err)
	return startAdjusted(t, func(cmd *exec.Cmd) { cmd.Path = path }, env, args...)
}

// versionsOf returns those with which a service has handled a job.
func versionsOf(j *outlastv1.Job, service string) (versions []string) {
	for _, entry := range j.Timeline {
		for _, handler := range entry.Handlers {
			if handler.Service == service {
				versions = append(versions, handler.Version)
			}
		}
	}
	return versions
}

func TestASecondBuildOfTheAgentAdoptsAPlaybook(t *testing.T) {
	t.Parallel()
	_, err := secondBuild()
	require.NoError(t, err)
	o := startUp(t, "--no-agent")
	first := o.startAgent("node")
	o.write("site/play.yml", `
- hosts: all
  gather_facts: false
  tasks:
    - {name: before, shell: "echo once >> `+o.path("started")+`"}
    - {name: during, shell: "until [ -e `+o.path("go.open")+` ]; do sleep 0.02; done"}
    - {name: after, set_stats: {data: {finished: true}}}
`)
	o.apply(`
{kind: Project, name: site, path: site}
---
{kind: Inventory, name: lab, content: web1 ansible_connection=local}
---
{kind: JobTemplate, name: play, project: site, inventory: lab, playbook: play.yml}`)
	id := o.launch("play")
	o.awaitOutput(id, "TASK [during]")

	first.stop()
	o.awaitNode("node", outlastv1.NodeState_unreachable)
	// It has only the token that the first left in its folder.
	startSecondBuild(t, []string{"OUTLAST_SERVER=" + o.url}, "agent", "--name", "node", "--data", o.path("node"))
	o.awaitNode("node", outlastv1.NodeState_ready)
	o.open("go")

	adopted := o.succeeds(id)
	assert.True(t, adopted.Receipt.Verified)
	assert.JSONEq(t, `{"finished": true}`, adopted.Artifacts)
	assert.Equal(t, []string{"once"}, o.lines("started"))
	assert.Equal(t, []string{"TASK [before]", "TASK [during]", "TASK [after]"}, regexp.MustCompile(`TASK \[\w+\]`).FindAllString(o.output(id), -1))
	assert.NotContains(t, versionsOf(adopted, "agent"), secondVersion)

	next := o.succeeds(o.launch("play"))
	assert.Equal(t, []string{secondVersion}, versionsOf(next, "agent"))
	assert.Regexp(t, `started +task-manager \S+, agent second-build +claimed by node node`, o.cli("job", fmt.Sprint(next.Id)).stdout)
}
