// Package metrics holds what a process shows to Prometheus.
package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
)

// Patience is how long a measurement may take. A few in a row fit in the 10 s that Prometheus gives a scrape.
const Patience = 4 * time.Second

// Registry puts the labels service and version on every series that is registered with it.
type Registry struct {
	prometheus.Registerer
	labels    prometheus.Labels
	gatherers prometheus.Gatherers
}

// NewRegistry returns an empty one.
func NewRegistry(service, version string) *Registry {
	return withLabels(prometheus.Labels{"service": service, "version": version})
}

func withLabels(labels prometheus.Labels) *Registry {
	own := prometheus.NewRegistry()
	return &Registry{prometheus.WrapRegistererWith(labels, own), labels, prometheus.Gatherers{own}}
}

// Sibling returns an empty registry with the same labels, for series that are shown only at times.
func (r *Registry) Sibling() *Registry { return withLabels(r.labels) }

// Include adds what another gathers, as it is. Call it before the process starts.
func (r *Registry) Include(gather prometheus.GathererFunc) { r.gatherers = append(r.gatherers, gather) }

// IncludeRuntime adds Go's and the process's own series. They get no version, as one has Go's under that name.
func (r *Registry) IncludeRuntime() {
	runtime := prometheus.NewRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"service": r.labels["service"]}, runtime).
		MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	r.Include(runtime.Gather)
}

// Gather implements prometheus.Gatherer.
func (r *Registry) Gather() ([]*dto.MetricFamily, error) { return r.gatherers.Gather() }

// OnScrape registers gauges that cost nothing until they are asked for. What cannot be measured is to be left out.
func (r *Registry) OnScrape(measure func(context.Context, Scrape)) {
	r.MustRegister(collector(measure))
}

type collector func(context.Context, Scrape)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (measure collector) Collect(series chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	measure(ctx, Scrape{series: series})
}

// Scrape takes measurements. It is safe for concurrent use.
type Scrape struct {
	series chan<- prometheus.Metric
	labels prometheus.Labels
}

// By returns a scrape whose series have this one label of their own.
func (s Scrape) By(label, value string) Scrape {
	return Scrape{s.series, prometheus.Labels{label: value}}
}

// Gauge adds a series.
func (s Scrape) Gauge(name, help string, value float64) {
	s.series <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, s.labels), prometheus.GaugeValue, value)
}

// Flag adds a series that is 1 or 0.
func (s Scrape) Flag(name, help string, set bool) {
	if set {
		s.Gauge(name, help, 1)
	} else {
		s.Gauge(name, help, 0)
	}
}
