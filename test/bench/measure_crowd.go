package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"golang.org/x/sync/errgroup"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	blockedPerNode   = 100
	blockedTemplates = 100
	// The rate beside a crowd, and that without, is each that of so many bursts together.
	crowdBursts, crowdBurst = 6, 1000
)

// crowd compares the jobs a second on an empty system with those beside blocked jobs and idle nodes. Those nodes are in
// the jobs' group and have more room than the one that runs them, so placement passes over them all for each job.
func crowd(ctx context.Context, t *trial) error {
	if err := gatherCrowd(ctx, t); err != nil {
		return err
	}
	empty, err := startOutlastIn(ctx, t.box, "empty")
	if err != nil {
		return err
	}
	rates, err := ratesInTurn(ctx, empty.outlast, t.outlast)
	if err == nil {
		t.record("jobs/s with none", rates[0])
		t.record("jobs/s in a crowd", rates[1])
		t.record("crowded rate (%)", 100*rates[1]/rates[0])
	}
	return err
}

func gatherCrowd(ctx context.Context, t *trial) error {
	c, nodes := t.outlast, max(t.size/blockedPerNode, 1)
	fresh, err := c.liveHeap(ctx)
	if err != nil {
		return err
	}
	if err := connectNodes(ctx, t, nodes); err != nil {
		return err
	}
	withNodes, err := c.liveHeap(ctx)
	if err != nil {
		return err
	}
	if err := queueBlocked(ctx, c, t.size); err != nil {
		return err
	}
	withJobs, err := c.settledHeap(ctx)
	t.record("heap per node (KiB)", (withNodes-fresh)/float64(nodes)/1024)
	t.record("heap per waiting job (KiB)", (withJobs-withNodes)/float64(t.size)/1024)
	return err
}

// ratesInTurn gives the servers a burst each in turn, as the machine's speed drifts by more than they differ. Each is
// frozen but for its own turns, so that none pays for another's background work.
func ratesInTurn(ctx context.Context, servers ...*outlastClient) (rates []float64, err error) {
	launches, seconds := make([]submit, len(servers)), make([]float64, len(servers))
	for i, c := range servers {
		launches[i], err = c.defineJobs(ctx, &v1.JobTemplate{Command: command{"/bin/true"}, AllowSimultaneous: true, Require: `node.name == "local"`})
		if err := errors.Join(err, c.up.Process.Signal(syscall.SIGSTOP)); err != nil {
			return nil, err
		}
	}
	for turn := range crowdBursts * len(servers) {
		i := turn % len(servers)
		if err := servers[i].up.Process.Signal(syscall.SIGCONT); err != nil {
			return nil, err
		}
		rate, err := burst(ctx, launches[i], crowdBurst)
		if err := errors.Join(err, servers[i].up.Process.Signal(syscall.SIGSTOP)); err != nil {
			return nil, err
		}
		seconds[i] += crowdBurst / rate
	}
	for _, took := range seconds {
		rates = append(rates, crowdBursts*crowdBurst/took)
	}
	return rates, nil
}

// inParallel calls step with each number below count.
func inParallel(count int, step func(int) error) error {
	var steps errgroup.Group
	steps.SetLimit(4 * clients)
	for i := range count {
		steps.Go(func() error { return step(i) })
	}
	return steps.Wait()
}

func connectNodes(ctx context.Context, t *trial, count int) error {
	return inParallel(count, func(i int) error {
		name := fmt.Sprint("light-", i)
		profile := &storev1.Profile{Labels: map[string]string{"zone": strconv.Itoa(i % 10)}}
		if i%2 == 0 {
			profile.Start = "job.priority >= 0"
		}
		return startLightAgent(ctx, t, &clusterv1.Hello{
			Node: name, DataId: name, BootId: name, Capacity: 4 * slots, Groups: []string{"default", "capped"}, Profile: profile,
		})
	})
}

// queueBlocked launches jobs that wait in equal parts for their template, a lock, a node that matches and a full group.
// The few that start go to light agents, and never end.
func queueBlocked(ctx context.Context, c *outlastClient, count int) error {
	_, err := c.catalog.Apply(ctx, &v1.ApplyRequest{Documents: []*v1.Document{
		{Definition: &v1.Definition{Name: "capped", Spec: &v1.Definition_InstanceGroup{InstanceGroup: &v1.InstanceGroup{MaxConcurrentJobs: 4}}}},
		{Definition: &v1.Definition{Name: "database", Spec: &v1.Definition_Lock{Lock: &v1.Lock{}}}},
	}})
	launches := make([]submit, blockedTemplates)
	for i := 0; err == nil && i < len(launches); i++ {
		template := &v1.JobTemplate{Command: command{"/bin/true"}, AllowSimultaneous: true, Require: `node.name != "local"`}
		switch i % 4 {
		case 0:
			template.AllowSimultaneous = false
		case 1:
			template.Locks = []string{"database"}
		case 2:
			template.Require = fmt.Sprintf(`node.labels.zone == "absent-%d"`, i)
		case 3:
			template.InstanceGroups, template.Impact = []string{"capped"}, int32(1+i/4)
		}
		launches[i], err = c.defineJobs(ctx, template)
	}
	if err != nil {
		return err
	}
	return inParallel(count, func(i int) error {
		_, err := launches[i%len(launches)](ctx)
		return err
	})
}
