package test

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracev1 "go.opentelemetry.io/proto/slim/otlp/trace/v1"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestAWorkflowIsOneTraceAcrossProcesses(t *testing.T) {
	t.Parallel()
	w, collector := newWatched(t), startReceiver(t)
	w.startNATS("safe", safeNATS)
	w.variables = []string{"OUTLAST_OTLP_ENDPOINT=" + collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20key, x-team=ops"}
	w.startAll()
	w.startAgent("node1")
	w.apply(watchedManifest)
	workflow := w.becomes(w.launch("good-then-bad"), outlastv1.JobStatus_failed)
	good, bad := w.job(workflow.Nodes[0].JobId), w.job(workflow.Nodes[1].JobId)
	assert.Regexp(t, `Trace +`+workflow.TraceId, w.cli("job", fmt.Sprint(bad.Id)).stdout)
	// Stopping sends what is left, so nothing can come later.
	for _, r := range w.replicas {
		r.stop()
	}

	steps, wholes := map[int64][]receivedSpan{}, map[int64]receivedSpan{}
	for _, span := range collector.received() {
		assert.Equal(t, workflow.TraceId, hex.EncodeToString(span.TraceId))
		assert.Equal(t, []string{"Bearer key", "ops"}, []string{span.header.Get("Authorization"), span.header.Get("X-Team")})
		if id := attribute(span.Attributes, "outlast.job.id").GetIntValue(); attribute(span.Attributes, "outlast.job.status") == nil {
			steps[id] = append(steps[id], span)
		} else {
			require.NotContains(t, wholes, id)
			wholes[id] = span
		}
	}
	require.Len(t, wholes, 3)
	for _, j := range []*outlastv1.Job{workflow, good, bad} {
		var want, got []string
		for i, entry := range j.Timeline {
			name := map[bool]string{true: "launched", false: "until " + entry.Event}[i == 0]
			want = append(want, fmt.Sprintln(name, entry.Handlers[0].Service, entry.Handlers[0].Version, j.Timeline[max(i-1, 0)].Time.AsTime().UnixNano()))
		}
		for _, span := range steps[j.Id] {
			assert.Equal(t, wholes[j.Id].SpanId, span.ParentSpanId)
			got = append(got, fmt.Sprintln(span.Name, span.service, span.version, span.StartTimeUnixNano))
		}
		assert.ElementsMatch(t, want, got)
		assert.Equal(t, j.Status == outlastv1.JobStatus_failed, wholes[j.Id].Status.GetCode() == tracev1.Status_STATUS_CODE_ERROR)
	}
	assert.Empty(t, wholes[workflow.Id].ParentSpanId)
	assert.Equal(t, wholes[workflow.Id].SpanId, wholes[good.Id].ParentSpanId)
	assert.Equal(t, "job good", wholes[good.Id].Name)
	for _, service := range []string{"workflow-manager", "task-manager", "event-ingest"} {
		assert.True(t, slices.ContainsFunc(steps[good.Id], func(span receivedSpan) bool { return span.service == service }), service)
	}
}

func TestJobsNeitherWaitForACollectorNorSeeItsKey(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer refusing.Close()
	o := &installation{t: t, dir: scratch(t)}
	o.server = startProcess(t, []string{"OTEL_EXPORTER_OTLP_HEADERS=x-key=hidden"}, "up", "--data", o.path("data"), "--listen", "127.0.0.1:0", "--otlp-endpoint", refusing.URL)
	o.connect(o.server.awaitOutput(`is up at (\S+)\n`), o.path("data", "admin.token"))
	o.apply(`{kind: JobTemplate, name: env, command: [sh, -c, 'echo key $OTEL_EXPORTER_OTLP_HEADERS']}`)
	first := o.succeeds(o.launch("env"))
	assert.Equal(t, "key\n", o.output(first.Id))
	assert.NotEqual(t, first.TraceId, o.succeeds(o.launch("env")).TraceId)
	o.server.awaitOutput("cannot send traces.*401 Unauthorized")
	await(t, "dropped spans to be counted", func() bool {
		return total(o.rest("GET", "/metrics", "").body, "outlast_trace_spans_total", `outcome="dropped"`) > 0
	})

	o.server.stop()
	o.up()
	assert.Empty(t, o.job(first.Id).TraceId, "with no collector")
}
