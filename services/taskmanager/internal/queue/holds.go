package queue

import (
	"slices"

	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// A hold keeps an overdue job from being overtaken. It covers one place at each gate that the job needs,
// up to the stage that stopped it, and some room if it has come so far.
type hold struct {
	upTo stage
	kept *clusterv1.KeptRoom
}

// covers takes nil.
func (h *hold) covers(p passage) bool { return h != nil && p.needs && p.kind <= h.upTo }

func (h *hold) room() *clusterv1.KeptRoom {
	if h == nil {
		return nil
	}
	return h.kept
}

// holdIfOverdue is for a job that has just been stopped.
func (q *Queue) holdIfOverdue(e *entry, h *hold) {
	if due := q.due(e.Record); q.now.Before(due) {
		if q.setAlarm(e, due); h.upTo != room || !q.keepsRoom(e) {
			h = nil
		}
	}
	q.setHold(e, h)
}

// keepsRoom reports whether a job that finds no room may be overtaken no more. An organization that is
// owed capacity would not get it if its jobs, being larger, always had to become overdue first.
func (q *Queue) keepsRoom(e *entry) bool {
	return !q.now.Before(q.due(e.Record)) || e.cohort.class.account.owed > 0
}

// setHold takes nil for none. Whoever the old one held back is looked at again. As that is never a job
// ahead, holds cannot keep each other changing.
func (q *Queue) setHold(e *entry, h *hold) {
	old := e.hold
	if old == h || old != nil && h != nil && old.upTo == h.upTo && proto.Equal(old.kept, h.kept) {
		return
	}
	for _, p := range e.cohort.passages {
		if old.covers(p) {
			p.holders = slices.DeleteFunc(p.holders, func(holder *entry) bool { return holder == e })
			for c := range p.stopped {
				if ahead(e, c.head) {
					q.rouse(c)
				}
			}
		}
		if h.covers(p) {
			p.holders = append(p.holders, e)
		}
	}
	q.keepers.remove(old.room().GetGroups(), e)
	q.wakeBehind(e, old.room())
	q.keepers.add(h.room().GetGroups(), e)
	if e.hold = h; h == nil {
		delete(q.holders, e)
	} else {
		q.holders[e] = struct{}{}
	}
}

// wakeBehind is for room that a job keeps no more. It takes nil.
func (q *Queue) wakeBehind(e *entry, freed *clusterv1.KeptRoom) {
	for _, group := range freed.GetGroups() {
		for c := range q.classesIn[group] {
			if c.refused == nil || ahead(e, c.refused) {
				q.unpark(c)
			}
		}
		q.wakeMovers(group, e)
	}
}

// heldAgainst returns the jobs whose holds on a gate bind another.
func (p passage) heldAgainst(e *entry) (holders []*entry) {
	for _, holder := range p.holders {
		// The run whose turn a holder waits for may itself need this one, for a workflow nested in it.
		spared := holder.hold.upTo == turnGate && e.Record.WorkflowId != 0
		if p.takes && !spared && ahead(holder, e) {
			holders = append(holders, holder)
		}
	}
	return holders
}

// keepersAhead returns the jobs that keep room from another, oldest first. Placement itself keeps room
// for those that are on offer.
func (q *Queue) keepersAhead(e *entry) (keepers []*entry) {
	for _, group := range e.cohort.class.groups {
		for keeper := range q.keepers[group] {
			if keeper.phase != offered && !keeper.moving && ahead(keeper, e) {
				keepers = append(keepers, keeper)
			}
		}
	}
	slices.SortFunc(keepers, byAge)
	return slices.Compact(keepers)
}

// reconsiderHolds is for a change in the order, after which a hold may no longer bind those that it did.
func (q *Queue) reconsiderHolds() {
	for holder := range q.holders {
		for _, p := range holder.cohort.passages {
			if holder.hold.covers(p) {
				q.rouseAt(p.gate)
			}
		}
		q.Release(holder.hold.room().GetGroups()...)
	}
}
