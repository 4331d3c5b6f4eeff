package triggers

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// showOccurrences reads its counts from the timetables. Runs are missed just when processes restart, which would lose their own.
func showOccurrences(registry *metrics.Registry, j *journal.Journal) {
	registry.MustRegister(occurrenceCollector{metrics.Occurrences.Desc(), j})
}

type occurrenceCollector struct {
	desc    *prometheus.Desc
	journal *journal.Journal
}

func (c occurrenceCollector) Describe(descs chan<- *prometheus.Desc) { descs <- c.desc }

func (c occurrenceCollector) Collect(series chan<- prometheus.Metric) {
	for ref, table := range record.Timetables.All(c.journal) {
		for number, outcome := range outlastv1.Occurrence_Outcome_name {
			if number != 0 {
				series <- prometheus.MustNewConstMetric(c.desc, prometheus.CounterValue, float64(table.Totals[outcome]), ref.Organization, ref.Name, outcome)
			}
		}
	}
}
