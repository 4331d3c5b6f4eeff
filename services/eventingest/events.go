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
	found, err := s.locate(ctx, s.journal.Begin(), request.Id)
	response := &outlastv1.ListEventsResponse{}
	if err != nil || found.attempt == "" {
		return response, err
	}

	// A mark may lie inside an event, so start at one before the last event seen.
	reading := newCursor(s.stream, found.attempt, found.output, func(before *storev1.Extent) bool { return before.GetEvents() < after })
	wanted, size := int(min(cmp.Or(request.PageSize, defaultPageSize), maxPageSize)), 0
	var event assembly
	for {
		frames, err := reading.next(ctx, found.output)
		if len(frames) == 0 {
			return response, err
		}
		for _, frame := range frames {
			counter, line := reading.at.Events+1, reading.at.Lines
			progress.Advance(reading.at, frame)
			if counter <= after || frame.Ending != nil {
				continue
			}
			if event.first == nil && (len(response.Events) == wanted || size >= maxPageBytes) {
				response.NextPageToken = strconv.FormatInt(counter-1, 10)
				return response, nil
			}
			event.add(frame, line)
			if !frame.Continued {
				size += len(event.stdout) + len(event.data)
				response.Events = append(response.Events, event.finish(counter, reading.at.Lines))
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
