package gateway

import (
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/service"
)

type metrics struct {
	registry *prometheus.Registry
	calls    *prometheus.HistogramVec
}

func newMetrics(replica service.Replica) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), calls: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "outlast_gateway_call_duration_seconds",
		Help:    "How long calls took, streams apart, by method and gRPC status code.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
	}, []string{"method", "code"})}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "outlast_build_info", Help: "Always 1; the label gives the version.", ConstLabels: prometheus.Labels{"version": replica.Version},
	})
	build.Set(1)
	m.registry.MustRegister(m.calls, build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) begin(method string) (done func(error)) {
	began := time.Now()
	return func(err error) {
		m.calls.WithLabelValues(path.Base(method), status.Code(err).String()).Observe(time.Since(began).Seconds())
	}
}
