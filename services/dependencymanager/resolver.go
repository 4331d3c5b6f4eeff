package dependencymanager

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/definition"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/launch"
	"github.com/outlast-run/outlast/pkg/record"
)

// resolver is one transaction about one project.
type resolver struct {
	tx          *journal.Tx
	launcher    *launch.Launcher
	definitions *definition.Store
	project     record.Ref
	now         time.Time
}

// newResolver first takes the result of the project's update, if that has ended.
func newResolver(tx *journal.Tx, launcher *launch.Launcher, definitions *definition.Store, project record.Ref) *resolver {
	checkout := record.Checkouts.Edit(tx, project)
	if update := record.Jobs.Get(tx, checkout.GetActiveUpdate()); job.Ended(update.GetStatus()) {
		checkout.ActiveUpdate = 0
		checkout.LastUpdate, checkout.Updated = update.Fetched.GetUpdateId(), update.Finished
		checkout.Revision, checkout.Archive = update.Fetched.GetRevision(), update.Fetched.GetArchive()
		record.Checkouts.Put(tx, project, checkout)
	}
	return &resolver{tx, launcher, definitions, project, time.Now()}
}

// resolve moves one job a step closer to having the project's content.
func (r *resolver) resolve(ctx context.Context, id int64) error {
	j := record.Jobs.Edit(r.tx, id)
	i := slices.IndexFunc(j.GetProjects(), func(use *storev1.ProjectUse) bool { return use.Name == r.project.Name && use.Archive == "" })
	if i < 0 || j.Status != job.Pending {
		return nil
	}
	var changed bool
	var err error
	if use := j.Projects[i]; use.UpdateId == 0 {
		changed, err = r.findContent(ctx, j, use)
	} else {
		changed, err = r.takeResult(j, use)
	}
	if launch.Refused(err) {
		changed, err = true, job.End(j, job.Error, status.Convert(err).Message(), r.now)
	}
	if changed && err == nil {
		record.Jobs.Put(r.tx, id, j)
	}
	return err
}

// findContent pins a job to what is already there, or makes it wait for an update.
func (r *resolver) findContent(ctx context.Context, j *storev1.Job, use *storev1.ProjectUse) (changed bool, err error) {
	if err := r.launcher.Pin(ctx, r.tx, j, use); err != nil || use.Archive != "" {
		return true, err
	}
	loaded, _, err := r.definitions.Load(ctx, r.tx, r.project)
	if err != nil {
		return false, err
	}
	project, checkout := loaded.GetProject(), record.Checkouts.Edit(r.tx, r.project)
	matches := launch.Matches(checkout, project)
	if checkout.GetActiveUpdate() == 0 {
		update, err := r.launcher.Create(ctx, r.tx, launch.Request{Of: r.project, For: j}, r.now)
		if err != nil {
			return false, err
		}
		if !matches {
			checkout = &storev1.Checkout{ScmUrl: project.GetScmUrl(), ScmBranch: project.GetScmBranch()}
		}
		checkout.ActiveUpdate = update.Id
		record.Checkouts.Put(r.tx, r.project, checkout)
	} else if !matches {
		// That update fetches what the project named before. Its end brings the job back here.
		return false, nil
	}
	use.UpdateId = checkout.ActiveUpdate
	r.widen(use.UpdateId, j.InstanceGroups)
	job.Note(j, job.EventWaitingForUpdate, fmt.Sprintf("waiting for job %d, which updates project %s", use.UpdateId, use.Name), r.now)
	return true, nil
}

// widen lets a queued update run wherever one more of its dependants may, so that this one does not
// wait for a node in another's group.
func (r *resolver) widen(id int64, groups []string) {
	update := record.Jobs.Edit(r.tx, id)
	known := len(update.GetInstanceGroups())
	for _, group := range groups {
		if (update.GetStatus() == job.Pending || update.GetStatus() == job.Waiting) && !slices.Contains(update.InstanceGroups, group) {
			update.InstanceGroups = append(update.InstanceGroups, group)
		}
	}
	if len(update.GetInstanceGroups()) > known {
		record.Jobs.Put(r.tx, id, update)
	}
}

// takeResult passes the end of an update on to a job that waits for it.
func (r *resolver) takeResult(j *storev1.Job, use *storev1.ProjectUse) (changed bool, err error) {
	update := record.Jobs.Get(r.tx, use.UpdateId)
	what := fmt.Sprintf("job %d, the update of project %s,", use.UpdateId, use.Name)
	switch update.GetStatus() {
	case job.Successful:
		use.Archive, use.Revision = update.Fetched.GetArchive(), update.Fetched.GetRevision()
		job.Note(j, job.EventUpdated, fmt.Sprintf("project %s is at revision %s", use.Name, use.Revision), r.now)
		return true, nil
	case job.Canceled:
		return true, job.End(j, job.Canceled, what+" was canceled", r.now)
	case job.Failed, job.Error:
		return true, job.End(j, job.Failed, what+" failed: "+update.Explanation, r.now)
	default:
		return false, nil
	}
}
