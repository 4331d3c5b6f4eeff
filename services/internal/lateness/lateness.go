// Package lateness keeps a scheduled job from starting after its start_by.
//
// The limit is lifted when the job starts, so it does not bind a retry. A workflow is admitted whether or not there
// is room for its jobs, so its limit is lifted only when one of those starts, or it asks for an approval.
package lateness

import (
	"fmt"
	"time"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/timetable"
)

// Binds reports whether a job has a limit that it can still miss. It takes nil.
func Binds(j *storev1.Job) bool {
	return j.GetStartBy() != nil && !job.Ended(j.Status) && j.CanceledBy == ""
}

// Missed reports whether it has, and is yet to be stopped for that.
func Missed(j *storev1.Job, now time.Time) bool { return Binds(j) && now.After(j.StartBy.AsTime()) }

// Lift is for a job that starts. If that is in time, it lifts the limit on the job, which the caller then writes,
// or on the workflow around it. Otherwise it returns the one of the two that is late.
func Lift(tx *journal.Tx, latest *journal.Journal, j *storev1.Job, now time.Time) (late *storev1.Job) {
	limited := j
	// A limit never comes back, so most jobs need not depend on their workflow's record.
	if j.RootId != 0 && record.Jobs.Get(latest, j.RootId).GetStartBy() != nil {
		limited = record.Jobs.Edit(tx, j.RootId)
	}
	if limited.GetStartBy() == nil {
		return nil
	}
	if !Binds(limited) || Missed(limited, now) {
		return limited
	}
	if limited.StartBy = nil; limited != j {
		record.Jobs.Put(tx, limited.Id, limited)
	}
	return nil
}

// Stop ends and writes a job that has missed its limit, and tells its schedule. It needs record.Timetables.
func Stop(tx *journal.Tx, j *storev1.Job, now time.Time) (err error) {
	limit, by := fmt.Sprintf("the max_lateness of schedule %q", j.Schedule), j.StartBy.AsTime().Format("2006-01-02 15:04:05 MST")
	if j.Status == job.Running {
		job.Cancel(j, fmt.Sprintf("%s, as no job of the workflow had started by %s", limit, by), now)
	} else {
		err = job.End(j, job.Failed, fmt.Sprintf("it never started: %s ran out at %s, while it was queued", limit, by), now)
	}
	record.Jobs.Put(tx, j.Id, j)
	ref := definition.RefTo(outlastv1.DefinitionKind_schedule, j.Organization, j.Schedule)
	if t := record.Timetables.Edit(tx, ref); t != nil {
		timetable.MissJob(t, j.Id)
		record.Timetables.Put(tx, ref, t)
	}
	return err
}
