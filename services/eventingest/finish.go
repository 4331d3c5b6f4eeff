package eventingest

import (
	"context"
	"fmt"
	"time"

	"github.com/outlast-run/outlast/internal/blob"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

// finish ends an attempt as its node says that it ended.
func (p *processor) finish(ctx context.Context, tx *journal.Tx, j *storev1.Job, ending *storev1.Ending, now time.Time) error {
	final, explanation, node := ending.Status, ending.Explanation, j.Attempt.Node
	switch {
	case final != job.Canceled:
	case j.CanceledBy != "":
		explanation = "canceled by " + j.CanceledBy
	case j.Attempt.Eviction != "":
		final, explanation = job.Error, j.Attempt.Eviction
	case j.Attempt.Pod != nil:
		final, explanation = job.Error, "Kubernetes stopped its pod, as when a pod is deleted, evicted or past its activeDeadlineSeconds, or its node shuts down"
	}
	_, isUpdate := job.Updates(j)
	fetched := ending.Fetched
	switch {
	case !job.Ended(final):
		final, explanation = job.Error, fmt.Sprintf("node %s reported the end as %q, which is no final status; run an agent of this release there", node, final)
	case isUpdate && final == job.Successful && fetched == nil:
		final, explanation = job.Error, fmt.Sprintf("node %s reported success, but no result; run an agent of this release there", node)
	case blob.KeepAll(tx, ending.Artifacts.GetDigest(), ending.HostResults.GetDigest(), fetched.GetArchive(), fetched.GetHosts().GetDigest()) != nil:
		final, explanation = job.Error, fmt.Sprintf("the result that node %s uploaded is no longer stored; launch the job again", node)
	default:
		j.Artifacts, j.HostResults = ending.Artifacts, ending.HostResults
		if final == job.Successful || !isUpdate {
			j.Fetched = fetched
		}
	}
	j.ExitCode = ending.ExitCode
	for _, note := range ending.Notes {
		job.Note(j, job.EventNote, note, now)
	}
	if err := p.saveFacts(ctx, tx, j, ending.Facts, now); err != nil {
		return err
	}
	if err := job.EndAttempt(j, final, explanation, now); err != nil {
		return err
	}
	// After an outage, that is long before now. A clock that was stepped can put it out of bounds.
	if at := ending.Finished.AsTime(); job.Ended(j.Status) && at.After(j.Started.AsTime()) && at.Before(now) {
		j.Finished = ending.Finished
	}
	record.Jobs.Put(tx, j.Id, j)
	return nil
}
