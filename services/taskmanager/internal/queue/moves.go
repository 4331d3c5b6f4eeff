package queue

import (
	"slices"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
)

// noStage is for the hold of a job that is through all its gates.
const noStage stage = -1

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
	q.setHold(e, nil)
}

// wakeMovers is for new room in a group. If a job had kept that room, only those behind it gain by it.
func (q *Queue) wakeMovers(group string, keeper *entry) {
	for e := range q.stalled {
		if slices.Contains(e.Record.InstanceGroups, group) && (keeper == nil || ahead(keeper, e)) {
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
	if due := q.due(e.Record); due.After(q.now) && (more.IsZero() || due.Before(more)) {
		more = due
	}
	if !more.IsZero() {
		q.setAlarm(e, more)
	}
	if len(groups) == 0 {
		return offers
	}
	demand := q.demandOf(e)
	// Its groups are not those of its class.
	demand.InstanceGroups, demand.Moving, demand.Class, e.moving = groups, true, -e.Record.Id, true
	return append(offers, Offer{e.Record.Id, demand})
}

// stay is Refuse for a move. An overdue job keeps room as a pending one does, or smaller ones could overtake it for good.
func (q *Queue) stay(e *entry, refusal *clusterv1.Refusal) {
	e.moving = false
	if refusal.GetKept() != nil {
		q.setHold(e, &hold{noStage, refusal.Kept})
	} else if refusal != nil {
		q.setHold(e, nil)
	}
}
