package history

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

func frontOf(from journal.Reader) *storev1.Cut {
	return record.Retention.Get(from, record.AllRetention).GetFront()
}

// followRetention forgets the jobs that a rebuild would no longer find, so that all replicas agree.
func (p *projection) followRetention(ctx context.Context) {
	for ctx.Err() == nil {
		tx := p.journal.Begin()
		if err := p.forget(ctx, journal.Position(frontOf(tx).GetPosition())); err == nil {
			tx.AwaitChange(ctx, nil)
		} else if ctx.Err() == nil {
			p.log.Warn("cannot remove old jobs from history's file; will try again", "error", err)
			waiting, stop := context.WithTimeout(ctx, 10*time.Second)
			tx.AwaitChange(waiting, nil)
			stop()
		}
	}
}

func (p *projection) forget(ctx context.Context, upTo journal.Position) error {
	if upTo == 0 {
		return nil
	}
	file, err := p.current(ctx)
	for more := true; err == nil && more; {
		p.flushing.Lock()
		more, err = file.Forget(ctx, upTo)
		p.flushing.Unlock()
	}
	return err
}

// blameRetention adds to a NOT_FOUND that the job may have been removed.
func blameRetention(from journal.Reader, err error) error {
	if front := frontOf(from); front != nil && status.Code(err) == codes.NotFound {
		return status.Errorf(codes.NotFound, "%s, and retention has removed those that had finished by %s",
			status.Convert(err).Message(), front.Time.AsTime().Format(time.RFC3339))
	}
	return err
}
