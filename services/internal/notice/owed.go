// Package notice says which messages a job owes, and keeps account of them. The notifier sends them, and the reaper
// holds a job for them.
package notice

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// patience is how long after its event a message is given up.
const patience = 24 * time.Hour

// Message is one event of a job, for one target.
type Message struct {
	Job   *storev1.Job
	Event outlastv1.Notification_Event
	At    time.Time
	// Target is the notification template.
	Target record.Ref
	// Tried is nil until a try has failed.
	Tried *storev1.Delivery
}

// Owed returns the messages that are neither sent nor given up, in the order of their events. It takes nils.
//
// It needs no record of the events: each shows in the job for good, so none is missed by looking late.
func Owed(j *storev1.Job, notice *storev1.Notice) (owed []Message) {
	audience := j.GetAudience()
	if audience == nil {
		return nil
	}
	owe := func(event outlastv1.Notification_Event, at *timestamppb.Timestamp, names []string) {
		for _, name := range names {
			if tried := deliveryOf(notice, name, event); !tried.GetSettled() {
				target := definition.RefTo(outlastv1.DefinitionKind_notification_template, j.Organization, name)
				// A node's clock may be far behind.
				owed = append(owed, Message{j, event, latest(at.AsTime(), j.Created.AsTime()), target, tried})
			}
		}
	}
	if j.Approval != nil {
		// Nobody can approve until the revisions are fetched.
		asked := !slices.ContainsFunc(j.Inputs, func(input *storev1.Input) bool { return input.Fetched == nil })
		if asked {
			owe(outlastv1.Notification_approval_needed, j.Created, audience.Approvals)
		}
		if event := outcomeOf(j); job.Ended(j.Status) && (asked || event != outlastv1.Notification_approval_canceled) {
			owe(event, j.Finished, audience.Approvals)
		}
		return owed
	}
	if started := FirstStart(j); started != nil {
		owe(outlastv1.Notification_started, started, audience.Started)
	}
	if j.Status == job.Successful {
		owe(outlastv1.Notification_success, j.Finished, audience.Success)
	} else if job.Ended(j.Status) {
		owe(outlastv1.Notification_error, j.Finished, audience.Error)
	}
	return owed
}

// FirstStart is nil for a job that has never run.
func FirstStart(j *storev1.Job) *timestamppb.Timestamp {
	if len(j.EarlierAttempts) > 0 {
		return j.EarlierAttempts[0].Summary.GetStarted()
	}
	return j.Started
}

func outcomeOf(approval *storev1.Job) outlastv1.Notification_Event {
	switch {
	case approval.Approval.TimedOut:
		return outlastv1.Notification_approval_timed_out
	case approval.Approval.DecidedBy == "":
		return outlastv1.Notification_approval_canceled
	case approval.Status == job.Successful:
		return outlastv1.Notification_approval_approved
	}
	return outlastv1.Notification_approval_denied
}

func deliveryOf(notice *storev1.Notice, target string, event outlastv1.Notification_Event) *storev1.Delivery {
	for _, delivery := range notice.GetDeliveries() {
		if delivery.NotificationTemplate == target && delivery.Event == event {
			return delivery
		}
	}
	return nil
}

// ID has the job's time of launch in it, as another installation, or this one after a restore, uses the job's id again.
func (m Message) ID() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %d %q %q", m.Job.Id, m.Job.Created.AsTime().UnixNano(), m.Event, m.Target.Organization, m.Target.Name))
	return hex.EncodeToString(sum[:16])
}

// Expires is when it is given up.
func (m Message) Expires() time.Time { return m.At.Add(patience) }

// Shown is the message as the API has it, without the fields that depend on its status.
func (m Message) Shown(status outlastv1.Notification_Status) *outlastv1.Notification {
	return &outlastv1.Notification{
		Id: m.ID(), NotificationTemplate: m.Target.Name, Organization: m.Target.Organization, JobId: m.Job.Id, Template: m.Job.Template,
		Event: m.Event, Status: status, Tries: m.Tried.GetTries(), Created: timestamppb.New(m.At),
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
