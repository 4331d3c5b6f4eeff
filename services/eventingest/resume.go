package eventingest

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

// noteResume puts an interruption in a job's timeline, once. It comes before the frames that it
// arrived with, as those may end the job.
func (s *appendServer) noteResume(ctx context.Context, request *clusterv1.AppendFramesRequest) error {
	tail, err := s.lookUpTail(ctx, request.AttemptId)
	if err != nil {
		return err
	}
	cause := "the server was out of reach"
	if request.Interruption.AgentRestarted {
		cause = "its agent restarted"
	}
	return s.journal.Update(ctx, func(tx *journal.Tx) error {
		j := record.Jobs.Edit(tx, request.JobId)
		if j.GetStatus() != job.Running || j.Attempt.GetId() != request.AttemptId || proto.Equal(j.Attempt.Interrupted, request.Interruption.Since) {
			return nil
		}
		j.Attempt.Interrupted = request.Interruption.Since
		job.Note(j, job.EventResumed, fmt.Sprintf("resumed at byte %s of its output, after %s", humanize.Comma(tail.After.GetBytes()), cause), time.Now())
		record.Jobs.Put(tx, j.Id, j)
		return nil
	})
}
