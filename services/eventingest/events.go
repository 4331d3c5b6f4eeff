package eventingest

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

const (
	defaultPageSize, maxPageSize = 200, 1000
	// A page is closed at this size, which is below what gRPC clients take by default.
	maxPageBytes = 2 << 20
	// maxEventPart bounds an event's data, and its text, in an answer.
	maxEventPart = 24 << 20
)

func (s *readServer) ListEvents(ctx context.Context, request *outlastv1.ListEventsRequest) (*outlastv1.ListEventsResponse, error) {
	after, err := strconv.ParseInt(cmp.Or(request.PageToken, "0"), 10, 64)
	if err != nil || after < 0 {
		return nil, status.Error(codes.InvalidArgument, "page_token is not valid; give the next_page_token of the page before")
	}
	size, err := rpc.PageSize(request.PageSize, defaultPageSize, maxPageSize)
	if err != nil {
		return nil, err
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	found, err := s.locate(ctx, s.journal.Begin(), request.Id, request.Attempt)
	page := eventPage{after: after, onlyFailed: request.Failed, wanted: size, response: &outlastv1.ListEventsResponse{}}
	if err == nil && request.FromLine > 0 {
		after, err = eventsBefore(ctx, s.stream, found.attempts, request.FromLine)
		page.after = max(page.after, after)
	}
	for i := 0; err == nil && i < len(found.attempts) && page.response.NextPageToken == ""; i++ {
		err = page.fill(ctx, s.stream, found.attempts[i])
	}
	page.response.LastCounter = page.lastCounter(found.attempts)
	return page.response, err
}

// eventsBefore counts the events that end before a line.
func eventsBefore(ctx context.Context, stream *chunks.Stream, attempts []attemptSource, line int64) (events int64, err error) {
	for _, attempt := range attempts {
		reading := newCursor(stream, attempt.id, func(to *storev1.Extent) bool { return to.GetLines() < line })
		for {
			frames, err := reading.next(ctx, attempt)
			if err != nil {
				return 0, err
			} else if len(frames) == 0 {
				break
			}
			for _, frame := range frames {
				whole := reading.at.Events
				if progress.Advance(reading.at, frame); reading.at.Lines >= line {
					return events + whole, nil
				}
			}
		}
		events, line = events+reading.at.Events, line-reading.at.Lines
	}
	return events, nil
}

// eventPage gathers the events that follow a counter.
type eventPage struct {
	after        int64
	onlyFailed   bool
	wanted, size int
	response     *outlastv1.ListEventsResponse
	// events and lines count those of the attempts before.
	events, lines int64
}

func (p *eventPage) fill(ctx context.Context, stream *chunks.Stream, attempt attemptSource) error {
	var (
		event   assembly
		reading *cursor
	)
	reading = newCursor(stream, attempt.id, func(to *storev1.Extent) bool {
		// The point may lie inside an event, so it must come before the last one seen.
		return p.events+to.GetEvents() < p.after || p.onlyFailed && event.first == nil && to.GetFailures() == reading.at.Failures
	})
	for {
		frames, err := reading.next(ctx, attempt)
		if len(frames) == 0 {
			p.events, p.lines = p.events+reading.at.Events, p.lines+reading.at.Lines
			return err
		}
		for _, frame := range frames {
			counter, line := p.events+reading.at.Events+1, p.lines+reading.at.Lines
			progress.Advance(reading.at, frame)
			if counter <= p.after || frame.Ending != nil || p.onlyFailed && event.first == nil && !frame.Failed {
				continue
			}
			if event.first == nil && (len(p.response.Events) == p.wanted || p.size >= maxPageBytes) {
				p.response.NextPageToken = strconv.FormatInt(counter-1, 10)
				return nil
			}
			event.add(frame, line)
			if !frame.Continued {
				p.size += len(event.stdout) + len(event.data)
				p.response.Events = append(p.response.Events, event.finish(counter, p.lines+reading.at.Lines))
				event = assembly{}
			}
		}
	}
}

// lastCounter is what the attempts' records count, or more if the page has read beyond them.
func (p *eventPage) lastCounter(attempts []attemptSource) (events int64) {
	for _, attempt := range attempts {
		events += attempt.output.GetStored().GetEvents()
	}
	if listed := p.response.Events; len(listed) > 0 {
		events = max(events, listed[len(listed)-1].Counter)
	}
	return max(events, p.events)
}

// assembly joins the frames of one event.
type assembly struct {
	first        *storev1.Frame
	startLine    int64
	stdout, data []byte
}

func (a *assembly) add(frame *storev1.Frame, line int64) {
	if a.first == nil {
		*a = assembly{first: frame, startLine: line, stdout: slices.Clip(frame.Stdout), data: slices.Clip(frame.EventData)}
		return
	}
	if len(a.stdout) <= maxEventPart {
		a.stdout = append(a.stdout, frame.Stdout...)
	}
	if len(a.data) <= maxEventPart {
		a.data = append(a.data, frame.EventData...)
	}
}

func (a *assembly) finish(counter, endLine int64) *outlastv1.Event {
	if len(a.stdout) > maxEventPart {
		a.stdout = append(a.stdout[:maxEventPart], "\n[cut at 24 MiB; the job's output has the rest]\n"...)
	}
	if len(a.data) > maxEventPart {
		a.data = []byte(`{"omitted": "this event's data exceeds 24 MiB"}`)
	}
	event := &outlastv1.Event{
		Counter:    counter,
		Event:      cmp.Or(a.first.Event, "verbose"),
		Created:    timestamppb.New(time.Unix(0, a.first.UnixNanos)),
		Uuid:       a.first.Uuid,
		ParentUuid: a.first.ParentUuid,
		EventData:  validText(a.data),
		Stdout:     validText(a.stdout),
		StartLine:  a.startLine,
		EndLine:    endLine,
		Failed:     a.first.Failed,
		Changed:    a.first.Changed,
	}
	// encoding/json would take longer over this than all the rest of an event's way. A field of another type is left empty.
	gjson.Parse(event.EventData).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "host":
			event.HostName = value.Str
		case "play":
			event.Play = value.Str
		case "task":
			event.Task = value.Str
		case "role":
			event.Role = value.Str
		}
		return true
	})
	return event
}

func validText(data []byte) string {
	if utf8.Valid(data) { // many times as fast as ToValidUTF8
		return string(data)
	}
	return strings.ToValidUTF8(string(data), "\uFFFD")
}
