package reaper

import (
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
)

func TestAJobStaysForItsMessagesWithinBounds(t *testing.T) {
	j, began := testbed.Start(t).Journal, time.Now()
	update := func(write func(*journal.Tx)) {
		require.NoError(t, j.Update(t.Context(), func(tx *journal.Tx) error { write(tx); return nil }))
	}
	target := definition.RefTo(outlastv1.DefinitionKind_notification_template, "", "chat")
	r, s, watcher := &retirer{journal: j, log: slog.New(slog.DiscardHandler)}, newRetirements(cluster.Share{}), j.Watch(record.Notices)
	defer watcher.Close()
	s.untold.limit = 3
	update(func(tx *journal.Tx) {
		record.Definitions.Put(tx, target, &storev1.Definition{})
		for id := range int64(5) {
			ended := &storev1.Job{Id: id + 1, Status: job.Failed, Finished: timestamppb.New(began.Add(time.Duration(id) * time.Second))}
			if ended.Id != 5 {
				ended.Audience = &storev1.Audience{Error: []string{"chat"}}
			}
			record.Jobs.Put(tx, ended.Id, ended)
			record.Passes.Put(tx, ended.Id, &storev1.Pass{})
			s.postpone(began, deadline{job: ended.Id})
		}
	})
	liveAfter := func(span time.Duration) []int64 {
		s.releaseTold(j, watcher.Take())
		for _, now := range []time.Time{began.Add(span), began.Add(span + 1)} {
			require.NoError(t, r.retire(t.Context(), s, s.takeDue(now), now))
		}
		return slices.Sorted(maps.Keys(maps.Collect(record.Jobs.All(j))))
	}

	assert.Equal(t, []int64{2, 3, 4}, liveAfter(time.Minute), "the oldest is crowded out, and the last owes nothing")
	assert.Empty(t, maps.Collect(record.Passes.All(j)))
	assert.Empty(t, s.takeDue(began.Add(23*time.Hour)), "those that stay are not looked at again and again")
	update(func(tx *journal.Tx) {
		notice.Record(tx, []notice.Result{
			{Message: owedBy(j, record.Jobs.Get(j, 3))[0], Outcome: notice.Sent},
			{Message: owedBy(j, record.Jobs.Get(j, 4))[0], Outcome: notice.Failed, Explanation: "down"},
		})
	})
	assert.Equal(t, []int64{2, 4}, liveAfter(time.Hour))
	assert.Empty(t, liveAfter(25*time.Hour))
	assert.Empty(t, maps.Collect(record.Notices.All(j)))

	givenUp := record.Outboxes.Get(j, target).GivenUp
	require.Len(t, givenUp, 3)
	assert.Contains(t, givenUp[0].Notification.Explanation, "more than 3 finished jobs had messages waiting")
	assert.Equal(t, "it was not sent within 24 hours; the last try: down", givenUp[2].Notification.Explanation)
}
