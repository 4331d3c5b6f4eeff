package service

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func newRegistry(members *cluster.Membership) *metrics.Registry {
	self, name := members.Own(), "up"
	if len(self.Services) == 1 {
		name = self.Services[0]
	}
	registry := metrics.NewRegistry(name, self.Version)
	registry.IncludeRuntime()
	return registry
}

// durationBuckets reach from 1 ms to 16 s.
func durationBuckets() []float64 { return prometheus.ExponentialBuckets(0.001, 4, 8) }

func measureReplica(registry *metrics.Registry, members *cluster.Membership, readiness *Readiness) {
	registry.OnScrape(func(ctx context.Context, s metrics.Scrape) {
		s.Gauge("outlast_build_info", "Always 1; the labels give the service and its version.", 1)
		s.Flag("outlast_ready", "Whether this process can do its work.", readiness.Check(ctx) == nil)
		peers, _ := members.Of(cluster.Service(members.Own().Services[0]))
		for _, standing := range cluster.Standings(peers) {
			if standing.Replica == members.Self() {
				s.Gauge("outlast_replica_share", "This replica's part of its service's work, from 0 to 1.", standing.Share)
				s.Flag("outlast_replica_canary", "Whether its weight gives it less than another replica has.", standing.Canary)
				s.Flag("outlast_replica_set_aside", "Whether it is a canary that has lost its work for making no progress.", standing.SetAside != "")
			}
		}
	})
}

func measureJournal(registry *metrics.Registry, j *journal.Journal, members *cluster.Membership) {
	transactions := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "outlast_journal_transactions_total", Help: "This process's transactions, by whether they were applied or met a conflict.",
	}, []string{"outcome"})
	took := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "outlast_journal_commit_duration_seconds", Help: "How long applied transactions took to be stored and read back.", Buckets: durationBuckets(),
	})
	registry.MustRegister(transactions, took)
	applied, conflicts := transactions.WithLabelValues("applied"), transactions.WithLabelValues("conflict")
	j.Observe(func(outcome journal.Outcome) {
		if !outcome.Applied {
			conflicts.Inc()
			return
		}
		applied.Inc()
		took.Observe(outcome.Took.Seconds())
	})
	registry.OnScrape(func(_ context.Context, s metrics.Scrape) {
		furthest := members.Furthest()
		s.Gauge("outlast_journal_lag_messages", "How much less of the journal this process has read than another.", float64(j.Position().Behind(furthest)))
		s.Gauge("outlast_journal_neglect_seconds", "The longest that a loop of this process has left a change untaken.", j.Neglect().Seconds())
	})
}

// countEnds counts in the process whose transaction ended a job, so the sum over processes has each job once.
func countEnds(registry *metrics.Registry, j *journal.Journal) {
	ended := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "outlast_jobs_ended_total", Help: "The jobs that this process has given their final status.",
	}, []string{"kind", "status"})
	registry.MustRegister(ended)
	// Prometheus sees no increase in a series that first appears at 1.
	for number, kind := range outlastv1.JobKind_name {
		for status, name := range outlastv1.JobStatus_name {
			if number != 0 && job.Ended(job.Status(status)) {
				ended.WithLabelValues(kind, name)
			}
		}
	}
	j.Observe(func(outcome journal.Outcome) {
		for written := range record.Jobs.WrittenBy(outcome) {
			if after := written.After; job.Ended(after.Status) && !job.Ended(written.Before.GetStatus()) {
				ended.WithLabelValues(after.Kind.String(), after.Status.String()).Inc()
			}
		}
	})
}

// countNotifications follows the outboxes, which the reaper writes too, so each outcome counts in the process that recorded it.
func countNotifications(registry *metrics.Registry, j *journal.Journal) {
	outcomes := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "outlast_notifications_total", Help: "The notifications that this process has sent or given up, and its tries that failed.",
	}, []string{"outcome"})
	registry.MustRegister(outcomes)
	sent, failed, givenUp := outcomes.WithLabelValues("sent"), outcomes.WithLabelValues("failed"), outcomes.WithLabelValues("given_up")
	j.Observe(func(outcome journal.Outcome) {
		for written := range record.Outboxes.WrittenBy(outcome) {
			before, after := written.Before, written.After
			sent.Add(float64(max(0, after.TotalSent-before.GetTotalSent())))
			failed.Add(float64(max(0, after.TotalFailedTries-before.GetTotalFailedTries())))
			givenUp.Add(float64(max(0, after.TotalGivenUp-before.GetTotalGivenUp())))
		}
	})
}

func countCalls(registry *metrics.Registry, network *rpc.Network) {
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "outlast_calls_total", Help: "The calls and streams that this process has served, by method and gRPC status code.",
	}, []string{"method", "code"})
	took := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "outlast_call_duration_seconds", Help: "How long those calls took, streams apart.", Buckets: durationBuckets(),
	}, []string{"method"})
	registry.MustRegister(calls, took)
	network.Observe(func(call rpc.Call) {
		if calls.WithLabelValues(call.Method, call.Code.String()).Inc(); !call.Stream {
			took.WithLabelValues(call.Method).Observe(call.Took.Seconds())
		}
	})
}
