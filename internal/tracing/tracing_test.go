package tracing

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracev1 "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/metrics"
)

func TestEachEntryIsOneSpanAlsoOnceTheTimelineIsFull(t *testing.T) {
	var before *storev1.Job
	after := &storev1.Job{Id: 1, Status: job.Running}
	for i := range int64(100) {
		job.Note(after, job.EventNote, "the same words", time.Unix(i, 0))
		made := spans("journal", before, after)
		require.Len(t, made, 1, "entry %d", i)
		assert.EqualValues(t, max(i-1, 0)*1e9, made[0].StartTimeUnixNano)
		before = proto.CloneOf(after)
		require.Empty(t, spans("journal", before, after))
	}

	require.NoError(t, job.End(after, job.Successful, "", time.Unix(50, 0)))
	made := spans("journal", before, after)
	require.Len(t, made, 2)
	assert.Equal(t, made[0].StartTimeUnixNano, made[0].EndTimeUnixNano, "the node's clock is behind")
	assert.Empty(t, spans("journal", after, after), "a job ends once")
}

func TestEndpointsAndHeaders(t *testing.T) {
	for _, endpoint := range []string{"http://c:4318/otlp", "http://c:4318/otlp/", "http://c:4318/otlp/v1/traces"} {
		c, err := NewCollector(endpoint, func(variable string) string { return "from=" + variable + ", key = a%2Cb=c+d," })
		require.NoError(t, err)
		assert.Equal(t, "http://c:4318/otlp/v1/traces", c.url)
		assert.Equal(t, http.Header{"From": {"OTEL_EXPORTER_OTLP_TRACES_HEADERS"}, "Key": {"a,b=c+d"}}, c.headers)
	}
	for _, bad := range [][2]string{{"secret:4318"}, {"grpc://secret"}, {"http://c", "secret"}, {"http://c", "a b=secret"}, {"http://c", "a=secret%0A"}, {"http://c", "a=secret%"}} {
		_, err := NewCollector(bad[0], func(string) string { return bad[1] })
		require.Error(t, err, bad)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func valueOf(t *testing.T, counter prometheus.Counter) float64 {
	var metric dto.Metric
	require.NoError(t, counter.Write(&metric))
	return metric.Counter.GetValue()
}

func exporterTo(t *testing.T, handler http.HandlerFunc) *Exporter {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	collector, err := NewCollector(server.URL, func(string) string { return "" })
	require.NoError(t, err)
	e := NewExporter(collector, "journal", &clusterv1.Announcement{}, metrics.NewRegistry("", ""), slog.New(slog.DiscardHandler))
	e.Start()
	return e
}

func TestOnlyAPassingFailureIsTriedAgain(t *testing.T) {
	for code, sent := range map[int]float64{http.StatusServiceUnavailable: 1, http.StatusBadRequest: 0, http.StatusTemporaryRedirect: 0} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			var calls atomic.Int32
			e := exporterTo(t, func(w http.ResponseWriter, _ *http.Request) {
				if w.Header().Set("Location", "/elsewhere"); calls.Add(1) == 1 {
					w.WriteHeader(code)
				}
			})
			e.add(authored{"reaper", &tracev1.Span{}})
			e.Stop()
			assert.Equal(t, []float64{sent, 1 - sent}, []float64{valueOf(t, e.sent), valueOf(t, e.dropped)})
		})
	}
}

func TestACollectorThatHangsHoldsUpNeitherCommitsNorTheStop(t *testing.T) {
	e := exporterTo(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	began := time.Now()
	for range 2 * maxQueued {
		e.add(authored{"reaper", &tracev1.Span{}})
	}
	assert.GreaterOrEqual(t, valueOf(t, e.dropped), float64(maxQueued-maxBatch))
	e.Stop()
	assert.Less(t, time.Since(began), postTimeout)
}
