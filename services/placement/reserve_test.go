package placement

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	"github.com/outlast-run/outlast/internal/testbed/redisproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// desk plays the leader, before a node with two slots and ten pending jobs.
type desk struct {
	*testbed.Bed
	t         *testing.T
	asked     int
	abandoned []string
}

var groups = []string{"default"}

func newDesk(t *testing.T, config Config) *desk {
	d := &desk{Bed: testbed.Start(t, Module, fx.Supply(config)), t: t}
	d.commit(func(tx *journal.Tx) {
		record.Nodes.Put(tx, "node", &storev1.Node{Name: "node", State: outlastv1.NodeState_ready, Groups: groups, Capacity: 2})
		record.Leaders.Put(tx, string(cluster.TaskManager), &storev1.Leader{Replica: "old"})
		for id := range int64(10) {
			record.Jobs.Put(tx, id+1, &storev1.Job{Id: id + 1, Status: job.Pending})
		}
	})
	return d
}

func (d *desk) commit(write func(*journal.Tx)) {
	require.NoError(d.t, d.Journal.Update(d.t.Context(), func(tx *journal.Tx) error { write(tx); return nil }))
}

func (d *desk) put(id int64, status job.Status, attempt *storev1.Attempt) {
	d.commit(func(tx *journal.Tx) { record.Jobs.Put(tx, id, &storev1.Job{Id: id, Status: status, Attempt: attempt}) })
}

// reserve returns nil if there is no room.
func (d *desk) reserve(id int64) *storev1.Attempt {
	d.asked++
	demand := &clusterv1.Demand{AttemptId: fmt.Sprint(d.asked), JobId: id, InstanceGroups: groups, Impact: 1}
	response, err := clusterv1.NewPlacementServiceClient(d.Network.Conn(cluster.Placement)).Reserve(d.t.Context(),
		&clusterv1.ReserveRequest{Position: uint64(d.Journal.Position()), Demands: []*clusterv1.Demand{demand}, Abandoned: d.abandoned})
	require.NoError(d.t, err)
	return response.Reserved[demand.AttemptId]
}

func TestEachWayForAReservationToEnd(t *testing.T) {
	for name, end := range map[string]func(*desk, *storev1.Attempt){
		"its job is canceled":         func(d *desk, _ *storev1.Attempt) { d.put(2, job.Canceled, nil) },
		"its job has run":             func(d *desk, a *storev1.Attempt) { d.put(2, job.Successful, a) },
		"its job is back for a retry": func(d *desk, _ *storev1.Attempt) { d.put(2, job.Pending, nil) },
		"the leader abandons it":      func(d *desk, a *storev1.Attempt) { d.abandoned = []string{a.Id} },
		"its job has retired": func(d *desk, _ *storev1.Attempt) {
			d.commit(func(tx *journal.Tx) { record.Jobs.Delete(tx, 2) })
		},
		"another leads": func(d *desk, _ *storev1.Attempt) {
			d.commit(func(tx *journal.Tx) {
				record.Leaders.Put(tx, string(cluster.TaskManager), &storev1.Leader{Replica: "new"})
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, Config{})
			d.put(1, job.Waiting, d.reserve(1))
			inFlight := d.reserve(2)
			require.NotNil(t, inFlight, "an assigned attempt counts once")
			require.Nil(t, d.reserve(3))
			end(d, inFlight)
			assert.NotNil(t, d.reserve(3))
			assert.Nil(t, d.reserve(4))
		})
	}
}

func TestAnOldDumpOrAFlushChangesNoLoad(t *testing.T) {
	redis := redisproc.Start(t)
	d := newDesk(t, Config{Redis: redis.URL()})
	first, second := d.reserve(1), d.reserve(2)
	redis.Do("SAVE")
	d.put(1, job.Successful, first)
	d.put(2, job.Running, second)
	d.put(3, job.Running, d.reserve(3))

	redis.Kill()
	redis.Restart()
	require.Positive(t, redis.Keys())
	assert.Nil(t, d.reserve(4), "job 3 counts, though the dump knows nothing of it")
	d.put(3, job.Successful, nil)
	fourth := d.reserve(4)
	require.NotNil(t, fourth, "job 1 does not, though the dump has it")

	d.put(4, job.Running, fourth)
	redis.Do("FLUSHALL")
	assert.Nil(t, d.reserve(5))
}
