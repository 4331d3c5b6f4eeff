package timetable

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// service plays the triggers service for one schedule.
type service struct {
	table    *storev1.Timetable
	terms    Terms
	launched []time.Time
}

func (s *service) apply(t *testing.T, schedule *outlastv1.Schedule, now time.Time) {
	var err error
	s.terms, err = TermsOf(schedule, now)
	require.NoError(t, err)
}

// look takes turns while any is due.
func (s *service) look(now time.Time) {
	for due, ok := Due(s.table, s.terms.Applied); ok && !due.After(now); due, ok = Due(s.table, s.terms.Applied) {
		if at, ok := Advance(s.table, s.terms, now); ok {
			s.launched = append(s.launched, at)
			Launched(s.table, at, int64(len(s.launched)))
		}
	}
}

// TestScenarios runs the stories in testdata. The service is away except at the step `look`, which prints the timetable.
func TestScenarios(t *testing.T) {
	const layout = "01-02T15:04:05"
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &service{table: &storev1.Timetable{}}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) (printed string) {
			var at string
			d.ScanArgs(t, "at", &at)
			now, err := time.Parse("2006-"+layout, "2027-"+at)
			require.NoError(t, err)
			switch d.Cmd {
			case "apply":
				schedule := &outlastv1.Schedule{Cron: d.Input, Enabled: new(!d.HasArg("disabled"))}
				if strings.HasPrefix(d.Input, "DTSTART") {
					schedule.Cron, schedule.Rrule = "", d.Input
				}
				s.apply(t, schedule, now)
			case "disable":
				Disable(s.table, "operator", d.Input, now)
			case "enable":
				Enable(s.table, s.terms, now)
			case "miss":
				MissJob(s.table, int64(len(s.launched)))
			case "look":
				s.look(now)
				for _, o := range s.table.Occurrences {
					line := fmt.Sprintf("%s to %s: %d %s, job %d: %s", o.Time.AsTime().Format(layout), o.LastTime.AsTime().Format(layout), o.Count, o.Outcome, o.JobId, o.Explanation)
					printed += strings.TrimSuffix(line, ": ") + "\n"
				}
				if s.table.Due == nil {
					return printed + "nothing is due"
				}
				return printed + "due " + s.table.Due.AsTime().Format(layout)
			}
			return ""
		})
	})
}

// Whatever the outages, and however the clock jumps, each occurrence is accounted for once, and none launches late or while disabled.
func TestEachOccurrenceIsAccountedForOnce(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		began := time.Date(2027, 1, 1, 0, 0, 30, 0, time.UTC)
		s, now, latest := &service{table: &storev1.Timetable{}}, began, began
		s.apply(t, &outlastv1.Schedule{Cron: "* * * * *", MaxLateness: 20}, now)
		for range 200 {
			if now = now.Add(time.Duration(random.IntN(240)-60) * time.Second); now.After(latest) {
				latest = now
			}
			before := len(s.launched)
			switch draw := random.IntN(10); {
			case draw == 0:
				Disable(s.table, "operator", "", now)
			case draw < 4 && s.table.Disabled != nil:
				Enable(s.table, s.terms, now)
			default:
				s.look(now)
			}
			for _, at := range s.launched[before:] {
				require.Nil(t, s.table.Disabled)
				require.WithinRange(t, now, at, at.Add(20*time.Second))
			}
		}
		if s.table.Disabled != nil {
			Enable(s.table, s.terms, latest)
		}
		s.look(latest)
		require.NotEmpty(t, s.launched)
		assert.IsIncreasing(t, s.launched)
		totals := s.table.Totals
		assert.EqualValues(t, latest.Sub(began.Truncate(time.Minute))/time.Minute, totals["launched"]+totals["missed"]+totals["skipped"], "seed %d", seed)
		assert.Len(t, s.table.Occurrences, kept)
	}
}

func TestARepeatedDisableChangesNothing(t *testing.T) {
	table := &storev1.Timetable{}
	require.True(t, Disable(table, "operator", "the mirror is down", time.Unix(1, 0)))
	before := proto.CloneOf(table)
	assert.False(t, Disable(table, "deputy", "", time.Unix(2, 0)))
	assert.False(t, Disable(table, "deputy", "the mirror is down", time.Unix(2, 0)))
	assert.True(t, proto.Equal(before, table))
	assert.True(t, Disable(table, "deputy", "the disk is full", time.Unix(3, 0)))
	assert.Equal(t, "deputy", table.Disabled.By)
	assert.EqualValues(t, 1, table.Disabled.Since.Seconds)
}

func TestAScheduleGoesOnOnceItsRuleCanBeRead(t *testing.T) {
	two := time.Date(2027, 1, 4, 2, 0, 0, 0, time.UTC)
	s := &service{table: &storev1.Timetable{}}
	s.apply(t, &outlastv1.Schedule{Cron: "0 2 * * *"}, two.Add(-time.Hour))
	Postpone(s.table, s.terms.Applied, "no such zone", two)
	Postpone(s.table, s.terms.Applied, "no such zone", two.Add(time.Minute))
	s.look(two.Add(2 * time.Minute))
	assert.Equal(t, []time.Time{two}, s.launched)
	assert.Equal(t, map[string]int64{"refused": 1, "launched": 1}, s.table.Totals)
}
