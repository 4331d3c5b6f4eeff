package service

import (
	"log/slog"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/tracing"
)

// traceJobs must be invoked before run, so that it stops after the last commit.
func traceJobs(lifecycle fx.Lifecycle, replica Replica, j *journal.Journal, members *cluster.Membership, registry *metrics.Registry, log *slog.Logger) {
	if replica.Traces != nil {
		exporter := tracing.NewExporter(replica.Traces, j.ID(), members.Own(), registry, log)
		j.Observe(exporter.Observe)
		lifecycle.Append(fx.StartStopHook(exporter.Start, exporter.Stop))
	}
}
