//go:build linux

package agent

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// cpuMillis is the time that processes have used themselves, without their children.
func cpuMillis(b *testing.B, pids ...int) (total float64) {
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		require.NoError(b, err)
		for _, field := range strings.Fields(string(stat))[13:15] {
			ticks, err := strconv.Atoi(field)
			require.NoError(b, err)
			total += float64(ticks) * 10
		}
	}
	return total
}

func BenchmarkTrivialJobs(b *testing.B) {
	n := newNode(b)
	run := func(count int) {
		var window []*fakeJob
		for range count {
			if window = append(window, n.assign(command("/bin/true"))); len(window) == n.settings.Capacity {
				window[0].ends(successful)
				window = window[1:]
			}
		}
		n.awaitNothingLeft()
	}
	run(200)
	agent, supervisors := cpuMillis(b, n.agent.Process.Pid), cpuMillis(b, n.supervisors()...)
	b.ResetTimer()
	run(b.N)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
	b.ReportMetric((cpuMillis(b, n.agent.Process.Pid)-agent)/float64(b.N), "agent-ms/job")
	b.ReportMetric((cpuMillis(b, n.supervisors()...)-supervisors)/float64(b.N), "supervisor-ms/job")
}

func BenchmarkOutput(b *testing.B) {
	const size = 100 << 20
	n := newNode(b)
	b.SetBytes(size)
	for b.Loop() {
		job := n.assign(shell(fmt.Sprintf("yes 'a line of ordinary output' | head -c %d", size)))
		require.EqualValues(b, size, job.awaitEnding().GetOutputBytes())
		n.server.locked(func() { job.frames = nil })
	}
}
