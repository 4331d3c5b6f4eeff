package journal

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outlast-run/outlast/internal/bus"
)

// onEachSetup syncs every write, in the temporary folder: keep that on a real disk.
func onEachSetup(b *testing.B, measure func(*testing.B, *Journal)) {
	b.Run("embedded", func(b *testing.B) {
		server, err := bus.StartServer(b.TempDir(), quiet)
		require.NoError(b, err)
		defer server.Stop()
		connection, err := server.Connect()
		require.NoError(b, err)
		defer connection.Close()
		j, err := Open(b.Context(), connection, Options{Log: quiet})
		require.NoError(b, err)
		defer j.Close()
		measure(b, j)
	})
	for _, servers := range []int{1, 3} {
		b.Run(fmt.Sprintf("%d servers", servers), func(b *testing.B) { measure(b, newSite(b, servers).open()) })
	}
}

// BenchmarkCommitsPerSecond has many writers in one process, each on a record of its own.
func BenchmarkCommitsPerSecond(b *testing.B) {
	onEachSetup(b, func(b *testing.B, j *Journal) {
		var writers errgroup.Group
		var begun atomic.Int64
		b.ResetTimer()
		for writer := range 512 {
			writers.Go(func() (err error) {
				for decide := increment(fmt.Sprint(writer)); err == nil && begun.Add(1) <= int64(b.N); {
					err = j.Update(b.Context(), decide)
				}
				return err
			})
		}
		require.NoError(b, writers.Wait())
		b.StopTimer()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
	})
}

func BenchmarkOneCommit(b *testing.B) {
	onEachSetup(b, func(b *testing.B, j *Journal) {
		var took []time.Duration
		for b.Loop() {
			began := time.Now()
			require.NoError(b, j.Update(b.Context(), increment("n")))
			took = append(took, time.Since(began))
		}
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
		b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
	})
}

// BenchmarkResume times from a restarted server's first connection to an idle reader's next read.
func BenchmarkResume(b *testing.B) {
	s := newSite(b, 1)
	idle := s.open()
	for b.Loop() {
		b.StopTimer()
		s.Restart(0)
		b.StartTimer()
		newcomer := s.open()
		require.NoError(b, idle.WaitFor(s.ctx, newcomer.Position()))
		newcomer.Close()
	}
}
