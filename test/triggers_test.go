package test

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const everySecond = `rrule: "DTSTART:20200101T000000Z RRULE:FREQ=SECONDLY"`

// awaitOccurrence returns the latest of a schedule's that satisfies holds.
func (o *installation) awaitOccurrence(schedule string, holds func(*outlastv1.Occurrence) bool) (found *outlastv1.Occurrence) {
	o.t.Helper()
	await(o.t, "an occurrence of "+schedule, func() bool {
		response, err := outlastv1.NewScheduleServiceClient(o.conn).GetSchedule(o.ctx, &outlastv1.GetScheduleRequest{Name: schedule})
		require.NoError(o.t, err)
		if i := slices.IndexFunc(response.Schedule.Occurrences, holds); i >= 0 {
			found = response.Schedule.Occurrences[i]
		}
		return found != nil
	})
	return found
}

func (o *installation) postDelivery(path string, headers map[string]string, body string) restResult {
	o.t.Helper()
	request, err := http.NewRequestWithContext(o.ctx, http.MethodPost, o.url+path, strings.NewReader(body))
	require.NoError(o.t, err)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(o.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(o.t, err)
	return restResult{response.StatusCode, response.Header, string(answer)}
}

func fromGitHub(key, event, id, body string) map[string]string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	return map[string]string{"X-GitHub-Event": event, "X-GitHub-Delivery": id, "X-Hub-Signature-256": fmt.Sprintf("sha256=%x", mac.Sum(nil))}
}

func TestSchedulesAndWebhooksOutlastAKill(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("hook.key", "open sesame\n")
	o.apply(`
{kind: JobTemplate, name: tick, allow_simultaneous: true, command: [sh, -c, 'echo $OUTLAST_JOB_ID >>$DIR/ticks']}
---
{kind: Schedule, name: each/second, template: tick, overlap: allow, ` + everySecond + `}
---
{kind: JobTemplate, name: web/deploy now, command: [sh, -c, 'cat $OUTLAST_VARS_FILE'], webhook_service: GitHub, webhook_key: {file: hook.key}}`)
	path := strings.TrimPrefix(regexp.MustCompile(`http://\S+`).FindString(o.cli("webhooks").stdout), o.url)
	require.Equal(t, "/v1/webhooks/default/job_template/web%2Fdeploy%20now", path)

	form := "payload=" + url.QueryEscape(`{"ref": "refs/heads/main", "after": "c0ffee", "size": 9007199254740993}`)
	push := fromGitHub("open sesame", "push", "1", form)
	var first struct {
		JobID json.Number `json:"job_id"`
	}
	answer := o.postDelivery(path, push, form)
	require.Equal(t, http.StatusAccepted, answer.status, answer.body)
	require.NoError(t, json.Unmarshal([]byte(answer.body), &first))
	deployed, err := first.JobID.Int64()
	require.NoError(t, err)
	assert.Equal(t, "github webhook", o.succeeds(deployed).LaunchedBy)
	assert.Contains(t, o.output(deployed), `"size":9007199254740993`)
	before := o.awaitOccurrence("each/second", func(one *outlastv1.Occurrence) bool { return one.JobId != 0 })

	o.server.kill()
	o.up()

	answer = o.postDelivery(path+"/", push, form)
	assert.Equal(t, http.StatusOK, answer.status)
	assert.Contains(t, answer.body, fmt.Sprint("launched job ", deployed))
	o.awaitOccurrence("each/second", func(one *outlastv1.Occurrence) bool {
		return one.JobId != 0 && one.Time.Seconds > before.Time.Seconds+1
	})
	require.Equal(t, http.StatusOK, o.rest("POST", "/v1/schedules/each%2Fsecond:disable", `{"reason": "enough"}`).status)
	assert.Regexp(t, `each/second +tick +disabled by admin: enough`, o.cli("schedules").stdout)

	state, err := outlastv1.NewScheduleServiceClient(o.conn).GetSchedule(o.ctx, &outlastv1.GetScheduleRequest{Name: "each/second"})
	require.NoError(t, err)
	var launched []string
	for i, one := range state.Schedule.Occurrences {
		if i > 0 {
			assert.Equal(t, state.Schedule.Occurrences[i-1].Time.Seconds-1, one.LastTime.Seconds, "each second is accounted for once")
		}
		if one.JobId != 0 {
			launched = append(launched, fmt.Sprint(o.succeeds(one.JobId).Id))
		}
	}
	if ticks := o.lines("ticks"); len(state.Schedule.Occurrences) < 20 {
		assert.ElementsMatch(t, launched, ticks)
	} else {
		assert.Subset(t, ticks, launched)
	}

	assert.Zero(t, o.cli("delete", "schedule", "each/second").exitCode)
	writes := o.writesTo("timetable/schedule/default/each/second")
	assert.True(t, writes[len(writes)-1].Deleted)
}

func TestTriggersOnASiteWithNoNode(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(`
{kind: JobTemplate, name: patch, allow_simultaneous: true, command: ["true"]}
---
{kind: WorkflowTemplate, name: rollout, nodes: [{id: patch, template: patch}], webhook_service: gitlab, webhook_key: open sesame, webhook_events: [tag_push]}
---
{kind: WorkflowTemplate, name: ask, nodes: [{id: gate, approval: {}}]}
---
{kind: Schedule, name: patch, template: patch, max_lateness: 1s, ` + everySecond + `}
---
{kind: Schedule, name: rollout, template: rollout, max_lateness: 1s, ` + everySecond + `}
---
{kind: Schedule, name: ask, template: ask, max_lateness: 1s, ` + everySecond + `}`)

	t.Run("what is queued past its limit is missed", func(t *testing.T) {
		missedJob := func(one *outlastv1.Occurrence) bool {
			return one.Outcome == outlastv1.Occurrence_missed && one.JobId != 0
		}
		assert.Contains(t, o.becomes(o.awaitOccurrence("patch", missedJob).JobId, outlastv1.JobStatus_failed).Explanation, "it never started")
		assert.Contains(t, o.cli("schedule", "show", "patch").stdout, "its job could not start within max_lateness")
		await(t, "a workflow that was admitted to be canceled", func() bool {
			return strings.Contains(o.job(o.awaitOccurrence("rollout", missedJob).JobId).Explanation, "no job of the workflow had started")
		})
		// One that waits for a person has started.
		o.awaitOccurrence("ask", func(one *outlastv1.Occurrence) bool {
			return one.Outcome == outlastv1.Occurrence_skipped && one.Count >= 2
		})
	})

	t.Run("the door", func(t *testing.T) {
		const path = "/v1/webhooks/default/WorkflowTemplate/rollout"
		from := func(token, event string) map[string]string {
			return map[string]string{"X-Gitlab-Token": token, "X-Gitlab-Event": event}
		}
		wrong, unknown := o.postDelivery(path, from("open barley", "Tag Push Hook"), "{}"), o.postDelivery(path+"s", from("open sesame", "Tag Push Hook"), "{}")
		assert.Equal(t, http.StatusForbidden, wrong.status)
		assert.Equal(t, []any{wrong.status, wrong.body}, []any{unknown.status, unknown.body})
		assert.Equal(t, http.StatusBadRequest, o.postDelivery(path, from("open sesame", "Tag Push Hook"), "{").status)
		assert.Equal(t, http.StatusOK, o.postDelivery(path, from("open sesame", "Push Hook"), `{"n": 1}`).status)
		assert.Equal(t, http.StatusAccepted, o.postDelivery(path, from("open sesame", "Tag Push Hook"), `{"n": 2}`).status)
		assert.Equal(t, http.StatusUnauthorized, o.restAs("", "GET", "/v1/webhooks", "").status)
		assert.Contains(t, o.rest("GET", "/v1/webhooks?organization=default", "").body, "/v1/webhooks/default/workflow_template/rollout")

		// Each is answered though its body never ends.
		for _, rest := range []string{"Content-Length: 2000001\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\nffffff\r\n" + strings.Repeat("x", 2_000_001)} {
			conn, err := net.Dial("tcp", strings.TrimPrefix(o.url, "http://"))
			require.NoError(t, err)
			_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: outlast\r\n%s", path, rest)
			require.NoError(t, err)
			line, err := bufio.NewReader(conn).ReadString('\n')
			require.NoError(t, err)
			assert.Contains(t, line, "413")
			require.NoError(t, conn.Close())
		}
	})
}
