package dependencymanager

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
)

type manager struct {
	journal  *journal.Journal
	launcher *launch.Launcher
	log      *slog.Logger
}

func newManager(j *journal.Journal, launcher *launch.Launcher, log *slog.Logger) *manager {
	return &manager{j, launcher, log}
}

// run shares the work by input, so that the jobs that need one are served in one transaction.
func (m *manager) run(ctx context.Context, share cluster.Share) {
	queue := reconcile.NewQueue(ctx, m.log, m.serve)
	defer queue.Wait()
	lookAt := func(key record.InputKey, jobs ...int64) {
		if name := key.Organization + "/" + key.Name; share.Owns(name) {
			queue.Add(key, jobs...)
		} else if share.Oversees(name) {
			for _, id := range jobs {
				share.Check(name, fmt.Sprintf("the update of %s for job %d", job.DescribeInput(key), id), func() bool {
					return m.journal.WouldWrite(m.resolving(ctx, key, []int64{id}))
				})
			}
		}
	}
	waiting := waitingList{byInput: map[record.InputKey]map[int64]struct{}{}, byJob: map[int64][]record.InputKey{}}
	m.journal.Watch(record.Jobs).Each(ctx, func(changes journal.Changes) {
		for change := range record.Jobs.In(changes) {
			for _, key := range waiting.set(change.Key, change.Value) {
				lookAt(key, change.Key)
			}
			if key, ok := job.Updates(change.Value); ok && job.Ended(change.Value.Status) {
				lookAt(key, slices.Collect(maps.Keys(waiting.byInput[key]))...)
			}
			if key, ok := listedBy(change.Value); ok {
				lookAt(key, change.Key)
			}
		}
	})
}

func (m *manager) serve(ctx context.Context, key record.InputKey, jobs []int64) error {
	return m.journal.React(ctx, m.resolving(ctx, key, jobs))
}

func (m *manager) resolving(ctx context.Context, key record.InputKey, jobs []int64) func(*journal.Tx) error {
	return func(tx *journal.Tx) error {
		r := newResolver(tx, m.launcher, key)
		for _, id := range jobs {
			if err := r.resolve(ctx, id); err != nil {
				return err
			}
		}
		return nil
	}
}

// waitingList indexes the jobs that lack an input.
type waitingList struct {
	byInput map[record.InputKey]map[int64]struct{}
	byJob   map[int64][]record.InputKey
}

// set takes a job's new record, or nil, and returns the inputs that it waits for.
func (w waitingList) set(id int64, j *storev1.Job) []record.InputKey {
	for _, key := range w.byJob[id] {
		if delete(w.byInput[key], id); len(w.byInput[key]) == 0 {
			delete(w.byInput, key)
		}
	}
	delete(w.byJob, id)
	for _, input := range job.Awaited(j) {
		key := job.KeyOf(j, input)
		if w.byInput[key] == nil {
			w.byInput[key] = map[int64]struct{}{}
		}
		w.byInput[key][id] = struct{}{}
		w.byJob[id] = append(w.byJob[id], key)
	}
	return w.byJob[id]
}
