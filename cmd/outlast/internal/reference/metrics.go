package main

import "github.com/outlast-run/outlast/internal/metrics"

func metricsPage() string {
	p := newPage("Metrics", "internal/metrics/series.go",
		"Each also has the labels `service` and `version`. [Monitoring](../monitoring.md#metrics) says what to scrape.")
	var source metrics.Source
	for _, series := range metrics.All {
		if series.Source != source {
			source = series.Source
			p.block("## From " + string(source))
			p.table("Metric", "Type", "Labels", "What it measures")
		}
		p.row(quoted(series.Name), string(series.Type), quoted(series.Labels...), series.Help)
	}
	return p.String()
}
