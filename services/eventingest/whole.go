package eventingest

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/disk"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
)

// maxWholeBytes keeps an output record small.
const maxWholeBytes = 4 << 10

// keepWhole commits a short attempt's frames together with its end, which spares it a chunk's disk sync and
// delivery. It returns the record that holds the attempt's frames, now or from before, or nil if they belong in chunks.
func (s *appendServer) keepWhole(ctx context.Context, request *clusterv1.AppendFramesRequest) (*storev1.Output, error) {
	output, last := record.Outputs.Get(s.journal, request.AttemptId), len(request.Frames)-1
	var err error
	if request.Whole && request.First == 1 && last >= 0 && request.Frames[last].Ending != nil && proto.Size(request) <= maxWholeBytes {
		err = s.effects.update(ctx, request.JobId, request.Frames[last].Ending, func(tx *journal.Tx) error {
			output = record.Outputs.Get(tx, request.AttemptId)
			if output != nil || !slices.Contains(job.Attempts(record.Jobs.Get(tx, request.JobId)), request.AttemptId) {
				return nil
			}
			if err := s.bus.CheckRoom(ctx, disk.Output); err != nil {
				return err
			}
			output = progress.Whole(request.JobId, request.Frames)
			return s.effects.put(ctx, tx, attemptKey{request.JobId, request.AttemptId}, output, request.Frames[last].Ending)
		})
	}
	if !progress.IsWhole(output) {
		return nil, err
	}
	return output, err
}
