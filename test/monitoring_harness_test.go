package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorv1 "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	commonv1 "go.opentelemetry.io/proto/slim/otlp/common/v1"
	tracev1 "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	"github.com/outlast-run/outlast/internal/testbed/redisproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// watched is a cluster whose processes each have a monitor port.
type watched struct {
	*installation
	natsURL string
	// flags and variables are for every replica.
	flags, variables []string
	replicas         map[string]*replica
}

type replica struct {
	*process
	// monitor is a HOST:PORT.
	monitor string
}

func newWatched(t *testing.T) *watched {
	return &watched{installation: &installation{t: t, dir: scratch(t)}, replicas: map[string]*replica{}}
}

// safeNATS is the configuration that the docs ask for.
const safeNATS = `
jetstream { store_dir: %q, sync_interval: always, max_file_store: 2GB }
accounts { outlast { jetstream { max_file: 1GB }, users: [{user: outlast, password: secret}] } }
no_auth_user: outlast`

// startNATS runs a server from a configuration, in which %q stands for its folder. It returns its monitoring URL.
func (w *watched) startNATS(name, config string) (monitor string) {
	options, err := natsserver.ProcessConfigFile(w.write(name+".conf",
		fmt.Sprintf("server_name: %s\nlisten: \"127.0.0.1:-1\"\nhttp: \"127.0.0.1:-1\"\n"+config, name, w.path(name))))
	require.NoError(w.t, err)
	options.NoSigs = true
	server, err := natsserver.NewServer(options)
	require.NoError(w.t, err)
	server.Start()
	w.t.Cleanup(func() {
		server.Shutdown()
		server.WaitForShutdown()
	})
	require.True(w.t, server.ReadyForConnections(patience))
	w.natsURL = server.ClientURL()
	return "http://" + server.MonitorAddr().String()
}

func (w *watched) jetStream() jetstream.JetStream {
	conn, err := nats.Connect(w.natsURL)
	require.NoError(w.t, err)
	w.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(w.t, err)
	return js
}

// add starts a replica, under a name of the test's own. Flags given here win.
func (w *watched) add(name, service string, flags ...string) *replica {
	r := &replica{monitor: fmt.Sprint("127.0.0.1:", natsproc.ReservePort(w.t))}
	r.process = startProcess(w.t, w.variables, slices.Concat([]string{
		"serve", service, "--nats", w.natsURL, "--listen", "127.0.0.1:0", "--monitor-listen", r.monitor,
		"--data", w.path(name), "--admin-token-file", w.path("admin.token"),
	}, w.flags, flags)...)
	w.replicas[name] = r
	return r
}

// startAll runs one replica of each service, under the service's name.
func (w *watched) startAll() {
	for _, service := range serviceNames {
		w.add(service, service)
	}
	w.connect("http://"+w.replicas["gateway"].awaitOutput(`msg=serving .*address=(\S+)`), w.path("admin.token"))
	for _, r := range w.replicas {
		r.awaitReadiness("^ready")
	}
}

// get returns nothing while the port does not serve.
func (r *replica) get(path string) (status int, body string) {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + r.monitor + path)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return response.StatusCode, string(data)
}

func (r *replica) awaitReadiness(pattern string) {
	r.t.Helper()
	await(r.t, "readiness to say "+pattern, func() bool {
		status, body := r.get("/readyz")
		require.Equal(r.t, body == "ready\n", status == http.StatusOK, body)
		return regexp.MustCompile(pattern).MatchString(body)
	})
}

// startWithEverything has every part that brings metrics of its own, and has run a workflow, with a job left waiting.
func startWithEverything(t *testing.T) (w *watched, agent *process, redis *redisproc.Server) {
	w, redis = newWatched(t), redisproc.Start(t)
	require.Zero(t, runCLI(t, w.dir, nil, "secrets", "secrets").exitCode)
	monitor := w.startNATS("safe", safeNATS)
	w.flags = []string{"--cluster-tls", w.path("secrets", "services"), "--redis", redis.URL(), "--otlp-endpoint", startReceiver(t).URL, "--nats-monitor", monitor}
	w.startAll()
	agent = w.startAgent("node1", "--capacity", "4")
	w.apply(watchedManifest)
	w.becomes(w.launch("good-then-bad"), outlastv1.JobStatus_failed)
	w.awaitEvent(w.launch("homeless"), "waiting-for-worker")
	return w, agent, redis
}

const watchedManifest = `[
 {kind: JobTemplate, name: good, command: ["true"], allow_simultaneous: true},
 {kind: JobTemplate, name: bad, command: ["false"]},
 {kind: JobTemplate, name: homeless, command: ["true"], require: 'node.labels.gpu == "yes"'},
 {kind: WorkflowTemplate, name: good-then-bad, nodes: [{id: a, template: good, success_nodes: [b]}, {id: b, template: bad}]}]`

// jamEvents stores a chunk of a newer format, which every event-ingest of this release leaves unprocessed.
func (w *watched) jamEvents(partition int) {
	chunk, err := proto.Marshal(&storev1.Chunk{Format: 1000})
	require.NoError(w.t, err)
	_, err = w.jetStream().Publish(w.ctx, fmt.Sprintf("outlast.events.%d.jam", partition), chunk)
	require.NoError(w.t, err)
}

// receiver is a collector of OTLP over HTTP.
type receiver struct {
	*httptest.Server
	mu    sync.Mutex
	spans []receivedSpan
}

type receivedSpan struct {
	*tracev1.Span
	service, version string
	header           http.Header
}

func startReceiver(t *testing.T) *receiver {
	r, mux := &receiver{}, http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, posted *http.Request) {
		body, err := io.ReadAll(posted.Body)
		request := &collectorv1.ExportTraceServiceRequest{}
		if err != nil || !assert.NoError(t, proto.Unmarshal(body, request)) {
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, from := range request.ResourceSpans {
			for _, span := range from.ScopeSpans[0].Spans {
				about := from.Resource.Attributes
				r.spans = append(r.spans, receivedSpan{span, attribute(about, "service.name").GetStringValue(), attribute(about, "service.version").GetStringValue(), posted.Header})
			}
		}
	})
	r.Server = httptest.NewServer(mux)
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) received() []receivedSpan {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}

func attribute(attributes []*commonv1.KeyValue, key string) *commonv1.AnyValue {
	for _, pair := range attributes {
		if pair.Key == key {
			return pair.Value
		}
	}
	return nil
}
