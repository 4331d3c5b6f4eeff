package taskmanager

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

// disagreementPause is how long jobs stay parked after placement offered room that is not there.
const disagreementPause = 100 * time.Millisecond

// takeOffers is one round. It admits the workflows among some offers, and places or refuses the rest.
func (l *leader) takeOffers(ctx context.Context, offers []queue.Offer, position journal.Position) {
	offers = l.dropLate(offers, time.Now())
	request := &clusterv1.ReserveRequest{Position: uint64(position), Abandoned: l.books.abandoned}
	for _, offer := range offers {
		if offer.Demand != nil {
			offer.Demand.AttemptId = rand.Text()[:20]
			request.Demands = append(request.Demands, offer.Demand)
		}
	}
	var response *clusterv1.ReserveResponse
	if len(request.Demands) > 0 {
		response = l.reserve(ctx, request)
	}

	admitted := len(offers)
	for _, offer := range offers {
		if offer.Demand == nil {
			l.decide(ctx, l.journal.Begin(), offer.ID, func(j *storev1.Job) error { return job.Start(j, nil, time.Now()) })
		} else if attempt := response.GetReserved()[offer.Demand.AttemptId]; attempt == nil || !l.assign(ctx, offer.ID, attempt, response.Version) {
			l.books.queue.Refuse(offer.ID, response.GetRefused()[offer.Demand.AttemptId])
			admitted--
		}
	}
	l.roundSize = queue.RoundSize(admitted)
}

func (l *leader) reserve(ctx context.Context, request *clusterv1.ReserveRequest) *clusterv1.ReserveResponse {
	callCtx, cancel := context.WithTimeout(ctx, 2*bus.RequestTimeout)
	defer cancel()
	response, err := l.placement.Reserve(callCtx, request)
	l.books.abandoned = nil
	if err != nil {
		if !l.placementAway && ctx.Err() == nil {
			l.log.Warn("placement cannot reserve room, so jobs stay queued; still trying", "error", err)
		}
		// It may have reserved all the same. Those abandoned earlier are left to lapse.
		for _, demand := range request.Demands {
			l.books.abandoned = append(l.books.abandoned, demand.AttemptId)
		}
		l.retryIn(disagreementPause)
		l.waits.noteOutage()
	}
	l.placementAway = err != nil
	if after := response.GetRetryAfter(); after != nil {
		l.retryIn(after.AsDuration())
	}
	return response
}

func (l *leader) retryIn(delay time.Duration) {
	if at := time.Now().Add(delay); l.retry == nil || at.Before(l.retryAt) {
		l.retry, l.retryAt = time.After(delay), at
	}
}

// assign expects the node's record, so no job is sent to a node after it has left or was drained.
func (l *leader) assign(ctx context.Context, id int64, attempt *storev1.Attempt, placementVersion string) bool {
	tx := l.journal.Begin()
	node := record.Nodes.Get(tx, attempt.Node)
	if !job.Takes(node) || !slices.Contains(node.Groups, attempt.Group) || !l.books.fits(attempt) {
		l.books.abandon(attempt)
		l.retryIn(disagreementPause)
		return false
	}
	l.decide(ctx, tx, id, func(j *storev1.Job) error {
		defer record.Credit(tx, j, &outlastv1.Handler{Service: string(cluster.Placement), Version: placementVersion})
		if job.Stalled(j) {
			return job.Move(j, attempt, time.Now())
		}
		noteMissedWait(j, l.books.queue.LastWait(id))
		return job.Assign(j, attempt, time.Now())
	})
	return true
}

// decide sends a change to an offered job, and does not wait for the outcome. It is void if the queue
// has been paused by the time it lands.
func (l *leader) decide(ctx context.Context, tx *journal.Tx, id int64, change func(*storev1.Job) error) {
	booked := l.books.jobs[id]
	decided := proto.CloneOf(booked.stored)
	if err := change(decided); err != nil {
		panic(err) // The queue offers only pending and stalled jobs.
	}
	l.fence.Guard(tx)
	record.Pauses.Expect(tx, record.WholeQueue, 0)
	record.Jobs.Expect(tx, id, booked.version)
	record.Jobs.Put(tx, id, decided)
	l.books.send(decided)
	go func() {
		// An error means that the term or the journal has ended.
		if applied, err := tx.Commit(ctx); applied && booked.stored.Status == job.Pending {
			l.metrics.left(decided)
		} else if !applied && err == nil {
			select {
			case l.rejected <- decided:
			case <-ctx.Done():
			}
		}
	}()
}
