package reaper

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/bus"
	"github.com/outlast-run/outlast/pkg/cluster"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/reconcile"
	"github.com/outlast-run/outlast/pkg/record"
)

// missedLimit is how many reports a ready node may miss while we listen.
const missedLimit = 4

// reconciler compares the journal with what nodes say, and with their silence.
type reconciler struct {
	journal *journal.Journal
	bus     *bus.Bus
	members *cluster.Membership
	log     *slog.Logger
}

func newReconciler(j *journal.Journal, b *bus.Bus, members *cluster.Membership, log *slog.Logger) *reconciler {
	return &reconciler{j, b, members, log}
}

// finding is a reason to look at a node: a lost connection, or one of its jobs.
type finding struct {
	silentConnection string
	job              int64
	// report, if set, lacks the job.
	report *clusterv1.NodeReport
}

func (r *reconciler) run(ctx context.Context) error {
	reports := make(chan *nats.Msg, 4096)
	subscription, err := r.bus.Conn.ChanSubscribe(cluster.NodeReports, reports)
	if err != nil {
		return fmt.Errorf("listen for nodes' reports: %w", err)
	}
	defer func() { _ = subscription.Unsubscribe() }()

	r.members.WithShare(ctx, cluster.Reaper, func(ctx context.Context, share cluster.Share) {
		w := &nodeWatch{
			journal: r.journal, share: share, queue: reconcile.NewQueue(ctx, r.log, r.repair),
			nodeOf: map[int64]string{}, jobsOn: map[string]map[int64]struct{}{}, ready: map[string]*connection{},
		}
		defer w.queue.Wait()
		watcher := r.journal.Watch(record.Jobs, record.Nodes)
		defer watcher.Close()
		for ticks := time.Tick(cluster.ReportInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-watcher.Ready():
				w.absorb(watcher.Take())
			case msg := <-reports:
				if report := (&clusterv1.NodeReport{}); proto.Unmarshal(msg.Data, report) == nil {
					w.absorb(watcher.Take())
					w.hear(report)
				}
			case <-ticks:
				w.countSilence(r.listening())
			}
		}
	})
	return nil
}

// listening reports whether a node that spoke would have been heard.
func (r *reconciler) listening() bool {
	gateways, _ := r.members.Of(cluster.Gateway)
	placements, _ := r.members.Of(cluster.Placement)
	return r.bus.Conn.IsConnected() && len(gateways) > 0 && len(placements) > 0
}

func (r *reconciler) repair(ctx context.Context, node string, findings []finding) error {
	return r.journal.React(ctx, func(tx *journal.Tx) error {
		for _, f := range findings {
			if f.silentConnection != "" {
				cluster.MarkUnreachable(tx, node, f.silentConnection)
				continue
			}
			var err error
			switch j := record.Jobs.Edit(tx, f.job); {
			case f.report != nil && provenGone(j, record.Jobs.Version(tx, f.job), f.report):
				err = job.End(j, job.Error, goneExplanation(node), time.Now())
				record.Jobs.Put(tx, j.Id, j)
			case j.GetStatus() == job.Waiting && j.Attempt.Node == node && record.Nodes.Get(tx, node).GetState() != outlastv1.NodeState_ready:
				err = job.Withdraw(j, fmt.Sprintf("node %s became unreachable before it claimed the job", node), time.Now())
				record.Jobs.Put(tx, j.Id, j)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// nodeWatch indexes the nodes in one replica's share.
type nodeWatch struct {
	journal *journal.Journal
	share   cluster.Share
	queue   *reconcile.Queue[string, finding]
	// nodeOf and jobsOn hold the active jobs that have a node.
	nodeOf map[int64]string
	jobsOn map[string]map[int64]struct{}
	ready  map[string]*connection
}

type connection struct {
	id     string
	missed int
}

func (w *nodeWatch) absorb(changes journal.Changes) {
	for change := range record.Jobs.In(changes) {
		delete(w.jobsOn[w.nodeOf[change.Key]], change.Key)
		delete(w.nodeOf, change.Key)
		if node := change.Value.GetAttempt().GetNode(); node != "" && job.Active(change.Value) && w.share.Owns(node) {
			if w.jobsOn[node] == nil {
				w.jobsOn[node] = map[int64]struct{}{}
			}
			w.nodeOf[change.Key], w.jobsOn[node][change.Key] = node, struct{}{}
		}
	}
	for change := range record.Nodes.In(changes) {
		delete(w.ready, change.Key)
		if change.Value.GetState() != outlastv1.NodeState_ready {
			for _, id := range slices.Sorted(maps.Keys(w.jobsOn[change.Key])) {
				w.queue.Add(change.Key, finding{job: id})
			}
		} else if w.share.Owns(change.Key) {
			w.ready[change.Key] = &connection{id: change.Value.ConnectionId}
		}
	}
}

func (w *nodeWatch) hear(report *clusterv1.NodeReport) {
	if c := w.ready[report.Node]; c != nil && c.id == report.ConnectionId {
		c.missed = 0
	}
	slices.Sort(report.Report.GetAttemptIds())
	for id := range w.jobsOn[report.Node] {
		if tx := w.journal.Begin(); provenGone(record.Jobs.Get(tx, id), record.Jobs.Version(tx, id), report) {
			w.queue.Add(report.Node, finding{job: id, report: report})
		}
	}
}

func (w *nodeWatch) countSilence(listening bool) {
	for node, c := range w.ready {
		if !listening {
			c.missed = 0
		} else if c.missed++; c.missed > missedLimit {
			w.queue.Add(node, finding{silentConnection: c.id})
		}
	}
}
