package tracing

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	commonv1 "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resourcev1 "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	tracev1 "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/record"
)

const (
	// Past maxQueued, spans are dropped, so that no job ever waits for a collector.
	maxQueued = 16 << 10
	maxBatch  = 512
	// gatherTime is how long a span waits for others to travel with.
	gatherTime = time.Second
	// A batch is tried again after each of these, doubling, and then dropped.
	firstPause, lastPause = 500 * time.Millisecond, 16 * time.Second
	// stopPatience is how long a process that stops waits for its last spans to be taken.
	stopPatience = 3 * time.Second
)

// Exporter sends the spans of one process.
type Exporter struct {
	collector     *Collector
	journalID     string
	self          cluster.Member
	log           *slog.Logger
	sent, dropped prometheus.Counter

	queue             chan authored
	stopping, stopped chan struct{}
	abandon           context.CancelFunc
	failing           bool
}

// authored is a span, and the service whose transaction made it.
type authored struct {
	service string
	span    *tracev1.Span
}

// NewExporter sends nothing until Start.
func NewExporter(collector *Collector, journalID string, self cluster.Member, registry *metrics.Registry, log *slog.Logger) *Exporter {
	count := registry.Counter(metrics.Spans)
	return &Exporter{
		collector: collector, journalID: journalID, self: self, log: log, sent: count.WithLabelValues("sent"), dropped: count.WithLabelValues("dropped"),
		queue: make(chan authored, maxQueued), stopping: make(chan struct{}), stopped: make(chan struct{}),
	}
}

// Observe queues the spans of a transaction, and never waits.
func (e *Exporter) Observe(outcome journal.Outcome) {
	for written := range record.Jobs.WrittenBy(outcome) {
		for _, span := range spans(e.journalID, written.Before, written.After) {
			e.add(authored{outcome.Author, span})
		}
	}
}

func (e *Exporter) add(span authored) {
	select {
	case e.queue <- span:
	default:
		e.dropped.Inc()
	}
}

// Start sends in the background.
func (e *Exporter) Start() {
	var ctx context.Context
	ctx, e.abandon = context.WithCancel(context.Background())
	go func() {
		defer close(e.stopped)
		for batch := e.gather(); len(batch) > 0 && ctx.Err() == nil; batch = e.gather() {
			e.send(ctx, batch)
		}
	}()
}

// Stop sends what is left, if the collector is quick to take it.
func (e *Exporter) Stop() {
	defer e.abandon()
	defer time.AfterFunc(stopPatience, e.abandon).Stop()
	close(e.stopping)
	<-e.stopped
}

// gather returns nothing only once the exporter stops and its queue is empty.
func (e *Exporter) gather() (batch []authored) {
	for due := (<-chan time.Time)(nil); len(batch) < maxBatch; {
		select {
		case span := <-e.queue:
			if batch = append(batch, span); due == nil {
				due = time.After(gatherTime)
			}
		case <-due:
			return batch
		case <-e.stopping:
			if len(e.queue) == 0 {
				return batch
			}
		}
	}
	return batch
}

func (e *Exporter) send(ctx context.Context, batch []authored) {
	body, err := proto.Marshal(e.request(batch))
	for pause, again := firstPause, err == nil; again; pause *= 2 {
		if again, err = e.collector.post(ctx, body); err != nil && !e.failing {
			e.log.Warn("cannot send traces; check --otlp-endpoint and its collector. Jobs are not held up", "error", err)
		} else if err == nil && e.failing {
			e.log.Info("sending traces again")
		}
		e.failing = err != nil
		again = again && pause <= lastPause && sleep(ctx, pause)
	}
	if err != nil {
		e.dropped.Add(float64(len(batch)))
	} else {
		e.sent.Add(float64(len(batch)))
	}
}

func sleep(ctx context.Context, length time.Duration) (slept bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// request is, on the wire, the same as an ExportTraceServiceRequest.
func (e *Exporter) request(batch []authored) *tracev1.TracesData {
	request, byService := &tracev1.TracesData{}, map[string]*tracev1.ScopeSpans{}
	for _, a := range batch {
		if byService[a.service] == nil {
			byService[a.service] = &tracev1.ScopeSpans{Scope: &commonv1.InstrumentationScope{Name: "outlast"}}
			request.ResourceSpans = append(request.ResourceSpans, &tracev1.ResourceSpans{
				ScopeSpans: []*tracev1.ScopeSpans{byService[a.service]},
				Resource: &resourcev1.Resource{Attributes: []*commonv1.KeyValue{
					text("service.namespace", "outlast"), text("service.name", a.service), text("service.version", e.self.Version),
					text("service.instance.id", e.self.Replica), text("host.name", e.self.Host),
				}},
			})
		}
		byService[a.service].Spans = append(byService[a.service].Spans, a.span)
	}
	return request
}
