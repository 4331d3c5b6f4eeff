package store

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Each round stores 1,000 jobs as pending, and then as successful.
func BenchmarkWrite(b *testing.B) {
	s, err := Open(b.TempDir(), "test")
	require.NoError(b, err)
	defer s.Close()
	const jobs = 1000
	for first := int64(1); b.Loop(); first += jobs {
		for _, status := range []job.Status{job.Pending, job.Successful} {
			batch := Batch{Jobs: map[int64]JobRow{}}
			for id := first; id < first+jobs; id++ {
				data, err := proto.Marshal(&storev1.Job{Id: id, Kind: outlastv1.JobKind_job, Status: status, Organization: "o", Template: "t", Finished: timestamppb.Now()})
				require.NoError(b, err)
				batch.Jobs[id] = JobRow{Record: data, Created: journal.Position(id)}
			}
			require.NoError(b, s.Write(b.Context(), batch))
		}
	}
}
