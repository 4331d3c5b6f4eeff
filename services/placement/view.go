package placement

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/fleet"
	"github.com/outlast-run/outlast/services/internal/match"
)

// view keeps the fleet and the agents' sessions in step with the journal.
type view struct {
	journal     *journal.Journal
	definitions *definition.Store
	log         *slog.Logger

	mu       sync.Mutex
	watcher  *journal.Watcher
	position journal.Position
	// unfinished holds changes that were taken and could not be applied.
	unfinished *journal.Changes
	fleet      *fleet.Fleet
	nodes      map[string]*storev1.Node
	// placed holds the active jobs that have a node, and onNode the same by node.
	placed   map[int64]*storev1.Job
	onNode   map[string]map[int64]*storev1.Job
	sessions map[string]*session
	// pods has the sessions of pods, by attempt. One that connects again may have two for a while.
	pods map[string][]*session
}

func newView(j *journal.Journal, definitions *definition.Store, log *slog.Logger) *view {
	return &view{
		journal: j, definitions: definitions, log: log,
		watcher:  j.Watch(record.Jobs, record.Nodes, record.Definitions),
		fleet:    fleet.New(),
		nodes:    map[string]*storev1.Node{},
		placed:   map[int64]*storev1.Job{},
		onNode:   map[string]map[int64]*storev1.Job{},
		sessions: map[string]*session{},
		pods:     map[string][]*session{},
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
			err := v.current(ctx, func() {})
			if err == nil || !bus.Pause(ctx) {
				break
			}
			v.log.Warn("cannot follow the journal; trying again", "error", err)
		}
	}
}

// current runs use under the lock, with all that this process has read of the journal applied.
func (v *view) current(ctx context.Context, use func()) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.unfinished != nil {
		if err := v.apply(ctx, *v.unfinished); err != nil {
			return err
		}
	}
	err := v.apply(ctx, v.watcher.Take())
	if err == nil {
		use()
	}
	return err
}

// reaching is current, once the process has read up to a position.
func (v *view) reaching(ctx context.Context, position journal.Position, use func()) error {
	if err := v.journal.WaitFor(ctx, position); err != nil {
		return err
	}
	return v.current(ctx, use)
}

// apply can fail only in its first step, which is safe to repeat.
func (v *view) apply(ctx context.Context, changes journal.Changes) error {
	v.unfinished = &changes
	for change := range record.Definitions.In(changes) {
		if err := v.applyDefinition(ctx, change.Key, change.Value); err != nil {
			return err
		}
	}
	// A node is forgotten together with its jobs, which must be released first.
	for change := range record.Jobs.In(changes) {
		v.applyJob(change.Key, change.Value)
	}
	for change := range record.Nodes.In(changes) {
		v.fleet.SetNode(change.Key, change.Value)
		if v.nodes[change.Key] = change.Value; change.Value == nil {
			delete(v.nodes, change.Key)
			delete(v.onNode, change.Key)
		}
		v.sessions[change.Key].wake()
	}
	v.unfinished, v.position = nil, changes.Position
	return nil
}

func (v *view) applyDefinition(ctx context.Context, ref record.Ref, stored *storev1.Definition) error {
	if ref.Kind != outlastv1.DefinitionKind_instance_group && ref.Kind != outlastv1.DefinitionKind_installation {
		return nil
	}
	switch defined, err := v.definitions.Decode(ctx, stored.GetBody()); {
	case err != nil:
		return err
	case ref.Kind == outlastv1.DefinitionKind_installation:
		v.fleet.SetInstallation(defined.GetInstallation())
	default:
		v.fleet.SetGroup(ref.Name, defined.GetInstanceGroup())
		for _, s := range v.sessions {
			s.wake() // Its node may have another namespace now.
		}
	}
	return nil
}

func (v *view) applyJob(id int64, j *storev1.Job) {
	before, now := v.placed[id].GetAttempt(), j.GetAttempt()
	if !job.Active(j) {
		now = nil
	}
	// An attempt gives some charges back before it ends.
	v.fleet.Release(before)
	v.fleet.Place(now)
	if before != nil && before.Id != now.GetId() {
		delete(v.placed, id)
		delete(v.onNode[before.Node], id)
		v.tell(before, nil)
	}
	if now == nil {
		return
	}
	if now.Id != before.GetId() {
		v.fleet.AddContent(now.Node, match.ContentOf(j))
	}
	if v.onNode[now.Node] == nil {
		v.onNode[now.Node] = map[int64]*storev1.Job{}
	}
	v.placed[id], v.onNode[now.Node][id] = j, j
	v.tell(now, assignmentOf(j))
}

func (v *view) tell(attempt *storev1.Attempt, assignment *clusterv1.Assignment) {
	v.sessions[attempt.Node].tell(attempt.Id, assignment)
	for _, s := range v.pods[attempt.Id] {
		s.tell(attempt.Id, assignment)
	}
}

// jobsOn returns, in order, the ids of a node's jobs.
func (v *view) jobsOn(ctx context.Context, node string) (ids []int64, err error) {
	err = v.current(ctx, func() { ids = slices.Sorted(maps.Keys(v.onNode[node])) })
	return ids, err
}

func assignmentOf(j *storev1.Job) *clusterv1.Assignment {
	assignment := &clusterv1.Assignment{
		AttemptId: j.Attempt.Id,
		JobId:     j.Id,
		Impact:    j.Impact,
		Oversize:  j.Attempt.Oversize,
		Claimed:   j.Attempt.Claim != nil,
		Cancel:    job.Stopping(j),
	}
	if j.Attempt.Pod != nil {
		assignment.Pod, assignment.PodUid = j.Attempt.Pod, j.Attempt.Claim.GetDataId()
	}
	return assignment
}
