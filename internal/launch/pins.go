package launch

import (
	"cmp"
	"context"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

// Root returns the id of the outermost workflow job that a workflow job is or runs in.
func Root(workflow *storev1.Job) int64 { return cmp.Or(workflow.RootId, workflow.Id) }

// pins returns those that bear on an input, or nil. A job outside a workflow has none, unless it goes
// on from another's failure with the latest revision.
func (d draft) pins(key record.InputKey) *storev1.Pins {
	switch {
	case key.Kind != project:
		return nil
	case d.job.RootId != 0:
		return record.Pins.Get(d.tx, d.job.RootId)
	case d.spec.GetResume().GetLatest():
		return &storev1.Pins{FetchedAfter: d.job.Created}
	default:
		return nil
	}
}

func pinOf(pins *storev1.Pins, key record.InputKey) *storev1.Input {
	for _, pinned := range pins.GetProjects() {
		if pinned.Name == key.Name && pinned.Part == key.Part {
			return pinned
		}
	}
	return nil
}

// readsTheRightRevision reports whether a source's latest update, which may be active, read what the job's workflow
// has of the source's project or, if it has none, nothing older than the project's latest at the time.
func (d draft) readsTheRightRevision(from record.InputKey, checkout *storev1.Checkout, active *storev1.Job) bool {
	switch pinned := pinOf(d.pins(from), from); {
	case pinned == nil:
		return !checkout.GetBehind()
	case active != nil:
		return ProjectArchive(active, from.Name) == pinned.Fetched.GetArchive()
	default:
		return checkout.GetMadeFrom() == pinned.Fetched.GetArchive()
	}
}

// pinSource gives a source's update the revision that a workflow has of its project, if any. It reports whether
// the project has moved on since.
func (d draft) pinSource(ctx context.Context, root int64) (behind bool, err error) {
	input := d.job.Inputs[0]
	key := job.KeyOf(d.job, input)
	pinned := pinOf(record.Pins.Get(d.tx, root), key)
	if pinned == nil {
		return false, nil
	}
	input.UpdateId, input.Fetched = pinned.UpdateId, pinned.Fetched
	wanted, err := d.needOf(ctx, key)
	latest, _ := Latest(d.tx, key)
	return cmp.Or(wanted.uploaded, latest.GetFetched()).GetArchive() != pinned.Fetched.GetArchive(), err
}

// Give fills in one of a job's inputs. Within a workflow, the first revision of a project that any job
// is given is the one that all get.
func Give(tx *journal.Tx, j *storev1.Job, input *storev1.Input, fetched *storev1.Fetched) {
	input.Fetched = fetched
	if j.RootId == 0 || input.Kind != project {
		return
	}
	if pinned := pinOf(record.Pins.Get(tx, j.RootId), job.KeyOf(j, input)); pinned != nil {
		input.UpdateId, input.Fetched = pinned.UpdateId, pinned.Fetched
		return
	}
	pins := cmp.Or(record.Pins.Edit(tx, j.RootId), &storev1.Pins{})
	pins.Projects = append(pins.Projects, input)
	record.Pins.Put(tx, j.RootId, pins)
}

// KeepRevision is for a project update that has succeeded as a workflow's node. It makes what that
// fetched the run's revision, unless the run has one, and returns the run's.
func KeepRevision(tx *journal.Tx, update *storev1.Job) string {
	input := &storev1.Input{Kind: project, Name: update.Template, Part: update.Part, UpdateId: update.Id}
	Give(tx, update, input, update.Fetched)
	return input.Fetched.GetRevision()
}
