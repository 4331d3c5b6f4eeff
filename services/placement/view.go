package placement

import (
	"context"
	"log/slog"
	"sync"

	"github.com/outlast-run/outlast/pkg/bus"
	"github.com/outlast-run/outlast/pkg/cluster"
	"github.com/outlast-run/outlast/pkg/definition"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/services/internal/fleet"
	"github.com/outlast-run/outlast/services/internal/ledger"
)

// view keeps the fleet, the ledger and the agents' sessions in step with the journal.
type view struct {
	journal     *journal.Journal
	definitions *definition.Store
	log         *slog.Logger

	mu       sync.Mutex
	watcher  *journal.Watcher
	position journal.Position
	// unfinished holds changes that were taken and could not all be applied.
	unfinished *journal.Changes
	fleet      *fleet.Fleet
	ledger     ledger.Ledger
	// placed holds the active jobs that have a node, and onNode the same by node.
	placed   map[int64]*storev1.Job
	onNode   map[string]map[int64]*storev1.Job
	sessions map[string]*session
}

func newView(j *journal.Journal, definitions *definition.Store, l ledger.Ledger, log *slog.Logger) *view {
	return &view{
		journal: j, definitions: definitions, log: log, ledger: l,
		watcher:  j.Watch(record.Jobs, record.Nodes, record.Definitions, record.Leaders),
		fleet:    fleet.New(),
		placed:   map[int64]*storev1.Job{},
		onNode:   map[string]map[int64]*storev1.Job{},
		sessions: map[string]*session{},
	}
}

func (v *view) follow(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-v.watcher.Ready():
		}
		for {
			err := v.current(ctx, func() error { return nil })
			if err == nil || !bus.Pause(ctx) {
				break
			}
			v.log.Warn("cannot follow the journal; trying again", "error", err)
		}
	}
}

// current runs use under the lock, with all that this process has read of the journal applied.
func (v *view) current(ctx context.Context, use func() error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.unfinished != nil {
		if err := v.apply(ctx, *v.unfinished); err != nil {
			return err
		}
	}
	if err := v.apply(ctx, v.watcher.Take()); err != nil {
		return err
	}
	return use()
}

// apply is safe to repeat.
func (v *view) apply(ctx context.Context, changes journal.Changes) error {
	v.unfinished = &changes
	for change := range record.Definitions.In(changes) {
		if change.Key.Kind == outlastv1.DefinitionKind_instance_group {
			group, err := v.definitions.Decode(ctx, change.Value.GetBody())
			if err != nil {
				return err
			}
			v.fleet.SetLimits(change.Key.Name, group.GetInstanceGroup())
		}
	}
	for change := range record.Nodes.In(changes) {
		v.fleet.SetNode(change.Key, change.Value)
	}
	for change := range record.Leaders.In(changes) {
		// What the last leader has not assigned by now is void, and the next need not wait for it to lapse.
		if change.Key == string(cluster.TaskManager) {
			if err := v.ledger.ReleaseUnconfirmed(ctx); err != nil {
				return err
			}
		}
	}
	for change := range record.Jobs.In(changes) {
		if err := v.applyJob(ctx, change.Key, change.Value); err != nil {
			return err
		}
	}
	v.unfinished, v.position = nil, changes.Position
	return nil
}

func (v *view) applyJob(ctx context.Context, id int64, j *storev1.Job) error {
	before, now := v.placed[id].GetAttempt(), j.GetAttempt()
	if !job.Active(j) {
		// It may have come and gone unseen, with its reservation still open.
		if now != nil && now.Id != before.GetId() {
			if err := v.ledger.Release(ctx, now.Id); err != nil {
				return err
			}
		}
		now = nil
	}
	if before != nil && before.Id != now.GetId() {
		if err := v.ledger.Release(ctx, before.Id); err != nil {
			return err
		}
		delete(v.placed, id)
		delete(v.onNode[before.Node], id)
		v.sessions[before.Node].tell(before.Id, nil)
	}
	if now == nil {
		return nil
	}
	if now.Id != before.GetId() {
		if err := v.ledger.Confirm(ctx, now.Id, now.Charges); err != nil {
			return err
		}
	}
	if v.onNode[now.Node] == nil {
		v.onNode[now.Node] = map[int64]*storev1.Job{}
	}
	v.placed[id], v.onNode[now.Node][id] = j, j
	v.sessions[now.Node].tell(now.Id, assignmentOf(j))
	return nil
}

func assignmentOf(j *storev1.Job) *clusterv1.Assignment {
	return &clusterv1.Assignment{
		AttemptId: j.Attempt.Id,
		JobId:     j.Id,
		Impact:    j.Impact,
		Oversize:  j.Attempt.Oversize,
		Claimed:   j.Attempt.Claim != nil,
		Cancel:    j.CanceledBy != "",
	}
}
