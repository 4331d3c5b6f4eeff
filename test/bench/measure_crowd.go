package main

import (
	"context"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	blockedPerNode   = 100
	blockedTemplates = 100
	// The rate beside a crowd, and that without, is each the median of so many bursts.
	crowdBursts, crowdBurst = 5, 1000
)

// crowd compares the jobs a second on an empty system with those beside blocked jobs and idle nodes. Those nodes are in
// the jobs' group and have more room than the one that runs them, so placement passes over them all for each job.
func crowd(ctx context.Context, t *trial) error {
	c, nodes := t.outlast, max(t.size/blockedPerNode, 1)
	launch, err := c.defineJobs(ctx, &v1.JobTemplate{Command: command{"/bin/true"}, AllowSimultaneous: true, Require: `node.name == "local"`})
	if err != nil {
		return err
	}
	alone, err := medianRate(ctx, launch)
	if err != nil {
		return err
	}
	empty, err := c.settledHeap(ctx)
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
	if err != nil {
		return err
	}
	crowded, err := medianRate(ctx, launch)
	t.record("jobs/s with none", alone)
	t.record("jobs/s in a crowd", crowded)
	t.record("crowded rate (%)", 100*crowded/alone)
	t.record("heap per node (KiB)", (withNodes-empty)/float64(nodes)/1024)
	t.record("heap per waiting job (KiB)", (withJobs-withNodes)/float64(t.size)/1024)
	return err
}

func medianRate(ctx context.Context, launch submit) (_ float64, err error) {
	rates := make([]float64, crowdBursts)
	for i := 0; err == nil && i < len(rates); i++ {
		rates[i], err = burst(ctx, launch, crowdBurst)
	}
	return quantile(rates, 0.5), err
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
