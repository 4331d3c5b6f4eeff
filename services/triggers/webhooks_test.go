package triggers

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/webhook"
)

const key = "the hook's key"

func (s site) hooked(name, fields string) record.Ref {
	return s.define(fmt.Sprintf(`name: %q job_template {command: "true" webhook_service: github webhook_key {value: %q} %s}`, name, key, fields))
}

func (r replica) webhooks() outlastv1.WebhookServiceClient {
	return outlastv1.NewWebhookServiceClient(r.conn)
}

func signed(to record.Ref, key, event, id, body string) *outlastv1.DeliverWebhookRequest {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	return &outlastv1.DeliverWebhookRequest{
		Organization: to.Organization, Kind: to.Kind, Template: to.Name, Body: []byte(body),
		Headers: map[string]string{"X-GitHub-Event": event, "X-GitHub-Delivery": id, "X-Hub-Signature-256": fmt.Sprintf("sha256=%x", mac.Sum(nil))},
	}
}

func (s site) deliver(request *outlastv1.DeliverWebhookRequest) *outlastv1.DeliverWebhookResponse {
	response, err := s.webhooks().DeliverWebhook(s.t.Context(), request)
	require.NoError(s.t, err)
	return response
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	t.Run("strangers learn nothing, and cause no write", func(t *testing.T) {
		s := site{t, s.ctx, s.replica, s.other}
		guarded, plain := s.hooked("guarded", ""), s.define(`name: "plain" job_template {command: "true"}`)
		require.NoError(t, s.journal.Sync(s.ctx))
		before := s.journal.Position()
		for _, request := range []*outlastv1.DeliverWebhookRequest{
			signed(guarded, "another key", "push", "1", "{}"), signed(guarded, "", "push", "1", "not JSON"), signed(plain, "", "push", "1", "{}"),
			signed(record.Ref{Kind: guarded.Kind, Name: "missing"}, key, "push", "1", "{}"), {},
		} {
			_, err := s.webhooks().DeliverWebhook(t.Context(), request)
			assert.ErrorIs(t, err, errUnvouched)
		}
		assert.Equal(t, before, s.journal.Position())
	})
	s.run(map[string]func(*testing.T, site){
		"a delivery launches once":           testRedelivery,
		"what was ignored can be sent again": testIgnored,
		"the largest body fits":              testLargest,
		"the list has URLs":                  testList,
	})
}

func testRedelivery(t *testing.T, s site) {
	const body = `{"ref": "refs/heads/main", "after": "c0ffee"}`
	ref := s.hooked("deploy", "")
	var ids [8]int64
	var senders errgroup.Group
	for i := range ids {
		senders.Go(func() error {
			response, err := []replica{s.replica, s.other}[i%2].webhooks().DeliverWebhook(t.Context(), signed(ref, key, "push", "1", body))
			ids[i] = response.GetJobId()
			return err
		})
	}
	require.NoError(t, senders.Wait())
	jobs := s.jobs(func(j *storev1.Job) bool { return j.Template == ref.Name })
	require.Len(t, jobs, 1)
	assert.Equal(t, []int64{jobs[0].Id}, slices.Compact(ids[:]))
	assert.Equal(t, outlastv1.LaunchType_webhook, jobs[0].LaunchType)
	assert.Contains(t, s.variablesOf(ids[0]), `"awx_webhook_event_ref":{"__ansible_unsafe":"c0ffee"}`)

	// The reaper would shorten the life of a request that the job named.
	assert.Empty(t, jobs[0].Request)
	for _, request := range record.Requests.All(s.journal) {
		assert.WithinDuration(t, time.Now().Add(remembered), request.Expires.AsTime(), time.Hour)
	}
	require.NoError(t, s.journal.Update(s.ctx, func(tx *journal.Tx) error {
		record.Jobs.Delete(tx, ids[0])
		return nil
	}))
	replayed := s.deliver(signed(ref, key, "push", "2", body))
	assert.False(t, replayed.Launched, "after its job has retired, and under a new id")
	assert.Equal(t, ids[0], replayed.JobId)
	assert.True(t, s.deliver(signed(ref, key, "push", "3", `{"after": "decade"}`)).Launched)
	assert.True(t, s.deliver(signed(s.hooked("second", ""), key, "push", "1", body)).Launched, "each template has its own")
}

func testIgnored(t *testing.T, s site) {
	ref := s.hooked("picky", `webhook_events: "release"`)
	push := signed(ref, key, "push", "1", `{"ref": "refs/heads/main"}`)
	assert.Contains(t, s.deliver(push).Explanation, "webhook_events")
	assert.Contains(t, s.deliver(signed(ref, key, "release", "2", string(push.Body))).Explanation, "as another event")
	s.hooked("picky", `webhook_events: "push"`)
	assert.True(t, s.deliver(push).Launched)
}

func testLargest(t *testing.T, s site) {
	ref, body := s.hooked("large", ""), `{"message": "`+strings.Repeat("x", webhook.MaxBytes-15)+`"}`
	require.Len(t, body, webhook.MaxBytes)
	assert.True(t, s.deliver(signed(ref, key, "push", "1", body)).Launched)
	_, err := s.webhooks().DeliverWebhook(t.Context(), signed(ref, key, "push", "2", body+" "))
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
}

func testList(t *testing.T, s site) {
	s.define(`name: "default" installation {public_url: "https://outlast.example/"}`)
	ref := s.hooked("web/deploy now?", "")
	s.hooked("hidden", "")
	response, err := s.webhooks().ListWebhooks(access.With(rpc.WithCaller(s.ctx, "reader"), access.Given(access.Read, ref)), &outlastv1.ListWebhooksRequest{})
	require.NoError(t, err)
	require.Len(t, response.Webhooks, 1)
	assert.Equal(t, "https://outlast.example/v1/webhooks/default/job_template/web%2Fdeploy%20now%3F", response.Webhooks[0].Url)
}
