package dependencymanager

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// resolver is one transaction about one input.
type resolver struct {
	tx       *journal.Tx
	launcher *launch.Launcher
	key      record.InputKey
	now      time.Time
}

// newResolver first records the result of the input's latest update, if that has ended, so that it can retire.
func newResolver(tx *journal.Tx, launcher *launch.Launcher, key record.InputKey) *resolver {
	if latest, _ := launch.Latest(tx, key); latest.GetEnded() != nil && record.Checkouts.Get(tx, key).Ended == nil {
		record.Checkouts.Put(tx, key, latest)
	}
	return &resolver{tx, launcher, key, time.Now()}
}

// resolve moves one job a step closer to having the input.
func (r *resolver) resolve(ctx context.Context, id int64) error {
	j := record.Jobs.Edit(r.tx, id)
	if listed, ok := listedBy(j); ok && listed == r.key {
		r.keepListing(j)
		return nil
	}
	awaited := job.Awaited(j)
	i := slices.IndexFunc(awaited, func(input *storev1.Input) bool { return job.KeyOf(j, input) == r.key })
	if i < 0 {
		return nil
	}
	var err error
	if awaited[i].UpdateId == 0 {
		err = r.find(ctx, j, awaited[i])
	} else {
		err = r.takeResult(ctx, j, awaited[i])
	}
	if launch.Refused(err) {
		err = job.End(j, job.Error, status.Convert(err).Message(), r.now)
	}
	if err == nil && !proto.Equal(j, record.Jobs.Get(r.tx, id)) {
		record.Jobs.Put(r.tx, id, j)
	}
	return err
}

// find pins a job to what is already there, or makes it wait for an update.
func (r *resolver) find(ctx context.Context, j *storev1.Job, input *storev1.Input) error {
	if err := r.launcher.Supply(ctx, r.tx, j); err != nil || input.Fetched != nil {
		return err
	}
	update, err := r.launcher.ActiveUpdate(ctx, r.tx, j, r.key)
	if err == nil && update == nil {
		update, err = r.launcher.Update(ctx, r.tx, r.key, launch.Origin{Now: r.now, For: j}, launch.Retry{})
	}
	if err != nil {
		return err
	}
	input.UpdateId = update.Id
	r.hasten(update.Id, j)
	job.Note(j, job.EventWaitingForUpdate, fmt.Sprintf("waiting for job %d, which updates %s", update.Id, job.DescribeInput(r.key)), r.now)
	return nil
}

// hasten gives a queued update, and those that it waits for, the priority and groups of one more
// dependant. That one then waits neither behind less urgent jobs nor for a node in another's group.
func (r *resolver) hasten(id int64, dependant *storev1.Job) {
	update := record.Jobs.Edit(r.tx, id)
	if update.GetStatus() != job.Pending && update.GetStatus() != job.Waiting {
		return
	}
	update.Priority = max(update.Priority, dependant.Priority)
	update.StartBy = nil // A schedule's limit on it must not fail a job that needs it.
	for _, group := range dependant.InstanceGroups {
		if update.BorrowsGroups && !slices.Contains(update.InstanceGroups, group) {
			update.InstanceGroups = append(update.InstanceGroups, group)
		}
	}
	if proto.Equal(update, record.Jobs.Get(r.tx, id)) {
		return
	}
	record.Jobs.Put(r.tx, id, update)
	for _, input := range job.Awaited(update) {
		r.hasten(input.UpdateId, update)
	}
}

// takeResult passes the end of an update on to a job that waits for it.
func (r *resolver) takeResult(ctx context.Context, j *storev1.Job, input *storev1.Input) error {
	update, what := record.Jobs.Get(r.tx, input.UpdateId), job.DescribeInput(r.key)
	named := fmt.Sprintf("job %d, the update of %s,", input.UpdateId, what)
	switch update.GetStatus() {
	case job.Successful:
		launch.Give(r.tx, j, input, update.Fetched)
		state := "up to date"
		if revision := input.Fetched.GetRevision(); revision != "" {
			state = "at revision " + revision
		}
		job.Note(j, job.EventUpdated, what+" is "+state, r.now)
		return r.launcher.Supply(ctx, r.tx, j)
	case job.Canceled:
		return job.End(j, job.Canceled, named+" was canceled", r.now)
	case job.Failed, job.Error:
		return job.End(j, job.Failed, named+" failed: "+update.Explanation, r.now)
	default:
		return nil
	}
}

// listedBy names the inventory whose hosts a job, which may be nil, has listed beside its own work.
func listedBy(j *storev1.Job) (key record.InputKey, ok bool) {
	if _, isUpdate := job.Updates(j); isUpdate || j.GetFetched() == nil || !job.Ended(j.Status) {
		return key, false
	}
	return job.KeyOf(j, &storev1.Input{Kind: outlastv1.DefinitionKind_inventory, Name: j.Inventory}), true
}

// keepListing dates a listing from its job's start, when the inventory was read.
func (r *resolver) keepListing(j *storev1.Job) {
	latest, active := launch.Latest(r.tx, r.key)
	if active == nil && latest.GetEnded().AsTime().Before(j.Started.AsTime()) && record.Definitions.Get(r.tx, r.key.Ref) != nil {
		record.Checkouts.Put(r.tx, r.key, &storev1.Checkout{Ended: j.Started, Fetched: j.Fetched, Fingerprint: j.Fingerprint})
	}
}
