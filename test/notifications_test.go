package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/inbox"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const notifyingManifest = `
kind: Installation
allowed_hosts: [127.0.0.1]
public_url: https://outlast.example.com
---
kind: NotificationTemplate
name: hook
notification_type: webhook
notification_configuration: {url: {file: url}, headers: {Authorization: Bearer header-token-3Vb}}
---
kind: NotificationTemplate
name: mail
notification_type: email
notification_configuration:
  {host: 127.0.0.1, port: %d, use_tls: true, cacert: {file: ca.pem}, username: %s, password: %s, sender: outlast@example.com, recipients: [ops@example.com]}
---
kind: JobTemplate
name: flaky
command: [sh, -c, 'exit 3']
retries: 1
retry_delay: 0
notification_templates_started: [hook]
notification_templates_error: [hook, mail]
---
kind: WorkflowTemplate
name: release
nodes: [{id: gate, approval: {description: "Ship it?"}}]
notification_templates_approvals: [hook]
`

func (o *installation) notificationsThat(status outlastv1.Notification_Status) int {
	response, err := outlastv1.NewNotificationServiceClient(o.conn).ListNotifications(o.ctx, &outlastv1.ListNotificationsRequest{Status: status})
	require.NoError(o.t, err)
	return int(response.Total)
}

// eventsByJob gives each job's events in order, without repeats, as a receiver would keep them.
func eventsByJob(web *inbox.Web) map[int64]string {
	events, seen := map[int64]string{}, map[string]bool{}
	for _, r := range web.Taken.All() {
		if id, job := r.Header.Get("X-Outlast-Delivery"), r.Body.Get("id").Int(); !seen[id] {
			seen[id], events[job] = true, strings.TrimSpace(events[job]+" "+r.Body.Get("event").String())
		}
	}
	return events
}

func TestNotificationsOutlastAKillWhileTheirTargetsRefuse(t *testing.T) {
	t.Parallel()
	o, web, mail := startUp(t), inbox.StartWeb(t, false), inbox.StartMail(t, inbox.STARTTLS)
	o.write("url", web.URL+"/url-token-9Kd\r\n")
	o.write("ca.pem", mail.Authority)
	o.apply(fmt.Sprintf(notifyingManifest, mail.Port, inbox.Username, inbox.Password))
	web.AnswerWith(http.StatusBadGateway)
	mail.Busy.Store(true)

	flaky, release := o.launch("flaky"), o.launch("release")
	o.becomes(flaky, outlastv1.JobStatus_failed)
	await(t, "the approval", func() bool { return o.notificationsThat(outlastv1.Notification_waiting) == 4 })
	require.Zero(t, o.cli("approve", fmt.Sprint(release)).exitCode)
	o.succeeds(release)
	o.awaitMetrics("outlast_notifications_waiting 5")
	var listed string
	await(t, "both targets to refuse", func() bool {
		listed = o.cli("notifications").stdout
		return strings.Contains(listed, "answered 502 Bad Gateway") && strings.Contains(listed, "put off the message with 451")
	})
	firstTry, logged := web.Tried.All()[0], o.server.output()
	o.server.kill()

	web.AnswerWith(http.StatusOK)
	mail.Busy.Store(false)
	o.up()
	await(t, "all to be sent", func() bool { return o.notificationsThat(outlastv1.Notification_sent) == 5 })
	approval := o.job(release).Nodes[0].JobId
	assert.Equal(t, map[int64]string{flaky: "started error", approval: "approval_needed approval_approved"}, eventsByJob(web))
	assert.Contains(t, web.Taken.All(), firstTry, "a repeat is the same request")
	assert.Equal(t, []string{"/url-token-9Kd", "Bearer header-token-3Vb"}, []string{firstTry.Path, firstTry.Header.Get("Authorization")})
	assert.Contains(t, mail.Taken.Await(1)[0].Text, fmt.Sprint("https://outlast.example.com/#/jobs/", flaky))
	o.awaitMetrics(`outlast_notifications_total{outcome="sent"} 5`, "outlast_notifications_waiting 0")

	assert.Equal(t, http.StatusOK, o.rest("POST", "/v1/notification_templates/hook:test", `{"event": "approval_needed"}`).status)
	web.AnswerWith(http.StatusGone)
	refusal := o.cli("notification", "test", "hook")
	assert.Equal(t, 2, refusal.exitCode)
	assert.Contains(t, refusal.stderr, "answered 410 Gone")
	o.launch("release")
	o.awaitFinding(`warning notifications: a message to notification template "hook" was given up .* 410 Gone`)

	o.awaitRetired(flaky)
	assert.Contains(t, o.rest("GET", fmt.Sprint("/v1/notifications?status=sent&job_id=", flaky), "").body, `"started"`)
	shown := listed + logged + o.server.output() + refusal.stderr + o.cli("get", "all", "-o", "yaml").stdout + o.cli("journal", "dump").stdout
	for _, secret := range []string{"url-token-9Kd", "header-token-3Vb", inbox.Password} {
		assert.NotContains(t, shown, secret)
	}
}

func TestNotifiersShareWhatWaitedForThem(t *testing.T) {
	t.Parallel()
	o, web := startCluster(t), inbox.StartWeb(t, false)
	manifest, names := "kind: Installation\nallowed_hosts: [127.0.0.1]\n", strings.Split("abcdefgh", "")
	for _, name := range names {
		manifest += fmt.Sprintf("---\n{kind: NotificationTemplate, name: %s, notification_type: webhook, notification_configuration: {url: '%s/%[1]s'}}\n", name, web.URL)
	}
	o.apply(manifest + "---\n{kind: JobTemplate, name: idle, command: ['true'], notification_templates_error: [" + strings.Join(names, ", ") + "]}")
	o.cancel(o.launch("idle"))
	o.awaitFinding(`problem services: no notifier is running, and one is needed for notification template "a"`)
	o.awaitMetrics(`outlast_replicas{of="notifier"} 0`)

	first := o.serve("notifier")
	o.serve("notifier")
	o.awaitMetrics(`outlast_replicas{of="notifier"} 2`)
	sent := func(jobs int) {
		await(t, "each target to be told", func() bool {
			return strings.Count(o.rest("GET", "/v1/notifications?status=sent", "").body, `"sent"`) == jobs*len(names)
		})
	}
	o.cancel(o.launch("idle"))
	sent(2)
	first.kill()
	o.cancel(o.launch("idle"))
	sent(3)
	assert.Len(t, eventsByJob(web), 3)
	for _, events := range eventsByJob(web) {
		assert.Equal(t, strings.TrimSpace(strings.Repeat("error ", len(names))), events)
	}
}

func TestAMessageHasNoSecretOfItsJob(t *testing.T) {
	t.Parallel()
	const token = "job-token-7Qz"
	o, web := startUp(t), inbox.StartWeb(t, false)
	o.write("site/play.yml", `[{hosts: localhost, gather_facts: false, tasks: [{fail: {msg: "refused {{ lookup('env', 'GITHUB_TOKEN') }}"}}]}]`)
	o.apply(`
{kind: Installation, allowed_hosts: [127.0.0.1]}
---
{kind: NotificationTemplate, name: hook, notification_type: webhook, notification_configuration: {url: '` + web.URL + `'}}
---
{kind: Project, name: site, path: site}
---
{kind: JobTemplate, name: leak, project: site, playbook: play.yml, credentials: [github], notification_templates_error: [hook]}
---
{kind: WorkflowTemplate, name: around, nodes: [{id: leak, template: leak}], notification_templates_error: [hook]}` + tokenCredential("github", token))
	o.becomes(o.launch("around"), outlastv1.JobStatus_failed)
	for _, message := range web.Taken.Await(2) {
		assert.Contains(t, message.Body.Get("job_explanation").String(), "refused ********")
		assert.NotContains(t, message.Body.Raw, token)
	}
}
