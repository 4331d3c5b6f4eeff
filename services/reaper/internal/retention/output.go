package retention

import (
	"context"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// liveOutput moves a cut back to the first chunk and the first parcel that the jobs of its snapshot need.
type liveOutput struct {
	cut      *storev1.Cut
	attempts []string
	// unparceled has the attempts whose output is complete without a parcel.
	unparceled map[string]bool
}

func (l *liveOutput) spareChunks(r *storev1.SnapshotRecord) error {
	switch r.Kind {
	case record.Outputs.Kind():
		output := &storev1.Output{}
		if err := proto.Unmarshal(r.Value, output); err != nil {
			return err
		}
		l.unparceled[r.Name] = output.Complete && output.LastParcel == nil
		if len(output.Marks) > 0 {
			l.cut.Events = min(l.cut.Events, output.Marks[0].Sequence)
		}
	case record.Jobs.Kind():
		j := &storev1.Job{}
		if err := proto.Unmarshal(r.Value, j); err != nil {
			return err
		}
		l.attempts = append(l.attempts, job.Attempts(j)...)
	}
	return nil
}

// spareParcels asks NATS, as the chunk that names a parcel may have yet to come.
func (l *liveOutput) spareParcels(ctx context.Context, events *chunks.Stream) error {
	for _, attempt := range l.attempts {
		if l.unparceled[attempt] {
			continue
		}
		first, found, err := events.FirstParcel(ctx, attempt)
		if err != nil {
			return err
		} else if found {
			l.cut.Parcels = min(l.cut.Parcels, first)
		}
	}
	return nil
}
