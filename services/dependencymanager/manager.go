package dependencymanager

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/outlast-run/outlast/pkg/cluster"
	"github.com/outlast-run/outlast/pkg/definition"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/launch"
	"github.com/outlast-run/outlast/pkg/reconcile"
	"github.com/outlast-run/outlast/pkg/record"
)

type manager struct {
	journal     *journal.Journal
	members     *cluster.Membership
	launcher    *launch.Launcher
	definitions *definition.Store
	log         *slog.Logger
}

func newManager(j *journal.Journal, members *cluster.Membership, launcher *launch.Launcher, definitions *definition.Store, log *slog.Logger) *manager {
	return &manager{j, members, launcher, definitions, log}
}

func projectRef(j *storev1.Job, name string) record.Ref {
	return definition.RefTo(outlastv1.DefinitionKind_project, j.Organization, name)
}

// run shares the work by project, so that the jobs of one project are served in one transaction.
func (m *manager) run(ctx context.Context) error {
	m.members.WithShare(ctx, cluster.DependencyManager, func(ctx context.Context, share cluster.Share) {
		queue := reconcile.NewQueue(ctx, m.log, m.serve)
		defer queue.Wait()
		lookAt := func(project record.Ref, jobs ...int64) {
			if share.Owns(project.Organization + "/" + project.Name) {
				queue.Add(project, jobs...)
			}
		}
		waiting := waitingList{byProject: map[record.Ref]map[int64]struct{}{}, byJob: map[int64][]record.Ref{}}
		m.journal.Watch(record.Jobs).Each(ctx, func(changes journal.Changes) {
			for change := range record.Jobs.In(changes) {
				for _, project := range waiting.set(change.Key, change.Value) {
					lookAt(project, change.Key)
				}
				if j := change.Value; j.GetKind() == outlastv1.JobKind_project_update && job.Ended(j.Status) {
					project := projectRef(j, j.Template)
					lookAt(project, slices.Collect(maps.Keys(waiting.byProject[project]))...)
				}
			}
		})
	})
	return nil
}

func (m *manager) serve(ctx context.Context, project record.Ref, jobs []int64) error {
	return m.journal.React(ctx, func(tx *journal.Tx) error {
		r := newResolver(tx, m.launcher, m.definitions, project)
		for _, id := range jobs {
			if err := r.resolve(ctx, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// waitingList indexes the jobs that lack the content of a project.
type waitingList struct {
	byProject map[record.Ref]map[int64]struct{}
	byJob     map[int64][]record.Ref
}

// set takes a job's new record, or nil, and returns the projects that it waits for.
func (w waitingList) set(id int64, j *storev1.Job) []record.Ref {
	for _, project := range w.byJob[id] {
		if delete(w.byProject[project], id); len(w.byProject[project]) == 0 {
			delete(w.byProject, project)
		}
	}
	delete(w.byJob, id)
	if !job.AwaitsUpdates(j) {
		return nil
	}
	for _, use := range j.Projects {
		if project := projectRef(j, use.Name); use.Archive == "" {
			if w.byProject[project] == nil {
				w.byProject[project] = map[int64]struct{}{}
			}
			w.byProject[project][id] = struct{}{}
			w.byJob[id] = append(w.byJob[id], project)
		}
	}
	return w.byJob[id]
}
