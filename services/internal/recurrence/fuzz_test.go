package recurrence

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// checkRule holds a rule that parses to this: its runs are whole seconds within the horizon, in order, and a search
// that starts from any of them, as the service's does, goes on with the next.
func checkRule(t *testing.T, spec Spec, after uint32) {
	rule, err := Parse(spec)
	if err != nil {
		fault, ok := errors.AsType[*Error](err)
		require.True(t, ok)
		require.Contains(t, []string{"rrule", "cron", "timezone"}, fault.Field)
		return
	}
	first := func(search *Search) (time.Time, bool) {
		search.effort = fullEffort / 100
		return search.Next()
	}
	previous := time.Unix(int64(after), 0)
	for search, runs := rule.Search(previous), 0; runs < 4; runs++ {
		at, found := first(search)
		anew := rule.Search(previous)
		again, foundAgain := first(anew)
		_, gaveUp := search.GaveUp()
		if _, gaveUpAgain := anew.GaveUp(); gaveUp || gaveUpAgain {
			return
		}
		require.Equal(t, found, foundAgain, "after %s", previous)
		if !found {
			return
		}
		require.True(t, at.Equal(again), "after %s comes %s, or %s", previous, at, again)
		require.True(t, at.After(previous) && at.Unix() < horizon && at.Nanosecond() == 0, "after %s comes %s", previous, at)
		previous = at
	}
}

func FuzzRRule(f *testing.F) {
	random := rand.New(rand.NewPCG(4, 4))
	starts := []string{"DTSTART:20270104T023000Z", "DTSTART;TZID=America/New_York:20270313T023000", "DTSTART;TZID=Australia/Lord_Howe:19991231T235959"}
	ends := []string{"", "", ";COUNT=3", ";UNTIL=20280101", " EXDATE:20270314", " RDATE:20270601T120000Z", " EXRULE:FREQ=WEEKLY;BYDAY=SU", ";BYEASTER=0"}
	for range 40 {
		f.Add(starts[random.IntN(len(starts))]+" RRULE:"+drawRule(random)+ends[random.IntN(len(ends))], uint32(18e8+random.IntN(1e7)))
	}
	f.Add("DTSTART:20270104T023000Z RRULE:FREQ=YEARLY;BYDAY=53MO,-53FR;BYWEEKNO=1,-1;BYYEARDAY=366,-366", uint32(0))
	f.Add("DTSTART:23991231T235959Z RRULE:FREQ=SECONDLY", uint32(1<<32-1))
	f.Add("", uint32(0))
	f.Fuzz(func(t *testing.T, text string, after uint32) { checkRule(t, Spec{RRule: text}, after) })
}

func FuzzCron(f *testing.F) {
	random := rand.New(rand.NewPCG(5, 5))
	zones := []string{"", "UTC", "Europe/Dublin", "America/Havana", "Pacific/Apia"}
	for range 40 {
		text := strings.Join([]string{
			someOf(random, "*", "0", "*/7", "10-50/20"), someOf(random, "*", "2", "0-3", "23"), someOf(random, "*", "1", "29-31", "?"),
			someOf(random, "*", "feb", "3-11", "*/5"), someOf(random, "*", "7", "fri-sun", "1-7/2"),
		}, " ")
		f.Add(text, uint8(random.IntN(len(zones))), uint32(13e8+random.IntN(1e8)))
	}
	for _, text := range []string{"@daily", "@every 1h", "@", "TZ=UTC", "0 0 30 2 *", ", , , , ,", "*/0 * * * *", "\ufeff"} {
		f.Add(text, uint8(0), uint32(0))
	}
	f.Fuzz(func(t *testing.T, text string, zone uint8, after uint32) {
		checkRule(t, Spec{Cron: text, Timezone: zones[int(zone)%len(zones)]}, after)
	})
}
