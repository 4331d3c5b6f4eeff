package reaper

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/reaper/internal/evidence"
)

// tick is counted, not measured, so the time in which this process is frozen is no node's silence.
const tick = time.Second

// reconciler compares the journal with what nodes say, and with their silence.
type reconciler struct {
	journal     *journal.Journal
	bus         *bus.Bus
	members     *cluster.Membership
	definitions *definition.Store
	log         *slog.Logger
}

func newReconciler(j *journal.Journal, b *bus.Bus, members *cluster.Membership, definitions *definition.Store, log *slog.Logger) *reconciler {
	return &reconciler{j, b, members, definitions, log}
}

func (r *reconciler) run(ctx context.Context) error {
	reports := make(chan *nats.Msg, 4096)
	subscription, err := r.bus.Conn.ChanSubscribe(cluster.NodeReports, reports)
	if err != nil {
		return fmt.Errorf("listen for nodes' reports: %w", err)
	}
	defer func() { _ = subscription.Unsubscribe() }()
	r.members.WithShare(ctx, cluster.Reaper, func(ctx context.Context, share cluster.Share) { r.watch(ctx, share, reports) })
	return nil
}

func (r *reconciler) watch(ctx context.Context, share cluster.Share, reports <-chan *nats.Msg) {
	queue := reconcile.NewQueue(ctx, r.log, r.carryOut)
	defer queue.Wait()
	watcher := r.journal.Watch(record.Jobs, record.Nodes, record.Definitions)
	defer watcher.Close()
	// A job's record calls for no verdict by itself, and so is taken only when something else may.
	nodes := r.journal.Watch(record.Nodes)
	defer nodes.Close()

	for w, ticks := evidence.New(), time.Tick(tick); ; {
		var verdicts []evidence.Verdict
		select {
		case <-ctx.Done():
			return
		case <-nodes.Ready():
			nodes.Take()
			verdicts = r.absorb(ctx, w, share, watcher.Take())
		case msg := <-reports:
			if report := (&clusterv1.NodeReport{}); proto.Unmarshal(msg.Data, report) == nil {
				verdicts = append(r.absorb(ctx, w, share, watcher.Take()), w.Hear(report)...)
			}
		case now := <-ticks:
			if verdicts = r.absorb(ctx, w, share, watcher.Take()); w.Counting() && !r.listening(ctx) {
				w.Deaf()
			} else {
				verdicts = append(verdicts, w.Listened(tick, now)...)
			}
		}
		for _, verdict := range verdicts {
			queue.Add(verdict.Node, verdict)
		}
	}
}

func (r *reconciler) absorb(ctx context.Context, w *evidence.Watch, share cluster.Share, changes journal.Changes) (verdicts []evidence.Verdict) {
	for change := range record.Definitions.In(changes) {
		if change.Key.Kind == outlastv1.DefinitionKind_instance_group {
			// If it cannot be read, no job of the group is given up.
			group, err := r.definitions.Decode(ctx, change.Value.GetBody())
			if err != nil {
				r.log.Warn("cannot read an instance group", "group", change.Key.Name, "error", err)
			} else {
				w.SetPodShape(change.Key.Name, job.PodShape(group.GetInstanceGroup()))
			}
			w.SetLostAfter(change.Key.Name, time.Duration(group.GetInstanceGroup().GetLostAfter())*time.Second)
		}
	}
	for change := range record.Jobs.In(changes) {
		if node := change.Value.GetAttempt().GetNode(); node != "" && !share.Owns(node) {
			change.Value = nil
		}
		w.SetJob(change.Key, change.Value, change.Version)
	}
	for change := range record.Nodes.In(changes) {
		if share.Owns(change.Key) {
			verdicts = append(verdicts, w.SetNode(change.Key, change.Value, change.Version)...)
		}
	}
	return verdicts
}

// listening reports whether a node could now connect, claim and report. Connecting takes a write, and
// only a write shows that NATS takes them.
func (r *reconciler) listening(ctx context.Context) bool {
	for _, service := range []cluster.Service{cluster.Gateway, cluster.Placement, cluster.TaskManager} {
		if replicas, _ := r.members.Of(service); len(replicas) == 0 {
			return false
		}
	}
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	return r.bus.Conn.IsConnected() && r.bus.Stalled() == nil && r.journal.Sync(ctx) == nil
}

// carryOut skips a verdict whose records have changed. The watch sees the change, and judges again.
func (r *reconciler) carryOut(ctx context.Context, node string, verdicts []evidence.Verdict) error {
	return r.journal.React(ctx, func(tx *journal.Tx) (err error) {
		for _, v := range verdicts {
			if record.Nodes.Version(tx, node) != v.NodeVersion || record.Jobs.Version(tx, v.Job) != v.JobVersion {
				continue
			}
			j, now := record.Jobs.Edit(tx, v.Job), time.Now()
			switch v.Action {
			case evidence.MarkUnreachable:
				cluster.MarkUnreachable(tx, node, record.Nodes.Get(tx, node).GetConnectionId())
				continue
			case evidence.Withdraw:
				err = job.Withdraw(j, v.Reason, now)
			case evidence.End:
				err = job.EndAttempt(j, job.Error, v.Reason, now)
			case evidence.GiveUp:
				err = job.GiveUp(j, v.Reason, now)
			}
			if err != nil {
				return err
			}
			record.Jobs.Put(tx, j.Id, j)
		}
		return nil
	})
}
