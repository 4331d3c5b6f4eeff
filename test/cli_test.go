package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var cliManifest = `
kind: JobTemplate
name: show
command: [sh, -c, 'cat "$OUTLAST_VARS_FILE"']
ask_variables_on_launch: true
---
kind: JobTemplate
name: fail
command: [sh, -c, 'printf "\033[31mred\033[0m \000\377"; exit 3']
---
kind: JobTemplate
name: gated
command: [sh, -c, 'echo before; ` + gate("gated") + `; echo after']
`

// cliExits runs a client command, which must end with the given status.
func (o *installation) cliExits(exitCode int, args ...string) cliResult {
	o.t.Helper()
	result := o.cli(args...)
	require.Equal(o.t, exitCode, result.exitCode, "outlast %q: %s", args, result.stderr)
	return result
}

func TestCLIExitStatusAndOutput(t *testing.T) {
	o := startUp(t)
	o.apply(cliManifest)

	o.write("vars.yaml", "b: 2\nc: 3\n")
	shown := o.cliExits(0, "launch", "show", "-e", "a=1 b=1", "-e", "@vars.yaml", "-e", `{"c": [4]}`, "--follow")
	var variables struct {
		A string
		B int
		C []int
	}
	require.NoError(t, json.Unmarshal([]byte(shown.stdout), &variables), "standard output is the job's alone")
	assert.Equal(t, "{1 2 [4]}", fmt.Sprint(variables))
	assert.Contains(t, shown.stderr, "(show) succeeded in")

	failed := strings.TrimSpace(o.cliExits(1, "launch", "fail", "--wait").stdout)
	o.cliExits(1, "wait", failed)
	assert.Equal(t, "red \x00\xff", o.cliExits(1, "logs", "-f", failed).stdout)
	assert.Equal(t, "\x1b[31mred\x1b[0m \x00\xff", o.cliExits(0, "logs", failed, "--color", "always").stdout)

	gated := strings.TrimSpace(o.cliExits(0, "launch", "gated", "--request-id", "once").stdout)
	assert.Equal(t, gated+"\n", o.cliExits(0, "launch", "gated", "--request-id", "once").stdout)
	o.cliExits(0, "cancel", gated)
	assert.Contains(t, o.cliExits(1, "wait", gated).stderr, "(gated) was canceled by admin")
}

func TestCLIPrintsTheJSONThatRESTDoes(t *testing.T) {
	o := startUp(t)
	o.apply(cliManifest)
	o.cliExits(1, "launch", "fail", "--wait")
	id := strings.TrimSpace(o.cliExits(0, "launch", "show", "-e", `{"z": 9007199254740993, "a": 1.0}`, "--wait").stdout)
	// A node's figures follow the end of its jobs by a moment.
	await(t, "the node to be idle", func() bool {
		response, err := outlastv1.NewNodeServiceClient(o.conn).ListNodes(o.ctx, &outlastv1.ListNodesRequest{})
		require.NoError(t, err)
		return response.Nodes[0].JobsRunning == 0
	})

	for command, route := range map[string]string{
		"job " + id:                "GET /v1/jobs/" + id,
		"wait " + id:               "GET /v1/jobs/" + id,
		"cancel " + id:             "POST /v1/jobs/" + id + ":cancel",
		"jobs":                     "GET /v1/jobs",
		"jobs --all --page-size 1": "GET /v1/jobs",
		"jobs --page-size 1":       "GET /v1/jobs?page_size=1",
		"jobs --status FAILED":     "GET /v1/jobs?status=failed",
		"jobs --template show":     "GET /v1/jobs?template=show",
		"get all":                  "GET /v1/definitions",
		"get projects":             "GET /v1/definitions?kind=project",
		"get JobTemplate show":     "GET /v1/definitions/job_template/show",
		"nodes":                    "GET /v1/nodes",
	} {
		method, path, _ := strings.Cut(route, " ")
		answer := o.rest(method, path, "")
		require.Equal(t, http.StatusOK, answer.status, "%s: %s", route, answer.body)
		printed := o.cliExits(0, strings.Fields(command+" -o json")...).stdout
		assert.Equal(t, strings.TrimSpace(answer.body)+"\n", printed, command)
	}
}

func TestCLIDefinitions(t *testing.T) {
	o := startUp(t)
	examples, err := filepath.Abs("../examples")
	require.NoError(t, err)
	applied := o.cliExits(0, "apply", "-f", examples+"/hello.yaml", "-f", examples+"/release").stdout
	assert.Regexp(t, `(?m)^created +WorkflowTemplate +release$`, applied)
	assert.Regexp(t, `^Hello from job \d+\.\n$`, o.cliExits(0, "launch", "hello", "--follow").stdout)
	assert.Regexp(t, `(?m)^JobTemplate +deploy +deploy\.yml in site$`, o.cliExits(0, "get", "job-templates").stdout)

	exported := o.write("exported.yaml", o.cliExits(0, "get", "job-templates", "-o", "yaml").stdout)
	assert.Regexp(t, `^(unchanged +JobTemplate +\w+\n){6}$`, o.cliExits(0, "apply", "-f", exported).stdout)

	o.cliExits(0, "delete", "job-template", "hello")
	o.cliExits(2, "get", "job-template", "hello")

	o.keepFor("90d")
	assert.Equal(t, "updated  Installation  default  (removed: retention)\n", o.cliExits(0, "apply", "-f", o.write("bare.yaml", "kind: Installation")).stdout)

	o.write("bad.yaml", "kind: JobTemplate\nname: a\ncomand: [x]\n---\nkind: Projct\nname: b\n")
	assert.Regexp(t, `^outlast: bad\.yaml:3: .*"command".*\noutlast: bad\.yaml:5: .*"Project".*\n$`, o.cliExits(2, "apply", "-f", "bad.yaml").stderr)
}

func TestCLIFindsTheServerOrSaysWhyNot(t *testing.T) {
	o := startUp(t)
	o.apply(cliManifest)
	require.NoError(t, os.Symlink(o.path("data"), o.path("outlast")))
	// Every run has a default data folder of this test's own.
	nowhere := "XDG_DATA_HOME=" + o.path("nowhere")

	for _, env := range [][]string{{"XDG_DATA_HOME=" + o.dir}, {nowhere, "OUTLAST_DATA=data"}, append(o.env(), nowhere)} {
		result := runCLI(t, o.dir, append(env, "OUTLAST_OUTPUT=json"), "get", "all")
		assert.True(t, strings.HasPrefix(result.stdout, `{"definitions":`), "%q: %v", env, result)
	}
	assert.Zero(t, runCLI(t, o.dir, []string{nowhere, "OUTLAST_SERVER=" + o.url, "OUTLAST_TOKEN=wrong"}, "nodes", "--token", o.token).exitCode)

	refused := func(want string, args ...string) {
		t.Helper()
		result := runCLI(t, o.dir, []string{nowhere}, args...)
		assert.Equal(t, 2, result.exitCode)
		assert.Empty(t, result.stdout)
		assert.Regexp(t, `^outlast: .*`+want+`.*\n$`, result.stderr)
		assert.NotContains(t, result.stderr, "rpc error")
	}
	refused("start one with `outlast up`", "jobs")
	refused("no token for", "jobs", "--server", o.url)
	refused("refused the token", "jobs", "--server", o.url, "--token", "wrong")
	refused("refused the token", "logs", "-f", "1", "--server", o.url, "--token", "wrong")
	refused(`"shwo"`, "launch", "shwo", "--follow", "--data", "data")
	refused("ask_variables_on_launch", "launch", "fail", "-e", "a=1", "--data", "data")
	refused("no job 999", "wait", "999", "--data", "data")
	o.server.stop()
	refused("cannot reach Outlast at "+o.url+".*outlast up", "launch", "show", "--follow", "--data", "data")
}

func TestCLIFollowsThroughRestartsAndDetaches(t *testing.T) {
	o := startUp(t)
	o.apply(cliManifest)
	sameAddress := []string{"--listen", strings.TrimPrefix(o.url, "http://")}

	launcher := startProcess(t, o.env(), "launch", "gated", "--follow")
	id := launcher.awaitOutput(`Launched job (\d+) `)
	launcher.awaitOutput("before\n")
	require.NoError(t, launcher.cmd.Process.Signal(syscall.SIGINT))
	assert.Equal(t, 2, launcher.wait())
	assert.Contains(t, launcher.output(), "outlast logs -f "+id)

	for round, end := range []func(*process){(*process).stop, (*process).kill} {
		follower := startProcess(t, o.env(), "logs", "-f", id)
		follower.awaitOutput("before\n")
		end(o.server)
		follower.awaitOutput("Reconnecting")
		o.up(sameAddress...)
		follower.awaitOutput("Reconnected")
		if round == 0 {
			follower.kill()
			continue
		}
		o.open("gated")
		assert.Zero(t, follower.wait())
		assert.Regexp(t, `^(· .*\n)*before\n([·!] .*\n)+after\n([·!] .*\n)*✓ .*\n$`, follower.output())
	}
}
