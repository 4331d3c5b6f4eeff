package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A decision is one client's wish for an approval, and the answer that it got.
type decision struct {
	outcome outlastv1.JobStatus
	delay   time.Duration
	// sent is the place among the marks just before it was first sent.
	sent     int
	accepted bool
}

func (d *decision) comment() string { return fmt.Sprint("let it be ", d.outcome) }

// drawDecisions returns one, or two opposite ones that are sent at the same moment.
func drawDecisions(random *rand.Rand, timesOut bool) []*decision {
	latest := time.Second
	if timesOut {
		if latest = 4 * time.Second; random.IntN(5) == 0 {
			return nil
		}
	}
	delay := between(random, 0, latest)
	approve, deny := &decision{outcome: job.Successful, delay: delay}, &decision{outcome: job.Failed, delay: delay}
	return [][]*decision{{approve}, {approve}, {deny}, {approve, deny}, {deny, approve}}[random.IntN(5)]
}

// accepted returns the decision that was answered with success, or nil.
func (l *launch) accepted() *decision {
	if i := slices.IndexFunc(l.decisions, func(d *decision) bool { return d.accepted }); i >= 0 {
		return l.decisions[i]
	}
	return nil
}

// attendApproval decides once the approval shows its revision and the branch has moved on from that. When
// it has ended, each client sends its decision again.
func (s *site) attendApproval(l *launch) {
	var deciding sync.WaitGroup
	begin := sync.OnceFunc(func() {
		s.project.commit()
		for _, d := range l.decisions {
			deciding.Go(func() {
				time.Sleep(d.delay)
				d.sent = s.marks.now()
				d.accepted = s.decide(l, d)
			})
		}
	})
	ended := s.clients.watch("the approval of "+l.String(), l.approval, func(j *outlastv1.Job) {
		if l.shown == "" && len(j.Revisions) > 0 && j.Revisions[0].Revision != "" {
			l.shown = j.Revisions[0].Revision
			begin()
		}
	})
	if !ended {
		return
	}
	begin()
	deciding.Wait()
	for _, d := range l.decisions {
		if s.decide(l, d) != d.accepted {
			s.problem("one decision", "the approval of %s answered the repeat of %+v otherwise", l, *d)
		}
	}
}

func (s *site) decide(l *launch, d *decision) (accepted bool) {
	s.clients.persist("decide the approval of "+l.String(), func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if d.outcome == job.Successful {
			_, err = s.clients.jobs().ApproveJob(ctx, &outlastv1.ApproveJobRequest{Id: l.approval, Comment: d.comment()})
		} else {
			_, err = s.clients.jobs().DenyJob(ctx, &outlastv1.DenyJobRequest{Id: l.approval, Comment: d.comment()})
		}
		if accepted = err == nil; status.Code(err) == codes.FailedPrecondition {
			return nil
		}
		return err
	})
	return accepted
}

// oneDecision leaves it to workflowsFollowEdges to see that the right nodes followed.
func oneDecision(a *audit) {
	for _, l := range a.launches {
		j := a.jobs[l.approval]
		if j == nil {
			if l.approved != nil && !a.canceled(l) {
				a.failf("%s never asked for its approval", l)
			}
			continue
		}
		timedOut := j.Approval.GetTimedOut()
		for _, d := range l.decisions {
			if holds := j.Status == d.outcome && !timedOut && j.Approval.GetComment() == d.comment(); holds != d.accepted {
				a.failf("%s has %v, and a client has %+v", j, j.Approval, *d)
			}
		}
		late := l.timesOut && !j.Finished.AsTime().Before(j.Approval.GetExpires().AsTime())
		won := l.accepted()
		switch {
		case won == nil && j.Status == job.Canceled && a.canceled(l):
		case won == nil && (j.Status != job.Failed || !timedOut || !late):
			a.failf("%s took no decision, and ended at %v with %v", j, j.Finished.AsTime(), j.Approval)
		case won == nil:
		case late:
			a.failf("%s took a decision at %v, and has %v", j, j.Finished.AsTime(), j.Approval)
		case won.outcome == job.Successful && l.shown == "":
			a.failf("%s was approved, and showed no revision", j)
		default:
			following := slices.Concat(slices.Concat(l.approved, l.denied)...)
			for _, t := range a.marks.of(l.request) {
				if slices.Contains(following, t.step) && t.first <= won.sent {
					a.failf("%s was decided only after job %d had started", j, t.id)
				}
			}
		}
	}
}
