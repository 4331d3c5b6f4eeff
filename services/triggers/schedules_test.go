package triggers

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	launched, missed  = outlastv1.Occurrence_launched, outlastv1.Occurrence_missed
	skipped, refused  = outlastv1.Occurrence_skipped, outlastv1.Occurrence_refused
	patch, eachSecond = `template: "patch" template_kind: job_template `, `rrule: "DTSTART:20200101T000000Z RRULE:FREQ=SECONDLY" `
)

func (s site) schedule(name, fields string) record.Ref {
	return s.define(fmt.Sprintf("name: %q schedule {%s}", name, fields))
}

func (r replica) schedules() outlastv1.ScheduleServiceClient {
	return outlastv1.NewScheduleServiceClient(r.conn)
}

func (s site) disable(name string) *outlastv1.ScheduleState {
	response, err := s.other.schedules().DisableSchedule(s.ctx, &outlastv1.DisableScheduleRequest{Name: name, Reason: "the mirror is down"})
	require.NoError(s.t, err)
	require.NoError(s.t, s.journal.Sync(s.ctx))
	return response.Schedule
}

func (s site) jobsOf(schedule string) []*storev1.Job {
	return s.jobs(func(j *storev1.Job) bool { return j.Schedule == schedule })
}

func TestSchedules(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.define(`name: "patch" job_template {command: "true" ask_variables_on_launch: true}`)
	s.run(map[string]func(*testing.T, site){
		"each occurrence launches once, though both replicas try": testOnce,
		"overlap":                          testOverlap,
		"an outage":                        testOutage,
		"a refusal is recorded":            testRefusal,
		"disabling":                        testDisabling,
		"updates":                          testUpdates,
		"callers see only what they may":   testAccess,
		"nothing is written between times": testIdle,
	})
}

func testOnce(t *testing.T, s site) {
	ref := s.schedule("racing", patch+eachSecond+`overlap: allow max_lateness: 600 extra_data: '{"note": "{{ 6 * 7 }}"}'`)
	// Each takes turns as if the schedule were its own, which happens while replicas disagree about who is there.
	var racers errgroup.Group
	for _, r := range []replica{s.replica, s.other} {
		racers.Go(func() error {
			for s.ctx.Err() == nil && !hasHad(3, launched)(editTimetable(r.journal.Begin(), ref)) {
				if err := r.journal.React(s.ctx, func(tx *journal.Tx) error { return r.scheduler.takeTurn(s.ctx, tx, ref, time.Now()) }); err != nil {
					return err
				}
				<-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
			}
			return s.ctx.Err()
		})
	}
	require.NoError(t, racers.Wait())
	state, jobs := s.disable("racing"), s.jobsOf("racing")

	occurrences := slices.DeleteFunc(state.Occurrences, func(o *outlastv1.Occurrence) bool { return o.JobId == 0 })
	require.Len(t, jobs, len(occurrences))
	for i, o := range occurrences {
		j := record.Jobs.Get(s.journal, o.JobId)
		assert.Equal(t, o.Time.AsTime().Add(10*time.Minute), j.StartBy.AsTime())
		assert.False(t, j.Created.AsTime().Before(o.Time.AsTime()))
		assert.Equal(t, job.Pending, o.JobStatus)
		assert.True(t, i == 0 || o.Time.Seconds < occurrences[i-1].Time.Seconds)
	}
	assert.Equal(t, outlastv1.LaunchType_scheduled, jobs[0].LaunchType)
	assert.Equal(t, "schedule racing", jobs[0].LaunchedBy)
	assert.Equal(t, `{"note":{"__ansible_unsafe":"{{ 6 * 7 }}"}}`, s.variablesOf(jobs[0].Id))
}

func testOverlap(t *testing.T, s site) {
	skipping, replacing := s.schedule("skipping", patch+eachSecond), s.schedule("replacing", patch+eachSecond+"overlap: replace")
	table := s.await(skipping, hasHad(1, skipped))
	require.Len(t, s.jobsOf("skipping"), 1)
	first := table.JobIds[0]
	assert.Contains(t, fmt.Sprint(table.Occurrences), fmt.Sprintf("job %d had not ended", first))
	require.NoError(t, s.journal.Update(s.ctx, func(tx *journal.Tx) error {
		j := record.Jobs.Edit(tx, first)
		job.Cancel(j, "operator", time.Now())
		record.Jobs.Put(tx, first, j)
		return nil
	}))
	s.await(skipping, hasHad(2, launched))

	s.await(replacing, hasHad(2, launched))
	s.disable("replacing")
	jobs := s.jobsOf("replacing")
	slices.SortFunc(jobs, func(a, b *storev1.Job) int { return a.Created.AsTime().Compare(b.Created.AsTime()) })
	assert.Equal(t, "schedule replacing", jobs[0].CanceledBy)
	assert.Contains(t, fmt.Sprint(jobs[0].Timeline), fmt.Sprintf("replaced by job %d", jobs[1].Id))
	assert.Equal(t, job.Pending, jobs[len(jobs)-1].Status)
}

func testOutage(t *testing.T, s site) {
	// Both were applied three days ago, and were last due two hours ago.
	last := time.Now().Add(-2 * time.Hour).UTC()
	nightly := patch + fmt.Sprintf(`cron: "%d %d * * *" `, last.Minute(), last.Hour())
	strict := s.defineAt(last.Add(-60*time.Hour), `name: "strict" schedule {`+nightly+`}`)
	lenient := s.defineAt(last.Add(-60*time.Hour), `name: "lenient" schedule {`+nightly+`max_lateness: 400000}`)

	table := s.await(strict, hasHad(3, missed))
	assert.Len(t, table.Occurrences, 1)
	assert.Empty(t, s.jobsOf("strict"))
	assert.Equal(t, map[string]int64{"missed": 2, "launched": 1}, s.await(lenient, hasHad(1, launched)).Totals)

	families, err := s.registry.Gather()
	require.NoError(t, err)
	assert.Regexp(t, `value:"missed"}\s+label:{name:"schedule"\s+value:"strict"}[^0-9]+counter:{value:3}`, fmt.Sprint(families))
}

func testRefusal(t *testing.T, s site) {
	table := s.await(s.schedule("refused", patch+eachSecond+`limit: "web"`), hasHad(1, refused))
	assert.Contains(t, fmt.Sprint(table.Occurrences), "cannot be given a limit")
	assert.Empty(t, s.jobsOf("refused"))

	table = s.await(s.schedule("unreadable", patch+`cron: "@daily" timezone: "Mars/Olympus"`), hasHad(1, refused))
	assert.Contains(t, table.Occurrences[0].Explanation, "there is no time zone")
	assert.NotNil(t, table.Due, "it is looked at again")
}

func testDisabling(t *testing.T, s site) {
	ref, clock := s.schedule("disabled", patch+eachSecond+"overlap: allow"), s.schedule("clock", patch+eachSecond)
	s.await(ref, hasHad(1, launched))
	assert.Equal(t, "operator", s.disable("disabled").Disablement.By)
	before := len(s.jobsOf("disabled"))
	s.schedule("disabled", patch+eachSecond+"overlap: allow max_lateness: 60")
	changed := time.Now()
	s.await(clock, func(table *storev1.Timetable) bool { return table.Through.AsTime().After(changed) })
	assert.Len(t, s.jobsOf("disabled"), before, "an apply does not enable it")

	response, err := s.schedules().EnableSchedule(s.ctx, &outlastv1.EnableScheduleRequest{Name: "disabled"})
	require.NoError(t, err)
	assert.Equal(t, "disabled by operator: the mirror is down", response.Schedule.Occurrences[0].Explanation)
	s.await(ref, hasHad(int64(before)+1, launched))

	s.schedule("off", patch+eachSecond+"enabled: false")
	_, err = s.schedules().EnableSchedule(s.ctx, &outlastv1.EnableScheduleRequest{Name: "off"})
	assert.ErrorContains(t, err, "`enabled: false` in its manifest")
}

func testUpdates(t *testing.T, s site) {
	s.define(`name: "site" project {scm_url: "https://git.example/site.git" allow_override: true}`)
	s.define(`name: "cloud" inventory {sources {name: "east" source_project: "site" source_path: "east.yml"}}`)
	fetch, list := s.schedule("fetch", eachSecond+`update_project: "site" scm_branch: "stable"`), s.schedule("list", eachSecond+`update_inventory: "cloud"`)
	for ref, want := range map[record.Ref]string{fetch: "project_update site stable", list: "inventory_update cloud east"} {
		j := record.Jobs.Get(s.journal, s.await(ref, hasHad(1, launched)).JobIds[0])
		assert.Equal(t, want, fmt.Sprint(j.Kind, " ", j.Template, " ", j.Part))
		assert.NotNil(t, j.StartBy)
	}
}

func testAccess(t *testing.T, s site) {
	ref := s.schedule("shown", patch+`cron: "@yearly"`)
	s.schedule("hidden", patch+`cron: "@yearly"`)
	reader := access.With(rpc.WithCaller(s.ctx, "reader"), access.Given(access.Read, ref))
	listed, err := s.schedules().ListSchedules(reader, &outlastv1.ListSchedulesRequest{})
	require.NoError(t, err)
	require.Len(t, listed.Schedules, 1)
	assert.Equal(t, "shown", listed.Schedules[0].Name)
	_, err = s.schedules().GetSchedule(reader, &outlastv1.GetScheduleRequest{Name: "hidden"})
	assert.Equal(t, codes.NotFound, status.Code(err))
	_, err = s.schedules().DisableSchedule(reader, &outlastv1.DisableScheduleRequest{Name: "shown"})
	assert.Equal(t, codes.PermissionDenied, status.Code(err))

	_, err = s.schedules().DisableSchedule(access.With(rpc.WithCaller(s.ctx, "runner"), access.Given(access.Execute, ref)), &outlastv1.DisableScheduleRequest{Name: "shown"})
	assert.NoError(t, err)
	_, err = s.schedules().EnableSchedule(reader, &outlastv1.EnableScheduleRequest{Name: "shown"})
	assert.Equal(t, codes.PermissionDenied, status.Code(err))
}

func testIdle(t *testing.T, s site) {
	ref := s.schedule("idle", patch+`rrule: "DTSTART:23000101T000000Z RRULE:FREQ=DAILY"`)
	s.await(ref, func(table *storev1.Timetable) bool { return table.Due != nil })
	version := record.Timetables.Version(s.journal, ref)
	s.await(s.schedule("ticking", patch+eachSecond), hasHad(2, skipped))
	assert.Equal(t, version, record.Timetables.Version(s.journal, ref))
}
