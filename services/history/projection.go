package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/history/internal/store"
)

const (
	// flushDelay lets a short job's records be written once, in their final state. A question does not
	// wait for it.
	flushDelay = time.Second
	// maxUnflushed bounds the memory of a rebuild.
	maxUnflushed = 10_000
	// maxReplays outlasts a cut, which goes in steps, and not a snapshot that is damaged.
	maxReplays = 100
)

// projection copies the journal into the store.
type projection struct {
	journal *journal.Journal
	store   *store.Store
	log     *slog.Logger

	// flushing is held while gathered records are written, so that they reach the store in order.
	flushing sync.Mutex

	mu       sync.Mutex
	gathered gathered
	// advanced, if someone waits for it, is closed when gathered.Reached moves.
	advanced chan struct{}
	dirty    chan struct{}
}

// gathered holds the latest state of the records that are not yet in the store.
type gathered store.Batch

func (g *gathered) size() int { return len(g.Jobs) + len(g.Parts) + len(g.Retired) + len(g.Audit) }

func newProjection(j *journal.Journal, s *store.Store, log *slog.Logger) (*projection, error) {
	reached, err := s.Position(context.Background())
	if reached > j.Position() {
		return nil, fmt.Errorf("history has read the journal up to %s, but it ends at %s; if NATS was restored from a backup, delete history's file", reached, j.Position())
	}
	return &projection{journal: j, store: s, log: log, gathered: newGathered(reached), dirty: make(chan struct{}, 1)}, err
}

func newGathered(reached journal.Position) gathered {
	return gathered{Jobs: map[int64]store.JobRow{}, Parts: map[store.PartKey][]byte{}, Retired: map[int64]journal.Position{}, Reached: reached}
}

func (p *projection) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var flusher sync.WaitGroup
	defer flusher.Wait()
	defer cancel()
	flusher.Go(func() { p.flushSoon(ctx) })
	flusher.Go(func() { p.followRetention(ctx) })

	for tries := 1; ; tries++ {
		err := p.replay(ctx)
		overtaken := p.reached() < journal.Position(frontOf(p.journal).GetPosition())
		if !overtaken || tries == maxReplays || !bus.Pause(ctx) {
			return err
		}
		p.log.Info("retention has removed what history was reading; it begins again", "error", err)
	}
}

func (p *projection) reached() journal.Position {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gathered.Reached
}

func (p *projection) clear(ctx context.Context) error {
	p.flushing.Lock()
	defer p.flushing.Unlock()
	p.mu.Lock()
	p.gathered = newGathered(0)
	p.mu.Unlock()
	return p.store.Clear(ctx)
}

func (p *projection) replay(ctx context.Context) error {
	cleared := false
	return p.journal.Replay(ctx, p.reached(), func(reached journal.Position, entries []journal.Entry) error {
		if !cleared && len(entries) > 0 && entries[0].Transaction.Author == journal.FromSnapshot {
			// Retention has cut what this replica had yet to read, so it cannot tell what became of the jobs that it has.
			if cleared = true; p.clear(ctx) != nil {
				return errors.New("history's file is older than what retention has kept, and cannot be emptied; delete it")
			}
		}
		size, err := p.gather(reached, entries)
		for err == nil && size >= maxUnflushed && !p.flushOrWarn(ctx) {
			select {
			case <-ctx.Done():
				err = ctx.Err()
			case <-time.After(flushDelay):
			}
		}
		return err
	})
}

func (p *projection) gather(reached journal.Position, entries []journal.Entry) (size int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, entry := range entries {
		if !entry.Applied {
			continue
		}
		for i, deed := range entry.Transaction.Audit {
			place := store.AuditPlace{Position: entry.Position, Number: i}
			p.gathered.Audit = append(p.gathered.Audit, store.AuditRow{AuditPlace: place, UnixNanos: entry.Transaction.UnixNanos, Entry: deed})
		}
		for _, write := range entry.Transaction.Writes {
			// A delete is a retirement, which is when history's copy begins to matter.
			if !write.Delete {
				if err := p.gathered.add(write, entry.Position); err != nil {
					return 0, fmt.Errorf("read %s/%s at %s: %w", write.Kind, write.Name, entry.Position, err)
				}
			} else if write.Kind == record.Jobs.Kind() {
				p.gathered.Retired[record.Jobs.KeyOf(write)] = entry.Position
			}
		}
	}
	p.gathered.Reached = reached
	if p.advanced != nil {
		close(p.advanced)
		p.advanced = nil
	}
	if p.gathered.size() > 0 {
		select {
		case p.dirty <- struct{}{}:
		default:
		}
	}
	return p.gathered.size(), nil
}

func (g *gathered) add(write *storev1.Write, at journal.Position) error {
	switch write.Kind {
	case record.Jobs.Kind():
		id := record.Jobs.KeyOf(write)
		if earlier, ok := g.Jobs[id]; ok {
			at = earlier.Created
		}
		g.Jobs[id] = store.JobRow{Record: write.Value, Created: at}
	case record.Specs.Kind():
		g.Parts[store.PartKey{Job: record.Specs.KeyOf(write), Kind: write.Kind}] = write.Value
	case record.Pins.Kind():
		g.Parts[store.PartKey{Job: record.Pins.KeyOf(write), Kind: write.Kind}] = write.Value
	case record.Steps.Kind():
		step := record.Steps.KeyOf(write)
		g.Parts[store.PartKey{Job: step.Workflow, Kind: write.Kind, Name: step.Node}] = write.Value
	case record.Outputs.Kind():
		output := &storev1.Output{}
		if err := proto.Unmarshal(write.Value, output); err != nil {
			return err
		}
		g.Parts[store.PartKey{Job: output.JobId, Kind: write.Kind, Name: write.Name}] = write.Value
	}
	return nil
}

func (p *projection) flushSoon(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-p.dirty:
		}
		select {
		case <-ctx.Done():
		case <-time.After(flushDelay):
		}
		p.flushOrWarn(ctx)
	}
}

func (p *projection) flushOrWarn(ctx context.Context) (flushed bool) {
	err := p.flush(ctx)
	if err != nil {
		p.log.Warn("cannot write history's file; will try again", "error", err)
	}
	return err == nil
}

// flush is not cut short by ctx, as it also writes what others wait for.
func (p *projection) flush(ctx context.Context) error {
	p.flushing.Lock()
	defer p.flushing.Unlock()
	p.mu.Lock()
	taken := p.gathered
	p.gathered = newGathered(taken.Reached)
	p.mu.Unlock()
	if taken.size() == 0 {
		return nil
	}

	err := p.store.Write(context.WithoutCancel(ctx), store.Batch(taken))
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		for id, newer := range p.gathered.Jobs {
			taken.Jobs[id] = store.JobRow{Record: newer.Record, Created: cmp.Or(taken.Jobs[id].Created, newer.Created)}
		}
		maps.Copy(taken.Parts, p.gathered.Parts)
		maps.Copy(p.gathered.Retired, taken.Retired)
		p.gathered.Jobs, p.gathered.Parts, p.gathered.Audit = taken.Jobs, taken.Parts, append(taken.Audit, p.gathered.Audit...)
		return fmt.Errorf("history cannot bring its file up to date: %w; check the disk of its data folder", err)
	}
	return nil
}

// currentFor is current for one job, which a full disk does not hide if all of it is already stored.
func (p *projection) currentFor(ctx context.Context, id int64) (*store.Store, error) {
	s, err := p.current(ctx)
	if s == nil || err == nil {
		return s, err
	}
	p.flushing.Lock()
	defer p.flushing.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	_, unflushed := p.gathered.Jobs[id]
	for part := range p.gathered.Parts {
		unflushed = unflushed || part.Job == id
	}
	if unflushed {
		return nil, err
	}
	return s, nil
}

// current returns the store once it holds all that this process has read of the journal. If that
// cannot be written, it returns the store and an error.
func (p *projection) current(ctx context.Context) (*store.Store, error) {
	for target := p.journal.Position(); ; {
		p.mu.Lock()
		if p.gathered.Reached >= target {
			p.mu.Unlock()
			return p.store, p.flush(ctx)
		}
		if p.advanced == nil {
			p.advanced = make(chan struct{})
		}
		advanced := p.advanced
		p.mu.Unlock()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-advanced:
		}
	}
}
