package reaper

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
)

func TestOnlyExpiredRequestsAreForgotten(t *testing.T) {
	j, now := testbed.Start(t, Module).Journal, time.Now()
	require.NoError(t, j.Update(t.Context(), func(tx *journal.Tx) error {
		record.Requests.Put(tx, "live", &storev1.Request{JobId: 1})
		record.Requests.Put(tx, "recent", &storev1.Request{JobId: 2, Expires: timestamppb.New(now.Add(time.Second))})
		record.Requests.Put(tx, "old", &storev1.Request{JobId: 3, Expires: timestamppb.New(now.Add(-time.Second))})
		return nil
	}))
	require.NoError(t, forgetRequests(t.Context(), j, now))
	require.Equal(t, []string{"live", "recent"}, slices.Sorted(maps.Keys(maps.Collect(record.Requests.All(j)))))
}
