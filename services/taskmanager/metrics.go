package taskmanager

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

// termMetrics are the queue's and the fleet's, for as long as one term lasts.
type termMetrics struct {
	registry *metrics.Registry
	waited   *prometheus.HistogramVec

	mu                     sync.Mutex
	jobs, units, longest   gauge
	capacity, used         gauge
	nodes, running, paused gauge
}

// gauge keeps showing a series that has fallen to 0, which an autoscaler would not learn from its absence.
type gauge struct {
	*prometheus.GaugeVec
	values map[prometheus.Gauge]float64
}

func (g gauge) add(amount float64, labels ...string) {
	g.values[g.WithLabelValues(labels...)] += amount
}

func (g gauge) raise(to float64, labels ...string) {
	series := g.WithLabelValues(labels...)
	g.values[series] = max(g.values[series], to)
}

// publish shows the values, and starts the next from 0.
func (g gauge) publish() {
	for series, value := range g.values {
		series.Set(value)
		g.values[series] = 0
	}
}

func newTermMetrics(registry *metrics.Registry) *termMetrics {
	m := &termMetrics{registry: registry, waited: registry.Histogram(metrics.JobWait)}
	newGauge := func(series metrics.Series) gauge {
		return gauge{registry.Gauge(series), map[prometheus.Gauge]float64{}}
	}
	m.jobs = newGauge(metrics.JobsQueued)
	m.units = newGauge(metrics.UnitsQueued)
	m.longest = newGauge(metrics.LongestQueued)
	m.capacity = newGauge(metrics.Capacity)
	m.used = newGauge(metrics.CapacityUsed)
	m.nodes = newGauge(metrics.Nodes)
	m.running = newGauge(metrics.JobsRunning)
	m.paused = newGauge(metrics.QueuePaused)
	return m
}

func labelsOf(j *storev1.Job) []string {
	group := ""
	if job.NeedsNode(j) && len(j.InstanceGroups) > 0 {
		group = j.InstanceGroups[0]
	}
	return []string{group, j.Organization, j.Kind.String()}
}

func (m *termMetrics) left(j *storev1.Job) {
	m.waited.WithLabelValues(labelsOf(j)...).Observe(time.Since(job.QueuedSince(j)).Seconds())
}

// reading is the leader's books at one moment.
type reading struct {
	*termMetrics
	crowds []*queue.Crowd
	// load is by node.
	load    map[string]int32
	claimed int
}

func (l *leader) read() reading {
	r := reading{l.metrics, l.books.queue.Census(time.Now()), map[string]int32{}, 0}
	for _, booked := range l.books.jobs {
		if j := booked.counted(); j.Attempt != nil {
			r.load[j.Attempt.Node] += j.Impact
			if j.Status == job.Running {
				r.claimed++
			}
		}
	}
	return r
}

func (s *leaderServer) Measure(ctx context.Context, request *clusterv1.MeasureRequest) (*clusterv1.MeasureResponse, error) {
	if other, err := s.otherLeader(ctx, &request.Position); err != nil {
		return nil, err
	} else if other != nil {
		return other.Measure(ctx, request)
	}
	families, err := s.measure(ctx)
	response := &clusterv1.MeasureResponse{Families: make([][]byte, len(families))}
	for i := 0; err == nil && i < len(families); i++ {
		response.Families[i], err = proto.Marshal(families[i])
	}
	return response, err
}

// showMetrics has only the leader show the queue's. One that does not answer leaves them out.
func (c *candidate) showMetrics() {
	leads := func() bool {
		return record.Leaders.Get(c.journal, string(cluster.TaskManager)).GetReplica() == c.members.Self()
	}
	c.registry.OnScrape(func(_ context.Context, s metrics.Scrape) {
		s.Flag(metrics.ReplicaLeader, leads())
	})
	c.registry.Include(func() (families []*dto.MetricFamily, _ error) {
		ctx, cancel := context.WithTimeout(context.Background(), metrics.Patience)
		defer cancel()
		if leads() {
			families, _ = c.measure(ctx)
		}
		return families, nil
	})
}

func (c *candidate) measure(ctx context.Context) ([]*dto.MetricFamily, error) {
	r, err := ask(ctx, c, (*leader).read)
	if err != nil {
		return nil, err
	}
	c.diagnoseCrowds(ctx, r.crowds)

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, crowd := range r.crowds {
		labels := append(labelsOf(crowd.First), crowd.Wait.Reason.String())
		r.jobs.add(float64(crowd.Size), labels...)
		r.units.add(float64(crowd.Size)*float64(crowd.First.Impact), labels...)
		r.longest.raise(max(time.Since(crowd.Since).Seconds(), 0), labels...)
	}
	r.running.add(float64(r.claimed))
	if r.paused.add(0); record.Pauses.Get(c.journal, record.WholeQueue) != nil {
		r.paused.add(1)
	}
	for number, state := range outlastv1.NodeState_name {
		if number != 0 {
			r.nodes.add(0, state)
		}
	}
	for name, node := range record.Nodes.All(c.journal) {
		_, busy := r.load[name]
		r.nodes.add(1, job.NodeState(node, busy).String())
		for _, group := range node.Groups {
			r.used.add(float64(r.load[name]), group)
			if r.capacity.add(0, group); job.Takes(node) {
				r.capacity.add(float64(node.Capacity), group)
			}
		}
	}
	for _, g := range []gauge{r.jobs, r.units, r.longest, r.capacity, r.used, r.nodes, r.running, r.paused} {
		g.publish()
	}
	return r.registry.Gather()
}
