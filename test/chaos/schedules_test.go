package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A schedule is due whenever the Unix time is a multiple of its period. Its limit is shorter than many faults.
type schedule struct {
	name, template      string
	period, maxLateness time.Duration
	overlap             outlastv1.Schedule_Overlap
}

var schedules = []schedule{
	{"often", "instant", 2 * time.Second, 3 * time.Second, outlastv1.Schedule_allow},
	{"skipping", "slow", 3 * time.Second, 10 * time.Second, outlastv1.Schedule_skip},
	{"replacing", "slow", 4 * time.Second, 5 * time.Second, outlastv1.Schedule_replace},
	{"flowing", "chain", 7 * time.Second, 2 * time.Second, outlastv1.Schedule_allow},
}

func (sc schedule) request() string { return "request-of-" + sc.name }

func (c *clients) schedules() outlastv1.ScheduleServiceClient {
	return outlastv1.NewScheduleServiceClient(c.conn())
}

func (s *site) startSchedules() {
	var documents []string
	for _, sc := range schedules {
		documents = append(documents, fmt.Sprintf(
			`{kind: Schedule, name: %s, template: %s, rrule: "DTSTART:19700101T000000Z RRULE:FREQ=SECONDLY;INTERVAL=%.0f", max_lateness: %s, overlap: %s, extra_data: {request: %s}}`,
			sc.name, sc.template, sc.period.Seconds(), sc.maxLateness, sc.overlap, sc.request()))
	}
	s.apply(documents...)
}

// stopSchedules disables each once it has shown that it has survived the faults, and waits for their jobs.
func (s *site) stopSchedules() {
	healed := time.Now()
	for _, sc := range schedules {
		if !eventually(patience, func() bool {
			state := call(s.clients, "get schedule "+sc.name, &outlastv1.GetScheduleRequest{Name: sc.name}, s.clients.schedules, outlastv1.ScheduleServiceClient.GetSchedule)
			return slices.ContainsFunc(state.GetSchedule().GetOccurrences(), func(o *outlastv1.Occurrence) bool { return o.LastTime.AsTime().After(healed) })
		}) {
			s.problem("stuck", "schedule %s has had no occurrence since the faults ended", sc.name)
		}
		call(s.clients, "disable "+sc.name, &outlastv1.DisableScheduleRequest{Name: sc.name}, s.clients.schedules, outlastv1.ScheduleServiceClient.DisableSchedule)
	}
	for request := (&outlastv1.ListJobsRequest{PageSize: 1000}); ; {
		page := call(s.clients, "list the jobs", request, s.clients.jobs, outlastv1.JobServiceClient.ListJobs)
		for _, j := range page.GetJobs() {
			if j.LaunchType == outlastv1.LaunchType_scheduled && !job.Ended(j.Status) {
				s.awaitEnd(j.Id)
			}
		}
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return
		}
	}
}

func (s *site) awaitEnd(id int64) {
	var last *outlastv1.Job
	if !eventually(patience, func() bool {
		last = call(s.clients, fmt.Sprint("get job ", id), &outlastv1.GetJobRequest{Id: id}, s.clients.jobs, outlastv1.JobServiceClient.GetJob).GetJob()
		return job.Ended(last.GetStatus())
	}) {
		s.problem("stuck", "job %d was last seen as %v", id, last)
	}
}

// A logbook is all that the journal has ever said of one schedule, whose own record keeps only the latest.
type logbook struct {
	last *storev1.Timetable
	// entries are by their first time, each as it was last written.
	entries map[time.Time]*outlastv1.Occurrence
	// limits has each job's start_by.
	limits map[int64]time.Time
}

func (a *audit) readLogbooks() map[string]*logbook {
	books := map[string]*logbook{}
	for _, sc := range schedules {
		books[sc.name] = &logbook{entries: map[time.Time]*outlastv1.Occurrence{}, limits: map[int64]time.Time{}}
	}
	a.replayJournal(func(_ journal.Entry, write *storev1.Write) {
		switch j := (&storev1.Job{}); write.Kind {
		case record.Timetables.Kind():
			book := books[record.Timetables.KeyOf(write).Name]
			book.last = &storev1.Timetable{}
			require.NoError(a.t, proto.Unmarshal(write.Value, book.last))
			for _, entry := range book.last.Occurrences {
				book.entries[entry.Time.AsTime()] = entry
			}
		case record.Jobs.Kind():
			if require.NoError(a.t, proto.Unmarshal(write.Value, j)); j.StartBy != nil {
				books[j.Schedule].limits[j.Id] = j.StartBy.AsTime()
			}
		}
	})
	return books
}

// eachOccurrenceOnce checks that a schedule's entries cover its occurrences with no gap and no overlap, and that
// its jobs are just those that they name.
func eachOccurrenceOnce(a *audit) {
	books, outcomes := a.readLogbooks(), map[string]int{}
	for _, sc := range schedules {
		book := books[sc.name]
		if book.last == nil {
			continue
		}
		period := int64(sc.period.Seconds())
		next, named := time.Unix((book.last.Applied.Seconds/period+1)*period, 0), 0
		for _, first := range slices.SortedFunc(maps.Keys(book.entries), time.Time.Compare) {
			entry := book.entries[first]
			outcomes[entry.Outcome.String()] += int(entry.Count)
			if last := next.Add(time.Duration(entry.Count-1) * sc.period); !first.Equal(next) || !entry.LastTime.AsTime().Equal(last) {
				a.failf("schedule %s was next due at %s, and its next entry is %v", sc.name, next.Format(clock), entry)
			}
			next = entry.LastTime.AsTime().Add(sc.period)
			if entry.Outcome == outlastv1.Occurrence_refused || entry.Outcome == outlastv1.Occurrence_skipped && sc.overlap != outlastv1.Schedule_skip {
				a.failf("schedule %s had no cause for the entry %v", sc.name, entry)
			}
			if j := a.jobs[entry.JobId]; j != nil && book.limits[j.Id].Equal(first.Add(sc.maxLateness)) {
				named++
				a.checkScheduledJob(sc, entry, j)
			} else if entry.JobId != 0 {
				a.failf("schedule %s has the entry %v, whose job is %v and was to start by %v", sc.name, entry, j, book.limits[entry.JobId])
			}
		}
		if named == 0 || named != len(book.limits) {
			a.failf("schedule %s has launched %d jobs, and its entries name %d", sc.name, len(book.limits), named)
		}
		traces := a.marks.of(sc.request())
		for i := 1; i < len(traces) && sc.overlap == outlastv1.Schedule_skip; i++ {
			if traces[i].first < traces[i-1].last {
				a.failf("schedule %s ran two jobs at once: %+v and %+v", sc.name, traces[i-1], traces[i])
			}
		}
	}
	if len(outcomes) > 0 {
		a.t.Log(tally("occurrences", outcomes))
	}
}

func (a *audit) checkScheduledJob(sc schedule, entry *outlastv1.Occurrence, j *audited) {
	first := j
	if len(j.Nodes) > 0 {
		first = cmp.Or(a.jobs[j.Nodes[0].JobId], &audited{Job: &outlastv1.Job{}, attempts: []attempt{{}}})
	}
	due, t := entry.Time.AsTime(), first.trace()
	if j.Created.AsTime().Before(due) || first.Started != nil && first.Started.AsTime().After(due.Add(sc.maxLateness)) {
		a.failf("%s was due at %s, with a limit of %s, and was created at %v and started at %v", j, due.Format(clock), sc.maxLateness, j.Created, first.Started)
	}
	switch {
	case entry.Outcome == outlastv1.Occurrence_missed:
		if t.started() || j.Status == job.Successful {
			a.failf("%s is recorded as missed, and left the marks %+v", j, t)
		}
	case j.Status == job.Canceled && sc.overlap == outlastv1.Schedule_replace:
	case j.Status != job.Successful || !t.succeeded():
		a.failf("%s is recorded as launched, and left the marks %+v", j, t)
	}
}
