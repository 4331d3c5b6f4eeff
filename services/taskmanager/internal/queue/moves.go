package queue

import (
	"slices"

	"github.com/outlast-run/outlast/pkg/job"
)

// movers are the active jobs whose pods have stalled. They are offered to their other groups, in the order of the
// queue. A container group holds few such pods, so these are searched, not indexed.
type movers struct {
	stalled set[*entry]
	// restless are those for which something has changed since their last offer.
	restless set[*entry]
}

// reviewMover is for an active job with a new record.
func (q *Queue) reviewMover(e *entry) {
	if !job.Stalled(e.Record) {
		q.forgetMover(e)
		return
	}
	q.stalled[e], q.restless[e] = struct{}{}, struct{}{}
}

func (q *Queue) forgetMover(e *entry) {
	delete(q.stalled, e)
	delete(q.restless, e)
	q.clearAlarm(e)
}

func (q *Queue) wakeMovers(group string) {
	for e := range q.stalled {
		if slices.Contains(e.Record.InstanceGroups, group) {
			q.restless[e] = struct{}{}
		}
	}
}

func (q *Queue) foremostMover() (foremost *entry) {
	for e := range q.restless {
		if foremost == nil || ahead(e, foremost) {
			foremost = e
		}
	}
	return foremost
}

// offerMove adds an offer if the job has anywhere to go.
func (q *Queue) offerMove(offers []Offer, e *entry) []Offer {
	delete(q.restless, e)
	groups, more := job.Elsewhere(e.Record, q.now)
	if !more.IsZero() {
		q.setAlarm(e, more)
	}
	if len(groups) == 0 {
		return offers
	}
	demand := q.demandOf(e)
	demand.InstanceGroups, demand.Moving, demand.Overdue, demand.Class = groups, true, false, 0
	return append(offers, Offer{e.Record.Id, demand})
}
