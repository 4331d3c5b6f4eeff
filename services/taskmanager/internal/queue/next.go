package queue

import (
	"time"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/services/internal/match"
)

// Offer is a job that nothing stops but, perhaps, room. One whose pod has stalled is offered again, to move.
type Offer struct {
	ID int64
	// Demand is what to ask placement, with no attempt id yet. It is nil for a workflow.
	Demand *clusterv1.Demand
}

// MaxRound is the most that RoundSize returns.
const MaxRound = 512

// RoundSize is how many jobs to offer after a round that admitted so many. One freed slot then costs a few questions,
// and an empty fleet fills in a few rounds.
func RoundSize(admitted int) int { return min(max(2*admitted, 4), MaxRound) }

// Next returns the first jobs that may go, in order, up to a limit. Each may go whatever becomes of
// those before it. The caller sets each as active or refuses it, in that order, before anything else.
func (q *Queue) Next(now time.Time, limit int) (offers []Offer) {
	q.accrue(now.Sub(q.now))
	q.now = now
	q.ringAlarms()
	if contested := q.reorder(); contested {
		limit = 1 // Each start may change whose turn it is.
	}

	for q.pause == nil && len(offers) < limit {
		e := first(q.awake)
		if mover := q.foremostMover(); mover != nil && (e == nil || ahead(mover, e)) {
			offers = q.offerMove(offers, mover)
			continue
		}
		if e == nil {
			break
		}
		if shut := q.firstShut(e); shut != nil {
			q.stopAt(e, shut)
			continue
		}
		if q.hingesOnOffers(e) {
			break
		}
		offers = append(offers, Offer{e.Record.Id, q.demandOf(e)})
		e.phase, e.cohort.class.hopeless, e.cohort.class.woken = offered, false, false
		e.countOffer(+1)
		e.cohort.queued.Delete(e)
		q.seatHead(e.cohort)
	}
	return offers
}

func (q *Queue) stopAt(e *entry, shut *gate) {
	h := &hold{upTo: shut.kind}
	if shut.kind > room {
		h.kept = e.hold.room()
	}
	q.holdIfOverdue(e, h)
	if c := e.cohort.class; c.refused == e {
		c.refused = nil
	}
	q.seat(e.cohort, e, shut)
}

func (q *Queue) demandOf(e *entry) *clusterv1.Demand {
	if !job.NeedsNode(e.Record) {
		return nil
	}
	demand := match.DemandOf(e.Record)
	demand.Class, demand.Overdue = e.cohort.class.id, q.keepsRoom(e)
	for _, keeper := range q.keepersAhead(e) {
		demand.Kept = append(demand.Kept, keeper.hold.kept.Charges...)
	}
	return demand
}

// Refuse parks an offered job, with all that need the same room, until that may have come. The refusal is nil if
// placement's answer was lost or could not be used.
func (q *Queue) Refuse(id int64, refusal *clusterv1.Refusal) {
	e := q.jobs[id]
	if e.phase == active {
		q.stay(e, refusal)
		return
	}
	e.countOffer(-1)
	q.enqueue(e)
	c := e.cohort.class
	if first(c.heads) != e {
		q.standDown(e)
		q.wakeBehind(e, refusal.GetKept())
		return
	}
	if c.refused != nil && c.refused != e {
		q.standDown(c.refused)
	}
	switch c.hopeless = refusal.GetHopeless(); {
	case c.hopeless:
		q.setHold(e, nil)
	case refusal != nil:
		q.holdIfOverdue(e, &hold{room, refusal.Kept})
	}
	c.refused, c.parked = e, !c.woken
	q.review(c)
}
