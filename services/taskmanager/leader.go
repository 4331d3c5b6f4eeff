package taskmanager

import (
	"context"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

// candidate is a replica that would lead.
type candidate struct {
	journal     *journal.Journal
	members     *cluster.Membership
	blobs       *blob.Store
	definitions *definition.Store
	placement   clusterv1.PlacementServiceClient
	log         *slog.Logger
	registry    *metrics.Registry
	// hostLists lets the jobs that lock the same hosts share one list, by its content.
	hostLists *lru.Cache[string, []string]
	// questions are run by the leader between its rounds, so that they can read its books.
	questions chan func(*leader)
}

func newCandidate(j *journal.Journal, members *cluster.Membership, blobs *blob.Store, definitions *definition.Store, network *rpc.Network, registry *metrics.Registry, log *slog.Logger) (*candidate, error) {
	hostLists, err := lru.New[string, []string](64)
	return &candidate{
		journal: j, members: members, blobs: blobs, definitions: definitions, log: log, registry: registry,
		placement: clusterv1.NewPlacementServiceClient(network.Conn(cluster.Placement)),
		hostLists: hostLists, questions: make(chan func(*leader)),
	}, err
}

func (c *candidate) stand(ctx context.Context) error {
	c.members.Lead(ctx, c.journal, cluster.TaskManager, func(ctx context.Context, fence cluster.Fence) {
		c.log.Debug("leading")
		l := &leader{
			candidate: c, fence: fence, books: newBooks(), waits: newWaits(ctx, c), latecomers: newLatecomers(ctx, c), metrics: newTermMetrics(c.registry.Sibling()),
			roundSize: queue.RoundSize(0), rejected: make(chan *storev1.Job, queue.MaxRound),
		}
		var beside sync.WaitGroup
		beside.Go(func() { l.waits.run(ctx) })
		beside.Go(l.latecomers.due.Wait)
		l.lead(ctx)
		beside.Wait()
	})
	return nil
}

// leader is one term.
type leader struct {
	*candidate
	fence      cluster.Fence
	books      *books
	waits      *waits
	latecomers *latecomers
	metrics    *termMetrics
	roundSize  int
	// rejected brings back the decisions that were not applied.
	rejected chan *storev1.Job
	// retry, if set, yields at retryAt, when parked jobs may find room with no change in the journal.
	retry         <-chan time.Time
	retryAt       time.Time
	placementAway bool
}

func (l *leader) lead(ctx context.Context) {
	watcher := l.journal.Watch(record.Jobs, record.Nodes, record.Definitions, record.Pauses)
	defer watcher.Close()
	alarm := time.NewTimer(0)
	var question func(*leader)
	for ctx.Err() == nil {
		changes := watcher.Take()
		if l.absorb(ctx, changes); ctx.Err() != nil {
			return
		}
		offers := l.books.queue.Next(time.Now(), l.roundSize)
		if len(offers) > 0 {
			l.takeOffers(ctx, offers, changes.Position)
			l.waits.stir()
		}
		if question != nil {
			question(l)
			question = nil
		}
		if len(offers) > 0 {
			alarm.Reset(0)
		} else if at := l.books.queue.Alarm(); !at.IsZero() {
			alarm.Reset(time.Until(at))
		} else {
			alarm.Stop()
		}
		select {
		case <-ctx.Done():
		case <-watcher.Ready():
		case <-alarm.C:
		case question = <-l.questions:
		case decided := <-l.rejected:
			l.books.reject(decided)
		case <-l.retry:
			l.retry = nil
			l.books.queue.WakeAll()
		}
	}
}

func (l *leader) absorb(ctx context.Context, changes journal.Changes) {
	for len(l.rejected) > 0 {
		l.books.reject(<-l.rejected)
	}
	for change := range record.Jobs.In(changes) {
		l.observe(ctx, change)
		l.latecomers.see(ctx, change.Key, change.Value)
		l.waits.see(ctx, change.Key, change.Value)
		l.waits.stir()
	}
	for change := range record.Nodes.In(changes) {
		l.books.observeNode(change.Key, change.Value)
	}
	for change := range record.Pauses.In(changes) {
		l.books.queue.SetPause(change.Value)
		l.waits.stir()
	}
	for change := range record.Definitions.In(changes) {
		if queue.Heeds(change.Key.Kind) {
			defined, _ := insist(ctx, l.log, func() (*outlastv1.Definition, error) { return l.definitions.Decode(ctx, change.Value.GetBody()) })
			l.books.queue.Define(change.Key, defined)
		}
	}
}

func (l *leader) observe(ctx context.Context, change journal.Change[int64, *storev1.Job]) {
	locked := change.Value.GetLockedHosts()
	if locked == nil || job.Ended(change.Value.Status) {
		l.books.observe(change, nil)
		return
	}
	key := locked.GetDigest() + string(locked.GetInline())
	hosts, cached := l.hostLists.Get(key)
	if !cached {
		var err error
		hosts, err = insist(ctx, l.log, func() ([]string, error) {
			list := &storev1.HostList{}
			err := l.blobs.Read(ctx, locked, list)
			return list.Names, err
		})
		if err == nil {
			l.hostLists.Add(key, hosts)
		} else if change.Value.Status == job.Pending {
			l.books.observe(journal.Change[int64, *storev1.Job]{Key: change.Key}, nil)
			l.failUnlockable(ctx, change.Key)
			return
		}
	}
	l.books.observe(change, hosts)
}

// failUnlockable ends a job whose list of hosts is gone, as it could only run without their locks.
func (l *leader) failUnlockable(ctx context.Context, id int64) {
	// An error means that the term or the journal has ended, and the next leader does the same.
	_ = l.journal.React(ctx, func(tx *journal.Tx) error {
		j := record.Jobs.Edit(tx, id)
		if j.GetStatus() != job.Pending {
			return nil
		}
		err := job.End(j, job.Error, "the list of the hosts that it locks is no longer stored; relaunch it", time.Now())
		record.Jobs.Put(tx, id, j)
		return err
	})
}

// insist reads a blob for as long as NATS is away, as nothing can be decided without it.
func insist[T any](ctx context.Context, log *slog.Logger, read func() (T, error)) (T, error) {
	for {
		value, err := read()
		if err == nil || status.Code(err) == codes.NotFound || !bus.Pause(ctx) {
			return value, err
		}
		log.Warn("cannot read what the queue needs; trying again", "error", err)
	}
}
