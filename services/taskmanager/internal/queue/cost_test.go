package queue

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// crowded returns a world in which so many jobs wait, for each of the reasons, and one slot is free.
func crowded(t testing.TB, waiting int) *world {
	w := newWorld(t)
	w.setNode("busy", 3, true, "full")
	w.setNode("n1", 1, true, "default")
	for i := range waiting {
		j := command("ops", 1, "full")
		switch i % 4 {
		case 0:
			j.Template, j.AllowSimultaneous = "alone", false
		case 1:
			j.Locks = []string{"db"}
		case 2:
			j.InstanceGroups = []string{"nowhere"}
		}
		w.launch(j)
	}
	w.decide(func(*storev1.Job) {})
	return w
}

func (w *world) runOneJob() {
	id := w.launch(command("ops", 1, "default"))
	w.decide(func(*storev1.Job) {})
	w.end(id)
}

// endOne ends a job that others wait for.
func (w *world) endOne(id int64) {
	w.end(id)
	w.decide(func(*storev1.Job) {})
}

func TestPlacementIsAskedNoMoreForALongQueue(t *testing.T) {
	asked := func(waiting int) int {
		w := crowded(t, waiting)
		before := w.demands
		w.runOneJob()
		w.endOne(1)
		w.endOne(2)
		return w.demands - before
	}
	assert.Equal(t, asked(100), asked(10_000))
}

func TestAJobThatNoNodeTakesIsNotOfferedWhenAnotherEnds(t *testing.T) {
	w := crowded(t, 0)
	j := command("ops", 1, "default")
	j.Require = `node.name == "n2"`
	id := w.launch(j)
	w.runOneJob()
	before := w.demands
	w.decide(func(*storev1.Job) {})
	assert.Equal(t, before, w.demands)

	w.setNode("n2", 1, true, "default")
	w.decide(func(*storev1.Job) {})
	assert.Equal(t, "n2", w.jobs[id].Record.Attempt.GetNode())
}

func TestCohortsTakeTurnsAtBeingNoted(t *testing.T) {
	w := newWorld(t)
	for i := range int32(6) {
		w.launch(command("ops", 1+i%2, "default"))
	}
	w.decide(func(*storev1.Job) {})
	var noted []int64
	for range 2 {
		ids := w.queue.Unnoted(w.now, 1)[0].IDs
		w.queue.RecordWait(ids[0], Wait{At: w.now})
		noted = append(noted, ids...)
	}
	assert.ElementsMatch(t, []int64{5, 6}, noted)
}

func TestAJobBehindItsTemplateHasNotWaitedForANode(t *testing.T) {
	w := newWorld(t)
	var ids []int64
	for range 2 {
		j := command("ops", 1, "default")
		j.Template, j.AllowSimultaneous = "deploy", false
		ids = append(ids, w.launch(j))
	}
	w.now = w.now.Add(time.Second)
	wait := Wait{Diagnosis: "there is no node", At: w.now}
	w.decide(func(*storev1.Job) {})
	w.queue.RecordWait(ids[0], wait)
	assert.Equal(t, wait, w.queue.LastWait(ids[0]))
	w.end(ids[0])
	assert.Zero(t, w.queue.LastWait(ids[1]))
}

func BenchmarkADecisionBesideALongQueue(b *testing.B) {
	for _, waiting := range []int{100, 100_000} {
		b.Run(fmt.Sprint(waiting, " waiting"), func(b *testing.B) {
			w := crowded(b, waiting)
			for b.Loop() {
				w.runOneJob()
			}
		})
	}
}
