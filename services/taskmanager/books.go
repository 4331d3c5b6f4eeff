package taskmanager

import (
	"slices"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

// books is the leader's own count of what waits and what runs. It counts a take when the decision is
// sent and a release when it is applied, so it never shows room that is not there.
type books struct {
	queue *queue.Queue
	jobs  map[int64]*booking
	loads map[string]int64
	// groups has each node's, in which room appears when it releases an attempt.
	groups map[string][]string
	// abandoned lists reservations that placement has yet to be told are not wanted.
	abandoned []string
}

type booking struct {
	// stored is the job's record, as written at version.
	stored           *storev1.Job
	version, created journal.Position
	hosts            []string
	// sent is what a decision in flight makes of it.
	sent *storev1.Job
}

// counted is the job as it counts. It takes nil.
func (b *booking) counted() *storev1.Job {
	switch {
	case b == nil:
		return nil
	case b.sent != nil:
		return b.sent
	default:
		return b.stored
	}
}

// attempts returns those that hold room: two, while a job is being moved. It takes nil.
func (b *booking) attempts() (held []*storev1.Attempt) {
	if b == nil {
		return nil
	}
	return slices.DeleteFunc([]*storev1.Attempt{b.stored.Attempt, b.sent.GetAttempt()}, func(a *storev1.Attempt) bool { return a == nil })
}

func newBooks() *books {
	return &books{queue: queue.New(time.Now()), jobs: map[int64]*booking{}, loads: map[string]int64{}, groups: map[string][]string{}}
}

// observeNode takes nil for a node that is gone.
func (b *books) observeNode(name string, node *storev1.Node) {
	b.queue.SeeNode(node, b.groups[name])
	if b.groups[name] = node.GetGroups(); node == nil {
		delete(b.groups, name)
	}
}

// observe takes a job's new record, and the hosts that it locks. A decision in flight expects the old
// one, so by now it has either been applied or can never be.
func (b *books) observe(change journal.Change[int64, *storev1.Job], hosts []string) {
	if change.Value == nil || job.Ended(change.Value.Status) {
		b.replace(change.Key, nil)
		return
	}
	b.replace(change.Key, &booking{stored: change.Value, version: change.Version, created: change.Created, hosts: hosts})
}

func (b *books) send(decided *storev1.Job) {
	sending := *b.jobs[decided.Id]
	sending.sent = decided
	b.replace(decided.Id, &sending)
}

// reject undoes a decision that was not applied, unless a newer record already has.
func (b *books) reject(decided *storev1.Job) {
	if current := b.jobs[decided.Id]; current != nil && current.sent == decided {
		restored := *current
		restored.sent = nil
		b.abandon(decided.Attempt)
		b.replace(decided.Id, &restored)
	}
}

func (b *books) abandon(attempt *storev1.Attempt) {
	if attempt != nil {
		b.abandoned = append(b.abandoned, attempt.Id)
	}
}

// fits checks a reservation, as placement's ledger may have lost what it knew.
func (b *books) fits(attempt *storev1.Attempt) bool {
	return !slices.ContainsFunc(attempt.Charges, func(c *storev1.Charge) bool {
		return c.Limit > 0 && b.loads[c.Counter]+c.Amount > c.Limit
	})
}

func (b *books) replace(id int64, next *booking) {
	after := next.attempts()
	for _, attempt := range after {
		b.charge(attempt, +1)
	}
	for _, before := range b.jobs[id].attempts() {
		b.charge(before, -1)
		if !slices.ContainsFunc(after, func(a *storev1.Attempt) bool { return a.Id == before.Id && len(a.Charges) == len(before.Charges) }) {
			b.queue.Release(before.Group)
			b.queue.Release(b.groups[before.Node]...)
		}
	}
	if next == nil {
		delete(b.jobs, id)
		b.queue.Remove(id)
		return
	}
	if b.jobs[id] = next; next.stored.Approval == nil {
		b.queue.Set(queue.Job{Record: next.counted(), Created: uint64(next.created), Hosts: next.hosts})
	}
}

// explain takes a decision in flight for made. The Wait is nil for a job that does not wait.
func (b *books) explain(id int64, now time.Time) queue.Explanation {
	if j := b.jobs[id].counted(); j != nil {
		return b.queue.Explain(j, now)
	}
	return queue.Explanation{}
}

func (b *books) charge(attempt *storev1.Attempt, sign int64) {
	for _, charge := range attempt.Charges {
		if b.loads[charge.Counter] += sign * charge.Amount; b.loads[charge.Counter] == 0 {
			delete(b.loads, charge.Counter)
		}
	}
}
