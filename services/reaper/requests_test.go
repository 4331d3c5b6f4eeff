package reaper

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
)

func TestOnlyExpiredRequestsAreForgotten(t *testing.T) {
	seed := func(j *journal.Journal) error {
		return j.Update(t.Context(), func(tx *journal.Tx) error {
			record.Requests.Put(tx, "live", &storev1.Request{JobId: 1})
			record.Requests.Put(tx, "recent", &storev1.Request{JobId: 2, Expires: timestamppb.New(time.Now().Add(time.Hour))})
			record.Requests.Put(tx, "old", &storev1.Request{JobId: 3, Expires: timestamppb.New(time.Now().Add(-time.Second))})
			return nil
		})
	}
	j := testbed.Start(t, Module, fx.Replace(firstSweep(0)), fx.Invoke(seed)).Journal
	require.Eventually(t, func() bool { return record.Requests.Get(j, "old") == nil }, 30*time.Second, time.Millisecond)
	require.Equal(t, []string{"live", "recent"}, slices.Sorted(maps.Keys(maps.Collect(record.Requests.All(j)))))
}
