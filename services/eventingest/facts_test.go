package eventingest

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/facts"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

func TestJobsThatEndTogetherMergeTheirFactsOnceEach(t *testing.T) {
	const jobs = 12
	for _, whole := range []bool{false, true} {
		b, ctx := startIngest(t, jobs), t.Context()
		blobs, err := blob.NewStore(ctx, b.Bus, b.Journal)
		require.NoError(t, err)
		inventory := inventoryOf(record.Jobs.Get(b.Journal, 1))
		require.NoError(t, b.Journal.Update(ctx, func(tx *journal.Tx) error {
			record.Definitions.Put(tx, inventory, &storev1.Definition{})
			return nil
		}))
		var requests []*clusterv1.AppendFramesRequest
		for id := int64(1); id <= jobs; id++ {
			var changes bytes.Buffer
			require.NoError(t, facts.Write(&changes, func(yield func(facts.Entry, error) bool) {
				yield(facts.Entry{Host: fmt.Sprint("host", id), Facts: []byte(`{"a":1}`)}, nil)
			}))
			last := success("")
			last.Ending.Facts, err = blobs.Upload(ctx, &changes)
			require.NoError(t, err)
			requests = append(requests, &clusterv1.AppendFramesRequest{JobId: id, AttemptId: fmt.Sprint(id), First: 1, Frames: []*storev1.Frame{last}, Whole: whole})
		}

		var nodes errgroup.Group
		for _, request := range requests {
			nodes.Go(func() error {
				_, err := clusterv1.NewAgentServiceClient(b.Network.Conn(cluster.EventIngest)).AppendFrames(ctx, request)
				return err
			})
		}
		require.NoError(t, nodes.Wait())
		for _, request := range requests {
			b.awaitEnd(request.JobId)
		}

		assert.LessOrEqual(t, record.Blobs.Len(b.Journal), 2*jobs, "each job's changes, and one cache with them")
		cache, err := blobs.Open(ctx, record.Facts.Get(b.Journal, inventory).GetDigest())
		require.NoError(t, err)
		hosts := 0
		for _, err := range facts.Read(cache) {
			require.NoError(t, err)
			hosts++
		}
		assert.Equal(t, jobs, hosts)
		require.NoError(t, cache.Close())
	}
}
