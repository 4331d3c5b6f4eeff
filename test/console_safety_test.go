package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestConsoleKeepsTextAsText(t *testing.T) {
	t.Parallel()
	const (
		markup  = `"'></a><img src=x onerror=alert(1)><b id=injected>/?#%2F&+`
		awkward = markup + "\x1b[31m\u202e"
		shown   = markup + `␛[31m\u202e`
	)
	o := startUp(t, "--label", "note=<b id=injected>")
	o.write("output", markup+"\n\x1b]8;;javascript:alert(1)\x07link\x1b]8;;\x07\x1b[2J\x00\xff\n\x1b[32m"+markup)
	o.apply(script(`[
 {"kind": "JobTemplate", "name": %[1]s, "description": %[1]s, "command": ["cat", "$DIR/output"], "labels": [%[1]s], "extra_vars": {%[1]s: %[1]s},
  "survey_spec": {"name": %[1]s, "spec": [{"variable": "pick", "question_name": %[1]s, "type": "multiplechoice", "choices": [%[1]s], "default": %[1]s}]}},
 {"kind": "Schedule", "name": %[1]s, "template": %[1]s, "cron": "0 0 29 2 *"},
 {"kind": "WorkflowTemplate", "name": "flow", "nodes": [{"id": %[1]s, "approval": {"description": %[1]s}}]}]`, awkward))
	run := o.launch("flow")
	o.awaitNode("local", outlastv1.NodeState_ready)
	o.prints("node", "drain", "local", "--reason", markup)
	b := o.openConsole()
	isText := func(selector, text string) {
		t.Helper()
		b.sees(selector, text)
		assert.Empty(t, b.texts("#injected, main img, dialog img, a:not([href^='#/'])"))
	}

	isText(".approval p", shown)
	b.click("button", "Approve")
	isText("dialog h2", shown)
	b.open(o.page("jobs/%d", run))
	isText(".step text", "<img")
	isText(".span .name", shown)
	b.open(o.page("fleet/nodes/local"))
	isText(".callout", markup)
	isText(".chip", "note=<b id=injected>")
	o.prints("node", "resume", "local")
	b.open(o.page("templates/schedules"))
	isText("td .name", shown)
	b.click("td a", shown)
	isText("h1", shown)
	isText(".field .name", shown)
	b.click(".tabs a", "Manifest")
	isText("pre", "<b id=injected>")
	b.click(".tabs a", "Launch")
	b.click("button", "Launch")
	assert.Equal(t, awkward, o.succeeds(b.shownJob(0)).Template)
	isText(".row .green", markup)
	assert.Equal(t, []string{markup, "␛]8;;javascript:alert(1)␇link␛]8;;␇␛[2J␀\ufffd", markup}, b.texts(".row"))
	assert.Contains(t, evaluate[string](b, "document.title"), shown)
	b.fill("find", markup)
	isText("mark", markup)
	b.click(".tabs a", "Details")
	isText("pre", "<b id=injected>")
	b.click("a.chip", shown)
	isText("td .name", shown)
}

func TestConsoleHasAStrictPolicyAndServesNoOtherOrigin(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(`{kind: JobTemplate, name: deploy, command: ["true"]}`)
	waiting := o.launch("deploy")
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotEqual(t, "/leak", r.URL.Path)
		assert.Empty(t, r.Header.Get("Cookie"))
		fmt.Fprint(w, "<!doctype html><title>elsewhere</title><body>")
	}))
	defer elsewhere.Close()
	b := o.openConsole()
	b.expect(`Content Security Policy|Trusted ?(Type|HTML|Script)|CORS policy|Failed to load resource`)

	for _, forbidden := range []string{
		`document.body.innerHTML = "<b>markup</b>"`,
		`eval("1")`,
		`document.createElement("script").text = "1"`,
		`trustedTypes.createPolicy("own", {})`,
		script(`fetch(%s, {mode: "no-cors"})`, elsewhere.URL+"/leak"),
		script(`Object.assign(new Image(), {src: %s}).decode()`, elsewhere.URL+"/leak"),
	} {
		assert.Error(t, b.tryEval(forbidden, nil), forbidden)
	}

	// The other page is on the same host, to which a cookie would be sent.
	b.open(elsewhere.URL)
	b.until(`document.title === "elsewhere"`)
	outcomes := evaluate[[]string](b, script(`Promise.allSettled([
		fetch(%[1]s + "/v1/jobs", {credentials: "include"}),
		fetch(%[1]s + "/v1/jobs", {method: "POST", credentials: "include", headers: {Authorization: "Bearer guess"}}),
		fetch(%[1]s + "/v1/jobs", {method: "POST", credentials: "include", mode: "no-cors", body: '{"template": "deploy"}'}),
		fetch(%[1]s + "/v1/jobs/" + %[2]s + ":cancel", {method: "POST", credentials: "include", mode: "no-cors"}),
	]).then((all) => all.map(({status}) => status))`, o.url, waiting))
	assert.Equal(t, []string{"rejected", "rejected", "fulfilled", "fulfilled"}, outcomes, "the last two are sent, but nothing can be read")
	evaluate[bool](b, script(`new Promise((loaded) => document.body.append(Object.assign(document.createElement("iframe"), {src: %s, onload: () => loaded(true)})))`, o.url))
	var page struct {
		FrameTree struct {
			ChildFrames []struct {
				Frame struct{ UnreachableURL string }
			}
		}
	}
	b.send("Page.getFrameTree", fields{}, &page)
	require.Len(t, page.FrameTree.ChildFrames, 1)
	assert.True(t, strings.HasPrefix(page.FrameTree.ChildFrames[0].Frame.UnreachableURL, o.url), "the console was shown in a frame")

	listed, err := o.jobs.ListJobs(o.ctx, &outlastv1.ListJobsRequest{})
	require.NoError(t, err)
	require.Len(t, listed.Jobs, 1)
	assert.Equal(t, job.Pending, listed.Jobs[0].Status)
	b.open(o.url)
	b.sees(".who", "admin")
}
