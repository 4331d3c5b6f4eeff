package chaos

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// TestRecovery measures how soon work goes on after one fault, at light load. It reports the times,
// and fails only if work does not go on at all.
func TestRecovery(t *testing.T) {
	if *probes == 0 {
		t.Skip("no probes were asked for")
	}
	s := newSite(t)
	release := make(chan time.Time)
	ticker := s.hold("ticker", release)
	require.True(t, eventually(patience, func() bool { return ticker.id.Load() != 0 && len(s.marks.of(ticker.request)) > 0 }))
	followed := &lineCounter{}
	go s.clients.read(ticker.String(), &outlastv1.ReadOutputRequest{Id: ticker.id.Load(), Follow: true}, followed)

	var flows, starts []time.Duration
	victims := slices.Insert(slices.Clone(services), 2, "agent")
	for i := range *probes {
		// The others notice a death after 3 to 4 s, so an outage may end before that or after.
		victim, outage := victims[i%len(victims)], []time.Duration{time.Second, 5 * time.Second}[i/len(victims)%2]
		flows = append(flows, s.untilOutputFlows(victim, outage, followed))
		starts = append(starts, s.untilJobsStart())
	}
	t.Logf("from a killed service being started until output flows (target 2s): %s", summarize(flows))
	t.Logf("from the leader being killed until a job starts (target 5s): %s", summarize(starts))
	close(release)
	s.settle()
	s.audit()
}

// untilOutputFlows kills every replica of a service, or else the other would carry on. It times from
// their start until a follower has a line that the ticker printed after it.
func (s *site) untilOutputFlows(service string, outage time.Duration, followed *lineCounter) time.Duration {
	for _, p := range s.of(service) {
		p.end(syscall.SIGKILL)
	}
	time.Sleep(outage)
	back, printed := time.Now(), s.ticks()
	for _, p := range s.of(service) {
		p.start()
	}
	require.True(s.t, eventually(patience, func() bool { return followed.lines.Load() > printed+1 }), "no output since %s was killed", service)
	took := time.Since(back)
	s.awaitHealth()
	s.t.Logf("%s was away for %v, served after %v, and output flowed after %v", service, outage,
		s.of(service)[0].state().served.Sub(back).Round(time.Millisecond), took.Round(time.Millisecond))
	return took.Round(time.Millisecond)
}

// ticks is the ticker's own count of its lines.
func (s *site) ticks() int64 {
	info, err := os.Stat(s.path("logs/marks.ticks"))
	require.NoError(s.t, err)
	return info.Size()
}

func (s *site) untilJobsStart() time.Duration {
	runJob := func() {
		l := s.begin(&launch{load: load{template: "instant"}}, func() {})
		require.True(s.t, eventually(patience, func() bool { return len(s.marks.of(l.request)) > 0 }), "no job starts")
	}
	// The last fault must be over.
	runJob()
	leader := s.leader()
	killed := time.Now()
	leader.end(syscall.SIGKILL)
	runJob()
	took := time.Since(killed)
	leader.start()
	s.awaitHealth()
	return took.Round(time.Millisecond)
}

type lineCounter struct{ lines atomic.Int64 }

func (c *lineCounter) Write(data []byte) (int, error) {
	c.lines.Add(int64(bytes.Count(data, []byte("\n"))))
	return len(data), nil
}

func summarize(times []time.Duration) string {
	slices.Sort(times)
	return fmt.Sprintf("median %v, at most %v, in %d probes", times[len(times)/2], times[len(times)-1], len(times))
}
