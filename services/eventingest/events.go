package eventingest

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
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
	if request.PageSize < 0 {
		return nil, status.Errorf(codes.InvalidArgument, "page_size is negative; give 1 to %d", maxPageSize)
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	found, err := s.locate(ctx, s.journal.Begin(), request.Id, request.Attempt)
	page := eventPage{after: after, wanted: int(min(cmp.Or(request.PageSize, defaultPageSize), maxPageSize)), response: &outlastv1.ListEventsResponse{}}
	for i := 0; err == nil && i < len(found.attempts) && page.response.NextPageToken == ""; i++ {
		err = page.fill(ctx, s.stream, found.attempts[i])
	}
	return page.response, err
}

// eventPage gathers the events that follow a counter.
type eventPage struct {
	after        int64
	wanted, size int
	response     *outlastv1.ListEventsResponse
	// events and lines count those of the attempts before.
	events, lines int64
}

func (p *eventPage) fill(ctx context.Context, stream *chunks.Stream, attempt attemptSource) error {
	// A mark may lie inside an event, so start at one before the last event seen.
	reading := newCursor(stream, attempt.id, attempt.output, func(before *storev1.Extent) bool { return p.events+before.GetEvents() < p.after })
	var event assembly
	for {
		frames, err := reading.next(ctx, attempt.output)
		if len(frames) == 0 {
			p.events, p.lines = p.events+reading.at.Events, p.lines+reading.at.Lines
			return err
		}
		for _, frame := range frames {
			counter, line := p.events+reading.at.Events+1, p.lines+reading.at.Lines
			progress.Advance(reading.at, frame)
			if counter <= p.after || frame.Ending != nil {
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

// assembly joins the frames of one event.
type assembly struct {
	first        *storev1.Frame
	startLine    int64
	stdout, data []byte
}

func (a *assembly) add(frame *storev1.Frame, line int64) {
	if a.first == nil {
		a.first, a.startLine = frame, line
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
	var about struct{ Host, Play, Task, Role string }
	if len(a.data) > maxEventPart {
		a.data = []byte(`{"omitted": "this event's data exceeds 24 MiB"}`)
	} else if len(a.data) > 0 {
		// A field of another type is left empty.
		_ = json.Unmarshal(a.data, &about)
	}
	return &outlastv1.Event{
		Counter:    counter,
		Event:      cmp.Or(a.first.Event, "verbose"),
		Created:    timestamppb.New(time.Unix(0, a.first.UnixNanos)),
		Uuid:       a.first.Uuid,
		ParentUuid: a.first.ParentUuid,
		EventData:  strings.ToValidUTF8(string(a.data), "\uFFFD"),
		Stdout:     strings.ToValidUTF8(string(a.stdout), "\uFFFD"),
		StartLine:  a.startLine,
		EndLine:    endLine,
		Failed:     a.first.Failed,
		Changed:    a.first.Changed,
		HostName:   about.Host,
		Play:       about.Play,
		Task:       about.Task,
		Role:       about.Role,
	}
}
