package queue

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/fleet"
)

// BenchmarkDecide times a new queue from taking its jobs until each is placed or parked. No condition has been
// evaluated before. Records are made outside the clock, as writing them is the journal's work.
func BenchmarkDecide(b *testing.B) {
	for _, room := range []string{"all", "few"} {
		for _, jobs := range []int{1_000, 10_000} {
			b.Run(fmt.Sprintf("room=%s/jobs=%d", room, jobs), func(b *testing.B) {
				pending, assigned := backlogOf(jobs), backlogOf(jobs)
				for _, j := range assigned {
					j.Status = job.Waiting
				}
				var placed int
				for b.Loop() {
					b.StopTimer()
					f := fleetOf(jobs/10, room == "all")
					runtime.GC()
					b.StartTimer()
					placed = decideAll(f, pending, assigned)
				}
				require.Equal(b, room == "all", placed == jobs)
				b.ReportMetric(float64(placed), "placed")
			})
		}
	}
}

// fleetOf puts each node in one of four racks and one of four zones. Without room, nine in ten are full.
func fleetOf(nodes int, room bool) *fleet.Fleet {
	f := fleet.New()
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		f.SetNode(name, &storev1.Node{
			Name: name, State: outlastv1.NodeState_ready, Capacity: 64, Groups: []string{"default", fmt.Sprint("rack-", i%4)},
			Profile: &storev1.Profile{Labels: map[string]string{"zone": fmt.Sprint(i / 4 % 4), "host": name}},
		})
		if taken := int64(64); !room {
			if i%10 == 0 {
				taken = 56
			}
			f.Place(&storev1.Attempt{Charges: []*storev1.Charge{{Counter: "node/" + name, Amount: taken}}})
		}
	}
	return f
}

// backlogOf deals jobs out to 100 classes: 4 impacts, 5 lists of groups and 5 conditions.
func backlogOf(count int) (jobs []*storev1.Job) {
	for i := range count {
		j := command("ops", int32(1+i%4), "default")
		j.Id, j.Status, j.Created, j.Template = int64(i), job.Pending, timestamppb.Now(), fmt.Sprint("template-", i%100)
		if rack := i / 4 % 5; rack < 4 {
			j.InstanceGroups = []string{fmt.Sprint("rack-", rack), "default"}
		}
		if zone := i / 20 % 5; zone < 4 {
			j.Require = fmt.Sprintf(`node.labels.zone == "%d"`, zone)
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// decideAll runs rounds as the leader does. assigned has a second record of each job.
func decideAll(f *fleet.Fleet, pending, assigned []*storev1.Job) (placed int) {
	now := time.Now()
	q := New(now)
	for _, j := range pending {
		q.Set(Job{Record: j, Created: uint64(j.Id)})
	}
	for size := RoundSize(0); ; {
		offers := q.Next(now, size)
		if len(offers) == 0 {
			return placed
		}
		demands := make([]*clusterv1.Demand, len(offers))
		for i, offer := range offers {
			offer.Demand.AttemptId, demands[i] = strconv.FormatInt(offer.ID, 10), offer.Demand
		}
		response := f.Plan(demands, nil)
		for _, offer := range offers {
			j := assigned[offer.ID]
			if j.Attempt = response.Reserved[offer.Demand.AttemptId]; j.Attempt == nil {
				q.Refuse(offer.ID, response.Refused[offer.Demand.AttemptId])
				continue
			}
			q.Set(Job{Record: j, Created: uint64(j.Id)})
			f.Place(j.Attempt)
		}
		placed, size = placed+len(response.Reserved), RoundSize(len(response.Reserved))
	}
}
