package triggers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestNoTriggerLaunchesPastTheLimitOfJobs(t *testing.T) {
	t.Parallel()
	s := newSite(t, fx.Replace(launch.JobLimit(2)))
	ref := s.hooked("patch", "")
	for id, want := range []codes.Code{codes.OK, codes.OK, codes.ResourceExhausted} {
		_, err := s.webhooks().DeliverWebhook(s.ctx, signed(ref, key, "push", fmt.Sprint(id), fmt.Sprintf(`{"n": %d}`, id)))
		assert.Equal(t, want, status.Code(err), err)
	}
	table := s.await(s.schedule("crowded", patch+eachSecond), func(table *storev1.Timetable) bool { return table.Totals["refused"]+table.Totals["launched"] > 0 })
	assert.Contains(t, fmt.Sprint(table.Occurrences), "limit of 2 jobs")
}

func TestLimitsOfASchedule(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.define(`name: "patch" job_template {command: "true"}`)
	of, err := loadSchedule(s.ctx, s.journal, s.scheduler.definitions, s.schedule("piling", patch+`cron: "@yearly" overlap: allow enabled: false`))
	require.NoError(t, err)
	table := &storev1.Timetable{}
	for range 101 {
		before := table
		require.NoError(t, s.journal.Update(s.ctx, func(tx *journal.Tx) error {
			table = proto.CloneOf(before)
			return s.scheduler.occur(s.ctx, tx, of, table, time.Now(), time.Now())
		}))
	}
	assert.Equal(t, map[string]int64{"launched": 100, "skipped": 1}, table.Totals)
	assert.Len(t, table.Occurrences, 20)

	for past, want := range []codes.Code{codes.OK, codes.InvalidArgument} {
		preview, err := s.schedules().PreviewSchedule(s.ctx, &outlastv1.PreviewScheduleRequest{Cron: "@daily", Count: int32(1000 + past)})
		assert.Equal(t, want, status.Code(err), err)
		assert.Len(t, preview.GetNextRuns(), 1000*(1-past))
		_, err = s.schedules().DisableSchedule(s.ctx, &outlastv1.DisableScheduleRequest{Name: "piling", Reason: strings.Repeat("x", 2000+past)})
		assert.Equal(t, want, status.Code(err), err)
	}
}
