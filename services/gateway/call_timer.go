package gateway

import (
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/metrics"
)

// callTimer times the calls that pass through.
type callTimer struct{ calls *prometheus.HistogramVec }

func newCallTimer(registry *metrics.Registry) *callTimer {
	m := &callTimer{registry.Histogram(metrics.GatewayCallDuration)}
	return m
}

func (m *callTimer) begin(method string) (done func(error)) {
	began := time.Now()
	return func(err error) {
		m.calls.WithLabelValues(path.Base(method), status.Code(err).String()).Observe(time.Since(began).Seconds())
	}
}
