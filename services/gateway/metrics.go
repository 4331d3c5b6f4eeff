package gateway

import (
	"context"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/metrics"
)

// publicMetrics are those at the gateway's own port. A load balancer may pick any gateway, so each shows the
// installation's and the queue's there, which only one monitor port does.
type publicMetrics struct {
	process, installation *metrics.Registry
	leader                clusterv1.LeaderServiceClient
}

func newPublicMetrics(registry *metrics.Registry, i *installation, leader clusterv1.LeaderServiceClient) *publicMetrics {
	m := &publicMetrics{registry, registry.Sibling(), leader}
	m.installation.OnScrape(i.measure)
	registry.Include(func() ([]*dto.MetricFamily, error) {
		if !i.speaksForAll() {
			return nil, nil
		}
		return m.installation.Gather()
	})
	return m
}

func (m *publicMetrics) Gather() ([]*dto.MetricFamily, error) {
	families, err := m.process.Gather()
	lacks := func(name string) bool {
		return err == nil && !slices.ContainsFunc(families, func(family *dto.MetricFamily) bool { return family.GetName() == name })
	}
	var more []*dto.MetricFamily
	if lacks("outlast_replicas") {
		more, err = m.installation.Gather()
		families = append(families, more...)
	}
	if lacks("outlast_replica_leader") { // Under `up`, the task-manager is in this process.
		more, err = m.gatherQueue()
		families = append(families, more...)
	}
	return families, err
}

// gatherQueue gives nothing while no leader answers, as a 0 would tell an autoscaler that nothing waits.
func (m *publicMetrics) gatherQueue() (families []*dto.MetricFamily, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), metrics.Patience)
	defer cancel()
	measured, _ := m.leader.Measure(ctx, &clusterv1.MeasureRequest{})
	for i := 0; err == nil && i < len(measured.GetFamilies()); i++ {
		family := &dto.MetricFamily{}
		err, families = proto.Unmarshal(measured.Families[i], family), append(families, family)
	}
	return families, err
}
