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

// Counter registers a counter.
func (r *Registry) Counter(s Series) *prometheus.CounterVec {
	return registered(r, prometheus.NewCounterVec(prometheus.CounterOpts{Name: s.Name, Help: s.Help}, s.Labels))
}

// Gauge registers a gauge.
func (r *Registry) Gauge(s Series) *prometheus.GaugeVec {
	return registered(r, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: s.Name, Help: s.Help}, s.Labels))
}

// Histogram registers a histogram.
func (r *Registry) Histogram(s Series) *prometheus.HistogramVec {
	return registered(r, prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: s.Name, Help: s.Help, Buckets: s.buckets}, s.Labels))
}

func registered[C prometheus.Collector](r *Registry, collector C) C {
	r.MustRegister(collector)
	return collector
}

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
}

// Gauge adds a series, with a value for each of its labels.
func (s Scrape) Gauge(series Series, value float64, labels ...string) {
	s.series <- prometheus.MustNewConstMetric(series.Desc(), prometheus.GaugeValue, value, labels...)
}

// Flag adds a series that is 1 or 0.
func (s Scrape) Flag(series Series, set bool) {
	if set {
		s.Gauge(series, 1)
	} else {
		s.Gauge(series, 0)
	}
}
