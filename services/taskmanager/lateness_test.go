package taskmanager

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func scheduled(id int64, kind outlastv1.JobKind, status job.Status, startBy time.Time) *storev1.Job {
	return &storev1.Job{
		Id: id, Kind: kind, Status: status, Organization: definition.DefaultOrganization, AllowSimultaneous: true,
		InstanceGroups: []string{definition.DefaultGroup}, Impact: 1, Schedule: "nightly", StartBy: timestamppb.New(startBy),
	}
}

func putJobs(t *testing.T, bed *testbed.Bed, jobs ...*storev1.Job) {
	require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) error {
		for _, j := range jobs {
			record.Jobs.Put(tx, j.Id, j)
		}
		return nil
	}))
}

// The leader meets these all at once, as it does after an outage, and has room for them.
func TestWhatIsLateLeavesTheQueue(t *testing.T) {
	placement := &forgetfulPlacement{}
	bed, _ := startWithTemplate(t, placement)
	addNode(t, bed)
	nightly, past := definition.RefTo(outlastv1.DefinitionKind_schedule, "", "nightly"), time.Date(2020, 1, 6, 3, 0, 0, 0, time.UTC)
	require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) error {
		record.Timetables.Put(tx, nightly, &storev1.Timetable{Occurrences: []*outlastv1.Occurrence{{Outcome: outlastv1.Occurrence_launched, JobId: 1}}})
		return nil
	}))
	putJobs(t, bed, scheduled(1, outlastv1.JobKind_job, job.Pending, past), scheduled(2, outlastv1.JobKind_workflow_job, job.Pending, past),
		scheduled(3, outlastv1.JobKind_project_update, job.Pending, past), scheduled(4, outlastv1.JobKind_workflow_job, job.Running, past))

	require.Eventually(t, func() bool { return record.Timetables.Get(bed.Journal, nightly).Totals["missed"] == 4 }, time.Minute, time.Millisecond)
	for id := range int64(3) {
		j := record.Jobs.Get(bed.Journal, id+1)
		assert.Equal(t, job.Failed, j.Status)
		assert.Nil(t, j.Started)
		assert.Equal(t, `it never started: the max_lateness of schedule "nightly" ran out at 2020-01-06 03:00:00 UTC, while it was queued`, j.Explanation)
	}
	assert.Zero(t, placement.offers.Load())
	assert.Contains(t, record.Jobs.Get(bed.Journal, 4).CanceledBy, "no job of the workflow had started")
	assert.Equal(t, outlastv1.Occurrence_missed, record.Timetables.Get(bed.Journal, nightly).Occurrences[0].Outcome)
}

// No leader runs here, so only the claim stands in the way.
func TestAClaimIsHeldAgainstTheLimit(t *testing.T) {
	bed := testbed.Start(t)
	limit := time.Date(2020, 1, 6, 3, 0, 0, 0, time.UTC)
	late := limit.Add(time.Millisecond)
	claim := func(id int64, now time.Time) (started bool, j *storev1.Job) {
		require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) (err error) {
			j = record.Jobs.Edit(tx, id)
			j.Status, j.Attempt = job.Waiting, &storev1.Attempt{}
			started, err = (&claimServer{journal: bed.Journal}).startInTime(tx, j, &storev1.Claim{}, now)
			record.Jobs.Put(tx, id, j)
			return err
		}))
		return started, j
	}
	putJobs(t, bed, scheduled(1, outlastv1.JobKind_job, job.Pending, limit), scheduled(2, outlastv1.JobKind_job, job.Pending, limit),
		scheduled(10, outlastv1.JobKind_workflow_job, job.Running, limit), &storev1.Job{Id: 11, RootId: 10}, &storev1.Job{Id: 12, RootId: 10},
		scheduled(20, outlastv1.JobKind_workflow_job, job.Running, limit), &storev1.Job{Id: 21, RootId: 20}, &storev1.Job{Id: 22, RootId: 20})

	for _, c := range []struct {
		story string
		id    int64
		now   time.Time
		want  job.Status
	}{
		{"too late", 1, late, job.Failed},
		{"just in time", 2, limit, job.Running},
		{"its retry", 2, late, job.Running},
		{"a workflow's first job, too late", 11, late, job.Canceled},
		{"another, by a clock that is behind", 12, limit, job.Canceled},
		{"a workflow's first job, in time", 21, limit, job.Running},
		{"its second", 22, late, job.Running},
	} {
		started, j := claim(c.id, c.now)
		assert.Equal(t, c.want, j.Status, c.story)
		assert.Equal(t, c.want == job.Running, started, c.story)
	}
	assert.NotEmpty(t, record.Jobs.Get(bed.Journal, 10).CanceledBy)
	assert.Empty(t, record.Jobs.Get(bed.Journal, 20).CanceledBy)
}
