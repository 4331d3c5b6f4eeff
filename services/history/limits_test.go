package history

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestAPageHasNoMoreThanItsLimit(t *testing.T) {
	bed := testbed.Start(t, fx.Supply(Config{DataDir: t.TempDir()}), Module)
	results := &storev1.HostResults{}
	for i := range 10_001 {
		results.Hosts = append(results.Hosts, &outlastv1.HostResult{HostName: fmt.Sprint("host", i)})
	}
	encoded, err := proto.Marshal(results)
	require.NoError(t, err)
	// What triggers write is audited without a call.
	require.NoError(t, bed.Journal.As(string(cluster.Triggers)).Update(t.Context(), func(tx *journal.Tx) error {
		for id := int64(2); id <= 1001; id++ {
			record.Jobs.Put(tx, id, &storev1.Job{Id: id, LaunchedBy: "schedule nightly"})
		}
		record.Jobs.Put(tx, 1, &storev1.Job{Id: 1, LaunchedBy: "schedule nightly", HostResults: &storev1.Content{Place: &storev1.Content_Inline{Inline: encoded}}})
		return nil
	}))

	conn := bed.Network.Conn(cluster.History)
	for past := range int32(2) {
		jobs, err := outlastv1.NewJobServiceClient(conn).ListJobs(t.Context(), &outlastv1.ListJobsRequest{PageSize: 1000 + past})
		require.NoError(t, err)
		hosts, err := outlastv1.NewJobServiceClient(conn).ListHostResults(t.Context(), &outlastv1.ListHostResultsRequest{Id: 1, PageSize: 10_000 + past})
		require.NoError(t, err)
		audit, err := outlastv1.NewAuditServiceClient(conn).ListAuditEntries(t.Context(), &auditRequest{PageSize: 1000 + past})
		require.NoError(t, err)
		assert.Equal(t, []int{1000, 10_000, 1000}, []int{len(jobs.Jobs), len(hosts.Hosts), len(audit.Entries)})
		assert.NotContains(t, []string{jobs.NextPageToken, hosts.NextPageToken, audit.NextPageToken}, "")
	}
}
