package job

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Event is the word for programs in a timeline's entry.
type Event string

// The events of a timeline.
const (
	EventLaunched         Event = "launched"
	EventWaitingForUpdate Event = "waiting-for-update"
	EventUpdated          Event = "updated"
	EventWaitingForWorker Event = "waiting-for-worker"
	EventSelectedWorker   Event = "selected-worker"
	EventWaitingForPod    Event = "waiting-for-pod"
	EventWithdrawn        Event = "withdrawn"
	EventStarted          Event = "started"
	EventResumed          Event = "resumed"
	EventRetrying         Event = "retrying"
	EventCancelRequested  Event = "cancel-requested"
	EventEvicted          Event = "evicted"
	EventRestored         Event = "restored"
	EventNote             Event = "note"
	EventEnded            Event = "ended"
)

const maxTimeline = 40

// Note adds to a job's timeline. A full one keeps its beginning and its end.
func Note(j *storev1.Job, event Event, message string, now time.Time) {
	if len(j.Timeline) >= maxTimeline {
		j.Timeline = slices.Delete(j.Timeline, maxTimeline/2, maxTimeline/2+1)
	}
	j.Timeline = append(j.Timeline, &outlastv1.TimelineEntry{Time: timestamppb.New(now), Event: string(event), Message: clip(message)})
}
