package eventingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/eventingest/internal/progress"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// progressInterval is how long a running attempt's chunks gather before its record is written.
const progressInterval = time.Second

// processor commits the effects of chunks.
type processor struct {
	journal   *journal.Journal
	stream    *chunks.Stream
	blobs     *blob.Store
	log       *slog.Logger
	factTurns *factTurns
}

func newProcessor(j *journal.Journal, stream *chunks.Stream, blobs *blob.Store, log *slog.Logger) *processor {
	return &processor{j, stream, blobs, log, &factTurns{byInventory: map[record.Ref]chan struct{}{}}}
}

type attemptKey struct {
	job     int64
	attempt string
}

type delivery struct {
	span   progress.Span
	ticket chunks.Ticket
}

func (p *processor) run(ctx context.Context, share cluster.Share) {
	queue := reconcile.NewQueue(ctx, p.log, p.commit)
	defer queue.Wait()
	var consumers sync.WaitGroup
	defer consumers.Wait()
	for partition := range chunks.Partitions {
		if share.Owns(strconv.Itoa(partition)) {
			gathered := &gatherer{queue: queue, waiting: map[attemptKey][]delivery{}}
			consumers.Go(func() { p.stream.Consume(ctx, partition, p.log, gathered.add) })
		} else if share.Oversees(strconv.Itoa(partition)) {
			consumers.Go(func() { p.oversee(ctx, share, partition) })
		}
	}
}

// oversee sets a canary aside if its partition has chunks to process, and its offset stands still.
func (p *processor) oversee(ctx context.Context, share cluster.Share, partition int) {
	for before, ticks := (chunks.Offset{}), time.Tick(cluster.CanaryPatience); ; {
		now, _ := p.stream.Offset(ctx, partition) // With no answer, nothing is known to wait.
		if before.Waiting > 0 && now.Waiting > 0 && now.Next == before.Next {
			share.Doubt(strconv.Itoa(partition), fmt.Sprintf("it left the output in partition %d unprocessed for %s", partition, cluster.CanaryPatience))
		}
		before = now
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// gatherer holds an attempt's chunks back until its ending comes or the interval has passed.
type gatherer struct {
	queue   *reconcile.Queue[attemptKey, []delivery]
	mu      sync.Mutex
	waiting map[attemptKey][]delivery
}

func (g *gatherer) add(chunk *storev1.Chunk, sequence uint64, ticket chunks.Ticket) {
	key, span := attemptKey{chunk.JobId, chunk.AttemptId}, progress.SpanOf(chunk, sequence)
	g.mu.Lock()
	g.waiting[key] = append(g.waiting[key], delivery{span, ticket})
	first := len(g.waiting[key]) == 1
	g.mu.Unlock()

	if span.Ending != nil {
		g.release(key)
	} else if first {
		time.AfterFunc(progressInterval, func() { g.release(key) })
	}
}

func (g *gatherer) release(key attemptKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if deliveries := g.waiting[key]; deliveries != nil {
		delete(g.waiting, key)
		g.queue.Add(key, deliveries)
	}
}

func (p *processor) commit(ctx context.Context, key attemptKey, gathered [][]delivery) error {
	deliveries := slices.Concat(gathered...)
	var ending *storev1.Ending
	for _, d := range deliveries {
		ending = cmp.Or(ending, d.span.Ending)
	}
	if err := p.update(ctx, key.job, ending, func(tx *journal.Tx) error { return p.apply(ctx, tx, key, deliveries) }); err != nil {
		return err
	}
	// Only now: a crash before this costs a second delivery, which apply knows for a repeat. The other
	// order would lose the result for good.
	for _, d := range deliveries {
		p.stream.Ack(d.ticket)
	}
	return nil
}

func (p *processor) apply(ctx context.Context, tx *journal.Tx, key attemptKey, deliveries []delivery) error {
	j := record.Jobs.Get(tx, key.job)
	if !slices.Contains(job.Attempts(j), key.attempt) {
		return nil
	}
	output := record.Outputs.Edit(tx, key.attempt)
	if output == nil {
		output = &storev1.Output{JobId: key.job}
	}
	known := output.Chunks
	var ending *storev1.Ending
	for _, d := range deliveries {
		if err := p.fillGap(ctx, key.attempt, output, d.span); err != nil {
			return err
		}
		if !output.Complete && output.Stored.GetFrames() <= d.span.Before.GetFrames() {
			progress.Add(output, d.span)
			ending = d.span.Ending
		}
	}
	if output.Chunks == known {
		return nil
	}
	if ending != nil {
		if err := p.checkLastParcel(ctx, output); err != nil {
			return err
		}
	}
	return p.put(ctx, tx, key, output, ending)
}

// put writes an attempt's output record. With an ending, it also ends the attempt, unless that was given up.
func (p *processor) put(ctx context.Context, tx *journal.Tx, key attemptKey, output *storev1.Output, ending *storev1.Ending) error {
	record.Outputs.Put(tx, key.attempt, output)
	if j := record.Jobs.Get(tx, key.job); ending == nil || job.Ended(j.Status) || j.Attempt.GetId() != key.attempt {
		return nil
	}
	return p.finish(ctx, tx, record.Jobs.Edit(tx, key.job), ending, time.Now())
}

// fillGap adds the chunks before a span that output lacks: after a hand-over, they come in any order.
// It passes over one that is damaged, which the receipt then shows.
func (p *processor) fillGap(ctx context.Context, attempt string, output *storev1.Output, next progress.Span) error {
	for from := output.LastSequence + 1; output.Stored.GetFrames() < next.Before.GetFrames(); {
		chunk, sequence, err := p.stream.From(ctx, attempt, from)
		switch {
		case err != nil && !errors.Is(err, chunks.ErrDamaged):
			return fmt.Errorf("fetch frame %d: %w", output.Stored.GetFrames()+1, err)
		case sequence >= next.Sequence:
			return nil
		case err == nil:
			progress.Add(output, progress.SpanOf(chunk, sequence))
		}
		from = sequence + 1
	}
	return nil
}
