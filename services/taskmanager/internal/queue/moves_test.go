package queue

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Pods stall, claim and are refused at random. No limit may be passed, and no job may wait for a wake that it missed.
func TestPodsAtRandom(t *testing.T) {
	moves := 0
	for seed := range uint64(40) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t)
		w.setNode("metal", 3, true, "default")
		for _, name := range []string{"east", "west"} {
			w.setNode(name, math.MaxInt32, true, name)
			w.editNode(name, func(node *storev1.Node) { node.Profile = &storev1.Profile{Kubernetes: true} })
			w.setGroup(name, &outlastv1.InstanceGroup{IsContainerGroup: true, Image: "any", MaxPendingPods: 2, MaxConcurrentJobs: random.Int32N(5)})
		}
		for range 300 {
			w.disturb(random)
			w.decide(func(j *storev1.Job) { moves += min(len(j.Detours), 1) })
			w.requireWithinLimits(seed)
			w.queue.WakeAll()
			w.decide(func(j *storev1.Job) { t.Fatalf("seed %d: job %d could have gone before", seed, j.Id) })
		}
		for id := range w.jobs {
			w.end(id)
		}
		w.requireNothingLeft()
	}
	require.Greater(t, moves, 200)
}

func (w *world) disturb(random *rand.Rand) {
	w.now = w.now.Add(time.Duration(random.IntN(8)) * time.Second)
	if len(w.jobs) <= random.IntN(14) {
		groups := []string{"default", "east", "west"}
		random.Shuffle(3, func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
		w.launch(&storev1.Job{
			Kind: outlastv1.JobKind_job, AllowSimultaneous: true, InstanceGroups: groups[:1+random.IntN(3)], Impact: 1 + random.Int32N(3),
			PodResources: &outlastv1.PodResources{Requests: map[string]string{"cpu": fmt.Sprint(random.IntN(2))}},
		})
		return
	}
	id := slices.Sorted(maps.Keys(w.jobs))[random.IntN(len(w.jobs))]
	w.edit(id, func(j *storev1.Job) error {
		switch luck := random.IntN(10); {
		case !job.AwaitsPod(j):
			return job.End(j, job.Canceled, "", w.now)
		case luck == 0:
			return job.Refuse(j, "forbidden", w.now)
		case luck < 3:
			return job.Start(j, &storev1.Claim{}, w.now)
		case luck == 3:
			job.Stall(j, nil, w.now)
		default:
			job.Stall(j, &outlastv1.Wait{Reason: outlastv1.Wait_quota}, w.now)
		}
		return nil
	})
}

// requireWithinLimits counts from the jobs themselves, and not from their charges.
func (w *world) requireWithinLimits(seed uint64) {
	units, jobs, pods := int32(0), map[string]int32{}, map[string]int{}
	for _, j := range w.jobs {
		r := j.Record
		if r.Attempt.GetNode() == "metal" {
			units += r.Impact
		}
		if jobs[r.Attempt.GetGroup()]++; job.AwaitsPod(r) {
			pods[r.Attempt.Group+r.PodResources.Requests["cpu"]]++
		}
	}
	require.LessOrEqual(w.t, units, int32(3), "seed %d", seed)
	for name, group := range w.groups {
		require.True(w.t, group.MaxConcurrentJobs == 0 || jobs[name] <= group.MaxConcurrentJobs, "seed %d", seed)
		require.LessOrEqual(w.t, max(pods[name+"0"], pods[name+"1"]), 2, "seed %d", seed)
	}
}
