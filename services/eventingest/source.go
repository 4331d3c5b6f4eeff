package eventingest

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

// source is where some of a job's output is to be found, as of a transaction.
type source struct {
	// attempts are those that have started, oldest first.
	attempts []attemptSource
	// ended says that no more will be added.
	ended bool
}

type attemptSource struct {
	id     string
	output *storev1.Output
	// retried says that the next attempt follows where this one's output ends.
	retried bool
	running bool
}

// locate finds one attempt by its number, or with 0 all of them.
func (s *readServer) locate(ctx context.Context, tx *journal.Tx, id int64, number int32) (source, error) {
	j, outputs := record.Jobs.Get(tx, id), map[string]*storev1.Output{}
	for _, attempt := range job.Attempts(j) {
		outputs[attempt] = record.Outputs.Get(tx, attempt)
	}
	// It may also have retired between those reads.
	if record.Jobs.Get(s.journal, id) == nil || j == nil {
		recalled, err := s.history.Recall(ctx, &clusterv1.RecallRequest{JobId: id})
		if err != nil {
			return source{}, err
		}
		j, outputs = recalled.Job, recalled.Outputs
	}
	if err := access.Of(ctx).RequireOnJob(access.Read, j); err != nil {
		return source{}, err
	}

	front := record.Retention.Get(s.journal, record.AllRetention).GetFront()
	for _, output := range outputs {
		// History may have yet to forget it.
		if len(output.GetMarks()) > 0 && output.Marks[0].Sequence < front.GetEvents() || output.GetLastParcel() != nil && output.LastParcel.Sequence < front.GetParcels() {
			return source{}, job.NotFound(id)
		}
	}

	retried, most := len(j.EarlierAttempts), j.Retry.GetRetries()+1
	found := source{ended: job.Ended(j.Status) || number > 0 && int(number) <= retried}
	if job.Ended(j.Status) {
		most = int32(retried) + 1
	}
	if number < 0 || number > most {
		return found, status.Errorf(codes.InvalidArgument, "job %d has no attempt %d; give 1 to %d, or none for all of them", id, number, most)
	}
	for i, attempt := range job.Attempts(j) {
		if number == 0 || int(number) == i+1 {
			found.attempts = append(found.attempts, attemptSource{attempt, outputs[attempt], i < retried, i == retried && !job.Ended(j.Status)})
		}
	}
	return found, nil
}
