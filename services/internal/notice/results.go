package notice

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	firstDelay = time.Second
	// maxDelay is the longest wait of one message, and maxPause that of a whole target, unless the target asks for more.
	maxDelay = 5 * time.Minute
	maxPause = time.Minute
	// maxRetryAfter bounds what it may ask for.
	maxRetryAfter = time.Hour
	// listed is how many an outbox keeps of those that were sent, and of those that were given up.
	listed         = 20
	maxExplanation = 300
)

// Outcome is what became of a message.
type Outcome int

// The outcomes. Only Failed leaves it owed, and only Dropped took no try.
const (
	Sent Outcome = iota
	Failed
	Refused
	Dropped
)

// Result is a message's outcome, at some time.
type Result struct {
	Message     Message
	Outcome     Outcome
	Explanation string
	At          time.Time
	// RetryAfter is the wait that the target asked for.
	RetryAfter time.Duration
	// TemplateVersion is that of the notification template's record when the try began.
	TemplateVersion journal.Position
}

// Overdue is the result for a message that has had its time.
func Overdue(m Message, now time.Time) Result {
	return Result{Message: m, Outcome: Dropped, Explanation: "it was not sent within 24 hours", At: now}
}

// OutageOf returns nil unless a target is failing, and has not been changed since.
func OutageOf(from journal.Reader, target record.Ref) *storev1.Outage {
	outage := record.Outboxes.Get(from, target).GetOutage()
	if outage.GetTemplateVersion() != uint64(record.Definitions.Version(from, target)) {
		return nil
	}
	return outage
}

// NextTry is the end of a message's own wait. It has none if it is yet to be tried with its template as that is now.
func (m Message) NextTry(from journal.Reader) time.Time {
	if m.Tried == nil || m.Tried.TemplateVersion != uint64(record.Definitions.Version(from, m.Target)) {
		return time.Time{}
	}
	return m.Tried.NextTry.AsTime()
}

// Waiting shows an owed message.
func (m Message) Waiting(from journal.Reader, now time.Time) *outlastv1.Notification {
	shown, outage := m.Shown(outlastv1.Notification_waiting), OutageOf(from, m.Target)
	shown.Explanation = cmp.Or(m.Tried.GetFailure(), outage.GetFailure())
	if next := latest(m.NextTry(from), outage.GetPausedUntil().AsTime()); next.After(now) {
		shown.NextTry = timestamppb.New(next)
	}
	return shown
}

// Record writes some results to their jobs' notices and their targets' outboxes. It passes over one that comes too late.
func Record(tx *journal.Tx, results []Result) {
	outboxes := map[record.Ref]*storev1.Outbox{}
	for _, result := range results {
		m := result.Message
		// As the job is expected, no notice outlives it.
		if record.Jobs.Version(tx, m.Job.Id) == 0 {
			continue
		}
		notice := orNew(record.Notices.Edit(tx, m.Job.Id))
		if outboxes[m.Target] == nil {
			outboxes[m.Target] = orNew(record.Outboxes.Edit(tx, m.Target))
		}
		result.enter(notice, outboxes[m.Target])
		record.Notices.Put(tx, m.Job.Id, notice)
	}
	for target, outbox := range outboxes {
		if record.Definitions.Version(tx, target) != 0 {
			record.Outboxes.Put(tx, target, outbox)
		}
	}
}

func orNew[T any](existing *T) *T {
	if existing == nil {
		return new(T)
	}
	return existing
}

func (r Result) enter(notice *storev1.Notice, outbox *storev1.Outbox) {
	m := r.Message
	delivery := deliveryOf(notice, m.Target.Name, m.Event)
	if delivery.GetSettled() {
		return
	} else if delivery == nil {
		delivery = &storev1.Delivery{NotificationTemplate: m.Target.Name, Event: m.Event}
		notice.Deliveries = append(notice.Deliveries, delivery)
	}
	if m.Tried = delivery; r.Outcome != Dropped {
		delivery.Tries++
		outbox.Outage = r.outageAfter(outbox.Outage)
	}
	if r.Outcome == Failed {
		delivery.NextTry, delivery.Failure = timestamppb.New(r.retryAt(delivery.Tries, maxDelay)), clip(r.Explanation)
		delivery.TemplateVersion = uint64(r.TemplateVersion)
		outbox.TotalFailedTries++
		return
	}

	shown, explanation := m.Shown(outlastv1.Notification_given_up), r.Explanation
	if failure := cmp.Or(delivery.Failure, outbox.Outage.GetFailure()); r.Outcome == Dropped && failure != "" {
		explanation += "; the last try: " + failure
	}
	shown.NotificationTemplate, shown.Organization = "", ""
	shown.Explanation, shown.Finished = clip(explanation), timestamppb.New(r.At)
	delivery.Settled, delivery.NextTry, delivery.Failure, delivery.TemplateVersion = true, nil, "", 0
	subject := access.Subject(m.Job)
	settled := &storev1.Settled{Notification: shown, SubjectKind: subject.Kind, SubjectName: subject.Name}
	if r.Outcome == Sent {
		shown.Status, outbox.Sent = outlastv1.Notification_sent, keepLatest(outbox.Sent, settled)
		outbox.TotalSent++
	} else {
		outbox.GivenUp = keepLatest(outbox.GivenUp, settled)
		outbox.TotalGivenUp++
	}
}

// outageAfter lets a try that was already on its way when a pause began neither end that nor count as another failure.
func (r Result) outageAfter(outage *storev1.Outage) *storev1.Outage {
	if outage.GetTemplateVersion() != uint64(r.TemplateVersion) {
		outage = nil
	}
	paused := outage != nil && r.At.Before(outage.PausedUntil.AsTime())
	switch {
	case r.Outcome != Failed && paused:
		return outage
	case r.Outcome != Failed:
		return nil
	case outage == nil:
		outage = &storev1.Outage{Since: timestamppb.New(r.At), TemplateVersion: uint64(r.TemplateVersion)}
	}
	if !paused {
		outage.Failures++
	}
	outage.PausedUntil = timestamppb.New(latest(outage.PausedUntil.AsTime(), r.retryAt(outage.Failures, maxPause)))
	outage.Failure = clip(r.Explanation)
	return outage
}

func (r Result) retryAt(failures int32, longest time.Duration) time.Time {
	const enoughDoublings = 16
	return r.At.Add(max(min(firstDelay<<min(failures-1, enoughDoublings), longest), min(r.RetryAfter, maxRetryAfter)))
}

func keepLatest(kept []*storev1.Settled, one *storev1.Settled) []*storev1.Settled {
	return append(kept[max(0, len(kept)-listed+1):], one)
}

func clip(text string) string {
	if len(text) > maxExplanation {
		text = text[:maxExplanation] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
