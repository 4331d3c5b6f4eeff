package taskmanager

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func onlySlot(id string) *storev1.Attempt {
	return &storev1.Attempt{Id: id, Node: "n", Group: "g", Charges: []*storev1.Charge{{Counter: "node/n", Amount: 1, Limit: 1}}}
}

// sentBooks has sent job 1 to the only slot, and has job 2 of the same template pending.
func sentBooks(t *testing.T) (b *books, sent *storev1.Job) {
	b = newBooks()
	b.observeNode("n", &storev1.Node{Groups: []string{"g"}})
	for id := range int64(2) {
		show(b, &storev1.Job{Id: id + 1, Kind: outlastv1.JobKind_job, Template: "t", Status: job.Pending, InstanceGroups: []string{"g"}, Impact: 1})
	}
	sent = proto.CloneOf(b.jobs[1].stored)
	require.NoError(t, job.Assign(sent, onlySlot("a"), time.Time{}))
	b.send(sent)
	return b, sent
}

func show(b *books, j *storev1.Job) {
	b.observe(journal.Change[int64, *storev1.Job]{Key: j.Id, Value: j, Created: journal.Position(j.Id)}, nil)
}

func TestATakeCountsWhenSentAndAReleaseWhenApplied(t *testing.T) {
	b, sent := sentBooks(t)
	assert.False(t, b.fits(onlySlot("b")), "an empty ledger must not give the slot away again")
	assert.Empty(t, b.queue.Next(time.Now(), 1))

	show(b, sent)
	assert.False(t, b.fits(onlySlot("b")))

	show(b, &storev1.Job{Id: 1, Status: job.Successful, Attempt: sent.Attempt})
	assert.True(t, b.fits(onlySlot("b")))
	assert.EqualValues(t, 2, b.queue.Next(time.Now(), 1)[0].ID)
	assert.Empty(t, b.abandoned)
}

func TestARejectedDecisionIsUndone(t *testing.T) {
	b, sent := sentBooks(t)
	b.reject(sent)
	assert.True(t, b.fits(onlySlot("b")))
	assert.EqualValues(t, 1, b.queue.Next(time.Now(), 1)[0].ID)
	assert.Equal(t, []string{"a"}, b.abandoned)
}

func TestADecisionOvertakenByACancelIsUndoneOnce(t *testing.T) {
	b, sent := sentBooks(t)
	show(b, &storev1.Job{Id: 1, Status: job.Canceled})
	b.reject(sent)
	assert.Empty(t, b.loads)
	assert.EqualValues(t, 2, b.queue.Next(time.Now(), 1)[0].ID)
}

func TestAJobThatIsBeingMovedHoldsBothPlaces(t *testing.T) {
	for name, settle := range map[string]func(b *books, moved *storev1.Job) (held string){
		"the move lands":  func(b *books, moved *storev1.Job) string { show(b, moved); return "node/n" },
		"the pod has won": func(b *books, moved *storev1.Job) string { b.reject(moved); return "jobs/pods" },
	} {
		b := newBooks()
		inGroup := &storev1.Attempt{Id: "a", Group: "pods", Pod: &storev1.Pod{}, Charges: []*storev1.Charge{{Counter: "jobs/pods", Amount: 1, Limit: 1}}}
		show(b, &storev1.Job{Id: 1, Kind: outlastv1.JobKind_job, Status: job.Waiting, Attempt: inGroup})
		moved := proto.CloneOf(b.jobs[1].stored)
		require.NoError(t, job.Move(moved, onlySlot("b"), time.Time{}))
		b.send(moved)
		assert.Equal(t, map[string]int64{"jobs/pods": 1, "node/n": 1}, b.loads, name)
		held := settle(b, moved)
		assert.Equal(t, map[string]int64{held: 1}, b.loads, name)
	}
}
