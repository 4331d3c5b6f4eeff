package service

import (
	"context"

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

func measureReplica(registry *metrics.Registry, members *cluster.Membership, readiness *Readiness) {
	registry.OnScrape(func(ctx context.Context, s metrics.Scrape) {
		s.Gauge(metrics.BuildInfo, 1)
		s.Flag(metrics.Ready, readiness.Check(ctx) == nil)
		peers, _ := members.Of(cluster.Service(members.Own().Services[0]))
		for _, standing := range cluster.Standings(peers) {
			if standing.Replica == members.Self() {
				s.Gauge(metrics.ReplicaShare, standing.Share)
				s.Flag(metrics.ReplicaCanary, standing.Canary)
				s.Flag(metrics.ReplicaSetAside, standing.SetAside != "")
			}
		}
	})
}

func measureJournal(registry *metrics.Registry, j *journal.Journal, members *cluster.Membership) {
	transactions := registry.Counter(metrics.Transactions)
	took := registry.Histogram(metrics.CommitDuration).WithLabelValues()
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
		s.Gauge(metrics.JournalLag, float64(j.Position().Behind(furthest)))
		s.Gauge(metrics.JournalNeglect, j.Neglect().Seconds())
	})
}

// countEnds counts in the process whose transaction ended a job, so the sum over processes has each job once.
func countEnds(registry *metrics.Registry, j *journal.Journal) {
	ended := registry.Counter(metrics.JobsEnded)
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
	outcomes := registry.Counter(metrics.Notifications)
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
	calls := registry.Counter(metrics.Calls)
	took := registry.Histogram(metrics.CallDuration)
	network.Observe(func(call rpc.Call) {
		if calls.WithLabelValues(call.Method, call.Code.String()).Inc(); !call.Stream {
			took.WithLabelValues(call.Method).Observe(call.Took.Seconds())
		}
	})
}
