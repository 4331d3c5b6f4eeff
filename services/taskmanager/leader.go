package taskmanager

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/bus"
	"github.com/outlast-run/outlast/pkg/cluster"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/rpc"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

const (
	// A pass offers twice as many jobs as the last one placed, within these bounds. One freed slot
	// then costs a few questions, and an empty fleet fills in a few passes.
	minPass, maxPass = 4, 512
	// disagreementPause is how long jobs stay parked after placement offered room that is not there.
	disagreementPause = 100 * time.Millisecond
)

// candidate is a replica that would lead.
type candidate struct {
	journal   *journal.Journal
	members   *cluster.Membership
	placement clusterv1.PlacementServiceClient
	log       *slog.Logger
}

func newCandidate(j *journal.Journal, members *cluster.Membership, network *rpc.Network, log *slog.Logger) *candidate {
	return &candidate{j, members, clusterv1.NewPlacementServiceClient(network.Conn(cluster.Placement)), log}
}

func (c *candidate) stand(ctx context.Context) error {
	c.members.Lead(ctx, c.journal, cluster.TaskManager, func(ctx context.Context, fence cluster.Fence) {
		c.log.Debug("leading")
		l := &leader{candidate: c, fence: fence, passSize: minPass, rejected: make(chan *storev1.Job, maxPass)}
		l.books = newBooks(func(node string) []string { return record.Nodes.Get(c.journal, node).GetGroups() })
		l.lead(ctx)
	})
	return nil
}

// leader is one term.
type leader struct {
	*candidate
	fence    cluster.Fence
	books    *books
	passSize int
	// rejected brings back the decisions that were not applied.
	rejected chan *storev1.Job
	// retry, if set, yields at retryAt, when parked jobs may find room with no change in the journal.
	retry         <-chan time.Time
	retryAt       time.Time
	placementAway bool
}

func (l *leader) lead(ctx context.Context) {
	watcher := l.journal.Watch(record.Jobs, record.Nodes, record.Definitions)
	defer watcher.Close()
	for ctx.Err() == nil {
		changes := watcher.Take()
		l.absorb(changes)
		if next := l.books.queue.Next(l.passSize); len(next) > 0 {
			l.pass(ctx, next, changes.Position)
			continue
		}
		select {
		case <-ctx.Done():
		case <-watcher.Ready():
		case decided := <-l.rejected:
			l.books.reject(decided)
		case <-l.retry:
			l.retry = nil
			l.books.queue.WakeAll()
		}
	}
}

func (l *leader) absorb(changes journal.Changes) {
	for len(l.rejected) > 0 {
		l.books.reject(<-l.rejected)
	}
	for change := range record.Jobs.In(changes) {
		l.books.observe(change)
	}
	for range record.Nodes.In(changes) {
		l.books.queue.WakeAll()
	}
	for change := range record.Definitions.In(changes) {
		if change.Key.Kind == outlastv1.DefinitionKind_instance_group {
			l.books.queue.Wake(change.Key.Name)
		}
	}
}

// pass admits the workflows among some jobs, and places or parks the rest.
func (l *leader) pass(ctx context.Context, next []queue.Job, position journal.Position) {
	var placing []int64
	request := &clusterv1.ReserveRequest{Position: uint64(position), Abandoned: l.books.abandoned}
	for _, j := range next {
		if len(j.Groups) == 0 {
			l.decide(ctx, l.journal.Begin(), j.ID, func(j *storev1.Job) error { return job.Start(j, nil, time.Now()) })
			continue
		}
		placing = append(placing, j.ID)
		request.Demands = append(request.Demands, &clusterv1.Demand{
			AttemptId: rand.Text()[:20], InstanceGroups: j.Groups, Impact: j.Impact, LastResort: l.books.jobs[j.ID].stored.UnclaimedBy,
		})
	}

	admitted := len(next) - len(placing)
	if len(placing) > 0 {
		reserved := l.reserve(ctx, request)
		for i, id := range placing {
			if attempt := reserved[request.Demands[i].AttemptId]; attempt != nil && l.assign(ctx, id, attempt) {
				admitted++
			} else {
				l.books.queue.Park(id)
			}
		}
	}
	l.passSize = min(max(2*admitted, minPass), maxPass)
}

func (l *leader) reserve(ctx context.Context, request *clusterv1.ReserveRequest) map[string]*storev1.Attempt {
	callCtx, cancel := context.WithTimeout(ctx, 2*bus.RequestTimeout)
	defer cancel()
	response, err := l.placement.Reserve(callCtx, request)
	l.books.abandoned = nil
	if err != nil {
		if !l.placementAway && ctx.Err() == nil {
			l.log.Warn("cannot reach placement, so jobs stay queued; still trying", "error", err)
		}
		// It may have reserved all the same. Those abandoned earlier are left to lapse.
		for _, demand := range request.Demands {
			l.books.abandoned = append(l.books.abandoned, demand.AttemptId)
		}
		l.retryIn(disagreementPause)
	}
	l.placementAway = err != nil
	if after := response.GetRetryAfter(); after != nil {
		l.retryIn(after.AsDuration())
	}
	return response.GetReserved()
}

func (l *leader) retryIn(delay time.Duration) {
	if at := time.Now().Add(delay); l.retry == nil || at.Before(l.retryAt) {
		l.retry, l.retryAt = time.After(delay), at
	}
}

// assign expects the node's record, so no job is sent to a node after it has left.
func (l *leader) assign(ctx context.Context, id int64, attempt *storev1.Attempt) bool {
	tx := l.journal.Begin()
	node := record.Nodes.Get(tx, attempt.Node)
	if !job.Takes(node) || !slices.Contains(node.Groups, attempt.Group) || !l.books.fits(attempt) {
		l.books.abandon(attempt)
		l.retryIn(disagreementPause)
		return false
	}
	l.decide(ctx, tx, id, func(j *storev1.Job) error { return job.Assign(j, attempt, time.Now()) })
	return true
}

// decide sends a change to a pending job, and does not wait for the outcome.
func (l *leader) decide(ctx context.Context, tx *journal.Tx, id int64, change func(*storev1.Job) error) {
	booked := l.books.jobs[id]
	decided := proto.CloneOf(booked.stored)
	if err := change(decided); err != nil {
		panic(err) // The queue offers only pending jobs.
	}
	l.fence.Guard(tx)
	record.Jobs.Expect(tx, id, booked.version)
	record.Jobs.Put(tx, id, decided)
	l.books.send(decided)
	go func() {
		// An error means that the term or the journal has ended.
		if applied, err := tx.Commit(ctx); !applied && err == nil {
			select {
			case l.rejected <- decided:
			case <-ctx.Done():
			}
		}
	}()
}
