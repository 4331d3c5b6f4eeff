// Package tracing turns jobs' timelines into OpenTelemetry traces. Ids are derived from the journal's and the job's,
// so nothing is stored or passed along: each process sends the spans for what it has itself written.
package tracing

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	commonv1 "go.opentelemetry.io/proto/slim/otlp/common/v1"
	tracev1 "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const traceIDBytes, spanIDBytes = 16, 8

// TraceID gives a job's trace in hex. It is that of the outermost workflow around it.
func TraceID(journalID string, j *storev1.Job) string {
	return hex.EncodeToString(traceOf(journalID, j))
}

func traceOf(journalID string, j *storev1.Job) []byte {
	root := j.RootId
	if root == 0 {
		root = j.Id
	}
	return derive("trace", journalID, root)[:traceIDBytes]
}

func spanOf(journalID string, id int64) []byte { return derive("span", journalID, id)[:spanIDBytes] }

func derive(what, journalID string, id int64) []byte {
	sum := sha256.Sum256(fmt.Append(nil, what, "/", journalID, "/", id))
	return sum[:]
}

// spans has one for each entry that a write added to a job's timeline, and the job's own if that ended it.
func spans(journalID string, before, after *storev1.Job) (made []*tracev1.Span) {
	for i := firstAdded(before.GetTimeline(), after.Timeline); i < len(after.Timeline); i++ {
		made = append(made, entrySpan(journalID, after, i))
	}
	if job.Ended(after.Status) && !job.Ended(before.GetStatus()) {
		made = append(made, jobSpan(journalID, after))
	}
	return made
}

// firstAdded cannot go by length, as a full timeline drops an entry for each that it gains.
func firstAdded(before, after []*outlastv1.TimelineEntry) int {
	first := len(after)
	for first > 0 && (len(before) == 0 || !proto.Equal(after[first-1], before[len(before)-1])) {
		first--
	}
	return first
}

// entrySpan covers the time that led up to an entry.
func entrySpan(journalID string, j *storev1.Job, index int) *tracev1.Span {
	entry := j.Timeline[index]
	span := newSpan(journalID, j, j.Timeline[max(index-1, 0)].Time, entry.Time)
	span.Name, span.SpanId, span.ParentSpanId = entry.Event, make([]byte, spanIDBytes), spanOf(journalID, j.Id)
	_, _ = rand.Read(span.SpanId) // It never fails.
	if index > 0 {
		span.Name = "until " + entry.Event
	}
	span.Attributes = append(span.Attributes, text("outlast.message", entry.Message))
	for _, handler := range entry.Handlers {
		span.Attributes = append(span.Attributes, text("outlast.version."+handler.Service, handler.Version))
	}
	return span
}

func jobSpan(journalID string, j *storev1.Job) *tracev1.Span {
	span := newSpan(journalID, j, j.Created, j.Finished)
	span.Name, span.SpanId = j.Kind.String()+" "+j.Template, spanOf(journalID, j.Id)
	if j.WorkflowId != 0 {
		span.ParentSpanId = spanOf(journalID, j.WorkflowId)
	}
	for _, attribute := range [][2]string{
		{"status", j.Status.String()}, {"organization", j.Organization}, {"template", j.Template},
		{"node", j.Attempt.GetNode()}, {"workflow_node", j.WorkflowNode},
	} {
		if attribute[1] != "" {
			span.Attributes = append(span.Attributes, text("outlast.job."+attribute[0], attribute[1]))
		}
	}
	if j.Status == job.Failed || j.Status == job.Error {
		span.Status = &tracev1.Status{Code: tracev1.Status_STATUS_CODE_ERROR, Message: j.Explanation}
	}
	return span
}

// newSpan lets none end before it starts, though the two times may be from different clocks.
func newSpan(journalID string, j *storev1.Job, from, to *timestamppb.Timestamp) *tracev1.Span {
	start, end := uint64(from.AsTime().UnixNano()), uint64(to.AsTime().UnixNano())
	return &tracev1.Span{
		TraceId: traceOf(journalID, j), Kind: tracev1.Span_SPAN_KIND_INTERNAL, StartTimeUnixNano: start, EndTimeUnixNano: max(start, end),
		Attributes: []*commonv1.KeyValue{{Key: "outlast.job.id", Value: &commonv1.AnyValue{Value: &commonv1.AnyValue_IntValue{IntValue: j.Id}}}},
	}
}

func text(key, value string) *commonv1.KeyValue {
	return &commonv1.KeyValue{Key: key, Value: &commonv1.AnyValue{Value: &commonv1.AnyValue_StringValue{StringValue: strings.ToValidUTF8(value, "")}}}
}
