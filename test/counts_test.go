package test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// counts sums the hours, as a test may run across the end of one.
func (o *installation) counts() (summary string) {
	o.t.Helper()
	counts, err := o.jobs.CountJobs(o.ctx, &outlastv1.CountJobsRequest{})
	require.NoError(o.t, err)
	require.Len(o.t, counts.Hours, 24)
	var day outlastv1.HourCount
	for _, hour := range counts.Hours[22:] {
		day.Successful, day.Failed, day.Canceled = day.Successful+hour.Successful, day.Failed+hour.Failed, day.Canceled+hour.Canceled
	}
	summary = fmt.Sprintf("%d running, %d successful, %d failed, %d canceled", counts.Running, day.Successful, day.Failed, day.Canceled)
	for _, waits := range counts.Waits {
		summary += fmt.Sprintf("; %d %s", waits.Jobs, waits.Wait.Reason)
		if waits.Wait.Reason == outlastv1.Wait_lock {
			summary += ": " + waits.Wait.Message
		}
	}
	return summary
}

func TestCountsFollowRolesAndOutlastARebuild(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`[{kind: Lock, name: db},
 {kind: JobTemplate, name: good, command: ["true"]},
 {kind: JobTemplate, name: bad, command: ["false"]},
 {kind: JobTemplate, name: holder, command: [sh, -c, "` + gate("never") + `"], locks: [db], allow_simultaneous: true},
 {kind: JobTemplate, name: alike, command: ["true"], locks: [db], allow_simultaneous: true},
 {kind: WorkflowTemplate, name: asks, nodes: [{id: gate, approval: {}}]}]`)
	reader := o.member(t, "default", "reader", "role: read, job_templates: [good, alike]")
	holder := o.becomes(o.launch("holder"), job.Running).Id
	o.succeeds(o.launch("good"))
	o.awaitRetired(o.succeeds(o.launch("good")).Id)
	o.becomes(o.launch("bad"), job.Failed)
	o.cancel(o.launch("alike"))
	o.launch("holder")
	o.launch("alike")
	o.launch("asks")

	want := fmt.Sprintf("2 running, 2 successful, 1 failed, 1 canceled; 2 lock: lock db is held by job %d; 1 approval", holder)
	await(t, want, func() bool { return o.counts() == want })
	const theirs = "0 running, 2 successful, 0 failed, 1 canceled; 1 lock: lock db is held by other work"
	await(t, theirs, func() bool { return reader.counts() == theirs })

	o.server.kill()
	require.NoError(t, os.RemoveAll(o.path("data", "history")))
	o.up()
	await(t, want, func() bool { return o.counts() == want })
}

func TestCountsTellThatPlacementIsAway(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.apply(`{kind: JobTemplate, name: homeless, command: ["true"]}`)
	o.awaitEvent(o.launch("homeless"), "waiting-for-worker")
	o.services["placement"].stop()
	const want = "0 running, 0 successful, 0 failed, 0 canceled; 1 unavailable"
	await(t, want, func() bool { return o.counts() == want })
}
