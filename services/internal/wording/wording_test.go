package wording

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/prototext"
	"pgregory.net/rapid"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
)

const (
	webhook = outlastv1.NotificationTemplate_webhook
	slack   = outlastv1.NotificationTemplate_slack
	email   = outlastv1.NotificationTemplate_email
)

func failure(t *testing.T) Facts {
	j := &storev1.Job{}
	require.NoError(t, prototext.Unmarshal([]byte(`id: 42 kind: job status: failed template: "deploy" organization: "default" launch_type: manual launched_by: "admin"
		explanation: "1 host failed" exit_code: 2 project: "site" inventory: "lab" attempt {node: "node1"}
		created {seconds: 1893576600} started {seconds: 1893576601} finished {seconds: 1893576613 nanos: 500000000}`), j))
	return Facts{
		Message:  notice.Message{Job: j, Event: outlastv1.Notification_error, Target: record.Ref{Organization: "default", Name: "hook"}},
		Playbook: "deploy.yml", PublicURL: "https://outlast.example.com/", Hosts: []*outlastv1.HostResult{{HostName: "web1", Ok: 3, Failures: 1, Failed: true}},
	}
}

func worded(t require.TestingT, kind outlastv1.NotificationTemplate_Type, facts Facts, line, body string) Text {
	words := &outlastv1.NotificationMessages{Error: &outlastv1.NotificationMessage{Message: line, Body: body}}
	text, err := Compose(&outlastv1.NotificationTemplate{NotificationType: kind, Messages: words}, facts)
	require.NoError(t, err)
	return text
}

func slackText(t require.TestingT, facts Facts, line string) string {
	return gjson.Get(worded(t, slack, facts, line, "").Body, "text").String()
}

func TestTheDocsShowTheBodyAndEveryShorthand(t *testing.T) {
	page, err := os.ReadFile("../../../docs/notifications.md")
	require.NoError(t, err)
	_, shown, _ := strings.Cut(string(page), "```json\n")
	shown, _, _ = strings.Cut(shown, "```")
	assert.JSONEq(t, shown, worded(t, webhook, failure(t), "", "").Body)
	for name := range shorthands {
		assert.Contains(t, string(page), "`"+name+"`")
	}
}

func TestUsualWords(t *testing.T) {
	assert.Equal(t, "Job 42 (deploy) failed\n1 host failed\nhttps://outlast.example.com/#/jobs/42", slackText(t, failure(t), ""))
	letter := worded(t, email, failure(t), "", "")
	assert.Equal(t, "Job 42 (deploy) failed", letter.Subject)
	assert.Regexp(t, "^Job 42 .*\n\n1 host failed\n\nOrganization:  default\n(?s:.*)\nFailed hosts:  1\n\nhttps://.*/42\n$", letter.Body)

	lines := map[string]bool{}
	for event := range Customs(nil) {
		facts := Sample(record.Ref{Name: "chat"}, event, "admin", time.Now())
		facts.Job.Id = 7
		text := slackText(t, facts, "")
		assert.Equal(t, event == outlastv1.Notification_approval_needed, strings.Contains(text, "outlast approve 7"), text)
		lines[strings.Split(text, "\n")[0]] = true
	}
	assert.Len(t, lines, len(outlastv1.Notification_Event_name)-1)
}

func TestALateStartIsToldAsItWas(t *testing.T) {
	facts := failure(t)
	facts.Event = outlastv1.Notification_started
	late := worded(t, webhook, facts, "", "").Body
	facts.Job.Status, facts.Job.Finished, facts.Job.Explanation, facts.Job.ExitCode, facts.Hosts = outlastv1.JobStatus_running, nil, "", nil, nil
	assert.JSONEq(t, worded(t, webhook, facts, "", "").Body, late)
}

func TestFailedHostsComeFirst(t *testing.T) {
	facts := failure(t)
	for i := range 2 * maxHosts {
		facts.Hosts = append([]*outlastv1.HostResult{{HostName: fmt.Sprint("h", i), Ok: 1}}, facts.Hosts...)
	}
	r := facts.report()
	assert.Len(t, r.Hosts, maxHosts)
	assert.Contains(t, r.Hosts, "web1")
	assert.Equal(t, hostCounts{Failures: 1, OK: 2 * maxHosts}, r.HostCounts)
}

func TestValuesStayText(t *testing.T) {
	facts := failure(t)
	parts := []string{`"`, `\`, "\r\n", "\x00", "\u2028", "é", "a", " ", "{{ job.id }}", "<!channel>", "@here", "<https://a.example|b>", "[a](b)", "www.example.com", "&"}
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOf(rapid.SampledFrom(parts)).Draw(t, "name"), "")
		facts.Job.Template = name

		var body struct{ Quoted, Bare string }
		require.NoError(t, json.Unmarshal([]byte(worded(t, webhook, facts, "", `{"quoted": "\"{{ job.name }}\\", "bare": {{job.name}}}`).Body), &body))
		assert.Equal(t, `"`+name+`\`, body.Quoted)
		assert.Equal(t, name, body.Bare)

		inChat, kept := strings.CutPrefix(slackText(t, facts, "<!here> <{{ url }}|see>:{{ job.name }}"), "<!here> <https://outlast.example.com/#/jobs/42|see>:")
		assert.True(t, kept, "the template's own markup stays")
		assert.NotRegexp(t, `[<>\n]|@\w|://|\]\(|\.com`, inChat)
		assert.NotRegexp(t, `[\r\n\x00\x{2028}]`, worded(t, email, facts, "", "").Subject)
	})
}

func TestPatternsAreChecked(t *testing.T) {
	for _, pattern := range []string{`{"a": {"b": {{ job.exit_code }}}}`, `{{ job_metadata }}`, `["{{ job.approval.comment }}", {{ job.approval.comment }}]`} {
		assert.NoError(t, CheckJSON(pattern), pattern)
	}
	for pattern, want := range map[string]string{
		`{{ job.nmae }}`: `did you mean "job.name"?`, `{{ job.name`: "no }}", `{{ job.name | upper }}`: "leave out filters", `{% if x %}`: "statement",
		`{{ job.extra_vars }}`: "there is no field", `{{}}`: "there is no field", strings.Repeat("x", maxPattern+1): "the limit is 16384",
		`Job {{ job.id }}`: "no JSON", `{"a": {{ job.exit_code }}0}`: "no JSON", `"\{{ job.name }}"`: "no JSON",
	} {
		assert.ErrorContains(t, CheckJSON(pattern), want)
	}
}
