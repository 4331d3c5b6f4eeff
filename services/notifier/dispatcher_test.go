package notifier

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed/inbox"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
)

func TestAJobsMessagesKeepTheirOrderAndIDsThroughFailures(t *testing.T) {
	b := newBed(t)
	web, _ := b.webhook("hook")
	web.AnswerWith(http.StatusServiceUnavailable)
	b.put(1, job.Running, "hook")
	first := web.Tried.Await(1)[0]
	b.put(1, job.Successful)
	version := record.Jobs.Version(b.journal, 1)
	web.AnswerWith(http.StatusOK)

	settled, taken := b.settled("hook"), web.Taken.All()
	require.Equal(t, []string{"1 started", "1 success"}, eventsOf(taken))
	assert.Equal(t, first.Body.Raw, taken[0].Body.Raw)
	assert.Equal(t, settled[0].Id, first.Header.Get("X-Outlast-Delivery"))
	assert.Equal(t, settled[1].Id, taken[1].Body.Get("delivery_id").String())
	assert.EqualValues(t, len(web.Tried.All()), settled[0].Tries+settled[1].Tries)
	assert.Equal(t, version, record.Jobs.Version(b.journal, 1), "the job's own record is left alone")
}

func TestATargetThatHangsHoldsUpNoOther(t *testing.T) {
	b := newBed(t)
	const jobs = 12
	stuck, _ := b.webhook("stuck")
	quick, _ := b.webhook("quick")
	goOn := make(chan struct{})
	stuck.AnswerBy(func(http.Header, inbox.Request) int {
		select {
		case <-goOn:
		case <-t.Context().Done():
		}
		return http.StatusOK
	})
	for id := range int64(jobs) {
		b.put(id+1, job.Failed, "quick", "stuck")
	}
	b.settled("quick")
	assert.Len(t, stuck.Tried.Await(maxAtOnce), maxAtOnce)
	close(goOn)
	b.settled("stuck")
	for _, web := range []*inbox.Web{quick, stuck} {
		events := eventsOf(web.Tried.All())
		assert.Len(t, events, 2*jobs)
		for id := range jobs {
			assert.Less(t, slices.Index(events, fmt.Sprint(id+1, " started")), slices.Index(events, fmt.Sprint(id+1, " error")))
		}
	}
}

func TestRetryAfterHoldsATargetUntilItsTemplateChanges(t *testing.T) {
	b := newBed(t)
	web, target := b.webhook("hook")
	other, _ := b.webhook("other")
	web.AnswerBy(func(header http.Header, _ inbox.Request) int {
		header.Set("Retry-After", "1800")
		return http.StatusTooManyRequests
	})
	b.put(1, job.Running, "hook")
	b.await("the outage", func() bool { return notice.OutageOf(b.journal, target) != nil })
	b.put(2, job.Running, "hook", "other")
	b.settled("other")
	require.Len(t, other.Taken.All(), 1)
	for _, n := range b.list(&outlastv1.ListNotificationsRequest{NotificationTemplate: "hook"}) {
		assert.Equal(t, "127.0.0.1 answered 429 Too Many Requests", n.Explanation)
		assert.True(t, n.NextTry.AsTime().After(time.Now().Add(20*time.Minute)))
	}
	assert.Len(t, web.Tried.All(), 1)

	moved, _ := b.webhook("hook")
	assert.ElementsMatch(t, []string{"1 started", "2 started"}, eventsOf(moved.Taken.Await(2)))
}

func TestOneMessageThatAlwaysFailsBlocksNoOtherJob(t *testing.T) {
	b := newBed(t)
	web, _ := b.webhook("hook")
	web.AnswerBy(func(_ http.Header, r inbox.Request) int {
		return map[int64]int{1: http.StatusInternalServerError}[r.Body.Get("id").Int()]
	})
	b.put(1, job.Failed, "hook")
	web.Tried.Await(1)
	b.put(2, job.Failed, "hook")
	assert.Equal(t, []string{"2 started", "2 error"}, eventsOf(web.Taken.Await(2)))
	assert.NotContains(t, eventsOf(web.Tried.All()), "1 error")
}

func TestWhatIsGivenUpAtOnce(t *testing.T) {
	b := newBed(t)
	web, target := b.webhook("hook")
	lastWord := func() string {
		all := b.settled("hook")
		last := slices.MaxFunc(all, func(a, b *outlastv1.Notification) int { return int(a.JobId - b.JobId) })
		return fmt.Sprint(last.Status, " after ", last.Tries, ": ", last.Explanation)
	}
	web.AnswerWith(http.StatusNotFound)
	b.put(1, job.Running, "hook")
	assert.Equal(t, "given_up after 1: 127.0.0.1 answered 404 Not Found", lastWord())
	b.putAt(time.Now().Add(-25*time.Hour), 2, job.Running, "hook")
	assert.Equal(t, "given_up after 0: it was not sent within 24 hours", lastWord())
	b.define(`name: "default" installation {}`)
	b.put(3, job.Running, "hook")
	assert.Regexp(t, `^given_up after 1: 127.0.0.1:\d+ is not allowed`, lastWord())
	assert.Len(t, web.Tried.All(), 1)

	b.update(func(tx *journal.Tx) error {
		record.Definitions.Delete(tx, target)
		return nil
	})
	b.put(3, job.Failed)
	b.await("a deleted template to leave nothing", func() bool { return len(b.list(&outlastv1.ListNotificationsRequest{})) == 0 })
}

func TestANodesClockThatIsAheadDelaysNothing(t *testing.T) {
	b := newBed(t)
	web, _ := b.webhook("hook")
	b.putAt(time.Now().Add(time.Hour), 1, job.Failed, "hook")
	assert.Equal(t, []string{"1 started", "1 error"}, eventsOf(web.Taken.Await(2)))
}
