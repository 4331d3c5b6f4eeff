package gateway

import (
	"context"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/cluster"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/pkg/rpc"
	"github.com/outlast-run/outlast/pkg/service"
)

// leaderPatience is within the 10 s that Prometheus gives a scrape.
const leaderPatience = 5 * time.Second

type metrics struct {
	registry *prometheus.Registry
	calls    *prometheus.HistogramVec
	leader   clusterv1.LeaderServiceClient
}

func newLeaderClient(network *rpc.Network) clusterv1.LeaderServiceClient {
	return clusterv1.NewLeaderServiceClient(network.Conn(cluster.TaskManager))
}

func newMetrics(replica service.Replica, leader clusterv1.LeaderServiceClient) *metrics {
	m := &metrics{leader: leader, registry: prometheus.NewRegistry(), calls: prometheus.NewHistogramVec(prometheus.HistogramOpts{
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

// Gather adds the queue's metrics to the gateway's own. While no leader answers they are left out, as a 0 would
// tell an autoscaler that nothing waits.
func (m *metrics) Gather() ([]*dto.MetricFamily, error) {
	ctx, cancel := context.WithTimeout(context.Background(), leaderPatience)
	defer cancel()
	measured, _ := m.leader.Measure(ctx, &clusterv1.MeasureRequest{})
	families, err := m.registry.Gather()
	for i := 0; err == nil && i < len(measured.GetFamilies()); i++ {
		family := &dto.MetricFamily{}
		err, families = proto.Unmarshal(measured.Families[i], family), append(families, family)
	}
	return families, err
}
