// Package timetable keeps a schedule's account: which occurrences are due, and what came of them. It is pure.
package timetable

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/recurrence"
)

const (
	// kept is the number of entries, and maxExplanation the size of each, that keep the record small.
	kept, maxExplanation = 20, 400
	// maxPerTurn bounds the occurrences that one call counts.
	maxPerTurn = 100_000

	defaultLateness = 3600
)

// Terms are what a schedule's definition says of time.
type Terms struct {
	Applied     time.Time
	Enabled     bool
	Rule        *recurrence.Rule
	MaxLateness time.Duration
}

// TermsOf reads a schedule that was applied at some time. If its rule cannot be read, Rule is nil.
func TermsOf(schedule *outlastv1.Schedule, applied time.Time) (Terms, error) {
	rule, err := recurrence.Parse(recurrence.Spec{RRule: schedule.Rrule, Cron: schedule.Cron, Timezone: schedule.Timezone})
	return Terms{
		Applied: applied, Enabled: schedule.Enabled == nil || *schedule.Enabled, Rule: rule,
		MaxLateness: time.Duration(cmp.Or(schedule.MaxLateness, defaultLateness)) * time.Second,
	}, err
}

// Due returns when Advance next has something to do for a definition that was applied at some time. It takes nil.
func Due(t *storev1.Timetable, applied time.Time) (at time.Time, ok bool) {
	if !follows(t, applied) {
		return time.Time{}, true
	}
	return t.Due.AsTime(), t.Due != nil
}

func follows(t *storev1.Timetable, applied time.Time) bool {
	return t.GetApplied() != nil && t.Applied.AsTime().Equal(applied)
}

// Advance moves past the occurrences up to now. It returns the last of them if that is still in time, and the
// caller must then Record what came of it. The others are missed: after an outage, one run is wanted, not a flood.
func Advance(t *storev1.Timetable, terms Terms, now time.Time) (due time.Time, ok bool) {
	adopt(t, terms.Applied)
	if t.Disabled != nil || !terms.Enabled {
		t.Due, t.Searching = nil, false
		return time.Time{}, false
	}
	passed := pass(t, terms.Rule, now)
	if last := len(passed) - 1; last >= 0 && !now.After(passed[last].Add(terms.MaxLateness)) && !behind(t, now) {
		due, ok, passed = passed[last], true, passed[:last]
	}
	recordAll(t, passed, outlastv1.Occurrence_missed, "Outlast was away, or too busy to launch it in time")
	return due, ok
}

// behind reports whether a later occurrence is known to be due as well.
func behind(t *storev1.Timetable, now time.Time) bool {
	return t.Due != nil && !t.Searching && !t.Due.AsTime().After(now)
}

// adopt starts to follow a new definition, which is not for the past.
func adopt(t *storev1.Timetable, applied time.Time) {
	if follows(t, applied) {
		return
	}
	if behind(t, applied) {
		Record(t, t.Due.AsTime(), outlastv1.Occurrence_missed, "the schedule was changed before this run, or any later one up to then, could be launched")
	}
	t.Applied = timestamppb.New(applied)
	moveTo(t, applied)
}

func moveTo(t *storev1.Timetable, at time.Time) {
	if t.Through == nil || at.After(t.Through.AsTime()) {
		t.Through = timestamppb.New(at)
	}
}

// pass returns the occurrences that it has moved past, and finds the next.
func pass(t *storev1.Timetable, rule *recurrence.Rule, now time.Time) (passed []time.Time) {
	search := rule.Search(t.Through.AsTime())
	next, found := search.Next()
	for ; found && !next.After(now) && len(passed) < maxPerTurn; next, found = search.Next() {
		passed = append(passed, next)
	}
	if len(passed) > 0 {
		moveTo(t, passed[len(passed)-1])
	}
	switch reached, gaveUp := search.GaveUp(); {
	case found:
		t.Due, t.Searching = timestamppb.New(next), false
	case gaveUp:
		t.Due, t.Searching = timestamppb.New(reached), true
		moveTo(t, slices.MinFunc([]time.Time{reached, now}, time.Time.Compare))
	default:
		t.Due, t.Searching = nil, false
	}
	return passed
}

// Postpone is for a rule that cannot be read. Another replica or release may yet read it, and then goes on from
// where the schedule had come.
func Postpone(t *storev1.Timetable, applied time.Time, why string, now time.Time) {
	adopt(t, applied)
	t.Due, t.Searching = timestamppb.New(now.Add(time.Minute)), true
	if n := len(t.Occurrences); n == 0 || t.Occurrences[n-1].Outcome != outlastv1.Occurrence_refused {
		Record(t, now, outlastv1.Occurrence_refused, why)
	}
}

// Disable stops a schedule. It reports whether that changed anything.
func Disable(t *storev1.Timetable, by, reason string, now time.Time) bool {
	if t.Disabled != nil && (reason == "" || reason == t.Disabled.Reason) {
		return false
	}
	t.Disabled = &outlastv1.Disablement{By: by, Reason: reason, Since: cmp.Or(t.Disabled.GetSince(), timestamppb.New(now))}
	t.Due, t.Searching = nil, false
	return true
}

// Enable lets a disabled schedule go on from now, and records what it has left out.
func Enable(t *storev1.Timetable, terms Terms, now time.Time) {
	adopt(t, terms.Applied)
	if terms.Enabled && terms.Rule != nil {
		why := "disabled by " + t.Disabled.By
		if t.Disabled.Reason != "" {
			why += ": " + t.Disabled.Reason
		}
		recordAll(t, pass(t, terms.Rule, now), outlastv1.Occurrence_skipped, why)
	}
	moveTo(t, now)
	t.Disabled, t.Due, t.Searching = nil, timestamppb.New(now), true
}

// Launched records an occurrence's job.
func Launched(t *storev1.Timetable, at time.Time, job int64) {
	add(t, &outlastv1.Occurrence{Outcome: outlastv1.Occurrence_launched, Time: timestamppb.New(at), LastTime: timestamppb.New(at), Count: 1, JobId: job})
	t.JobIds = append(t.JobIds, job)
}

// Record is for an occurrence that launched nothing.
func Record(t *storev1.Timetable, at time.Time, outcome outlastv1.Occurrence_Outcome, why string) {
	recordAll(t, []time.Time{at}, outcome, why)
}

func recordAll(t *storev1.Timetable, times []time.Time, outcome outlastv1.Occurrence_Outcome, why string) {
	if len(times) == 0 {
		return
	}
	if len(why) > maxExplanation {
		why = strings.ToValidUTF8(why[:maxExplanation], "") + "…"
	}
	add(t, &outlastv1.Occurrence{
		Outcome: outcome, Time: timestamppb.New(times[0]), LastTime: timestamppb.New(times[len(times)-1]), Count: int64(len(times)), Explanation: why,
	})
}

// add makes one entry of those in a row that launched nothing for the same reason.
func add(t *storev1.Timetable, entry *outlastv1.Occurrence) {
	count(t, entry.Outcome, entry.Count)
	if n := len(t.Occurrences); n > 0 && entry.JobId == 0 {
		if last := t.Occurrences[n-1]; last.JobId == 0 && last.Outcome == entry.Outcome && last.Explanation == entry.Explanation {
			last.LastTime, last.Count = entry.LastTime, last.Count+entry.Count
			return
		}
	}
	t.Occurrences = append(t.Occurrences[max(0, len(t.Occurrences)+1-kept):], entry)
}

func count(t *storev1.Timetable, outcome outlastv1.Occurrence_Outcome, n int64) {
	if t.Totals == nil {
		t.Totals = map[string]int64{}
	}
	t.Totals[outcome.String()] += n
}

// MissJob turns the occurrence that launched a job into one that was missed.
func MissJob(t *storev1.Timetable, job int64) {
	count(t, outlastv1.Occurrence_missed, 1)
	for _, entry := range t.Occurrences {
		if entry.JobId == job {
			entry.Outcome, entry.Explanation = outlastv1.Occurrence_missed, "its job could not start within max_lateness"
		}
	}
}
