package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// ErrClosed is the answer of a journal that has been closed.
var ErrClosed = errors.New("the journal is closed")

// Options say what a process needs from the journal.
type Options struct {
	// Kinds are those whose values it reads. Nil means all, which taking snapshots needs.
	Kinds []Kind
	// Version is that of the program.
	Version string
	// Witness, if set, gives the audit entries of each transaction, which are stored in it.
	Witness Witness
	Log     *slog.Logger
}

// Journal is one process's view of the records. It is safe for concurrent use.
type Journal struct {
	*core
	author string
}

type core struct {
	stream *stream
	log    *slog.Logger
	// writer names this process in its batches.
	writer   string
	version  string
	witness  Witness
	keepsAll bool
	keeps    func(kind string) bool
	outbox   outbox
	// observers do not change once there are commits.
	observers []func(Outcome)
	// opening is a feed of what Open has read, until it is used or too old.
	opening atomic.Pointer[feed]

	// life ends, with a cause, when the journal is closed or can no longer be trusted.
	life  context.Context
	end   context.CancelCauseFunc
	loops sync.WaitGroup

	mu       sync.RWMutex
	state    *state
	inFlight *flight
	watchers map[*Watcher]struct{}
	feeds    []*feed
	waiters  map[key]map[chan struct{}]struct{}
	// advanced, if someone waits for it, is closed at the next message.
	advanced  chan struct{}
	snapshots snapshotTally
}

// Open reads the journal up to the present, and creates it if there is none.
func Open(ctx context.Context, b *bus.Bus, options Options) (*Journal, error) {
	s, err := openStream(ctx, b, options.Log, configOf(rand.Text()[:16]))
	if err != nil {
		return nil, err
	}
	return s.open(ctx, options)
}

func (s *stream) open(ctx context.Context, options Options) (*Journal, error) {
	c := &core{
		stream:   s,
		log:      options.Log,
		writer:   rand.Text()[:16],
		version:  options.Version,
		witness:  options.Witness,
		keepsAll: options.Kinds == nil,
		outbox:   outbox{filled: make(chan struct{}, 1)},
		watchers: map[*Watcher]struct{}{},
		waiters:  map[key]map[chan struct{}]struct{}{},
	}
	c.keeps = func(kind string) bool {
		return c.keepsAll || slices.ContainsFunc(options.Kinds, func(kept Kind) bool { return kept.Kind() == kind })
	}
	if err := c.loadNewestSnapshot(ctx); err != nil {
		return nil, err
	}

	c.opening.Store(c.openFeed())
	c.life, c.end = context.WithCancelCause(context.Background())
	if !s.bus.Exclusive {
		c.loops.Go(func() { c.keepUp(c.life) })
	}
	c.loops.Go(func() { c.end(c.writeBatches(c.life)) })

	// Only a write proves where the stream ends.
	j := &Journal{core: c}
	if _, err := c.submit(ctx, nil); err != nil {
		j.Close()
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	time.AfterFunc(openingFeedLife, func() { c.closeFeed(c.opening.Swap(nil)) })
	return j, nil
}

// As returns the same journal, with another author's name on its transactions.
func (j *Journal) As(author string) *Journal { return &Journal{core: j.core, author: author} }

// ID tells this journal from any other, and from itself before a restore.
func (j *Journal) ID() string { return j.stream.id }

// Created is when its stream was.
func (j *Journal) Created() time.Time { return j.stream.created }

// Close stops reading. Transactions in flight may or may not be applied.
func (j *Journal) Close() {
	j.end(ErrClosed)
	j.loops.Wait()
}

// Done yields when the journal has been closed or has failed.
func (j *Journal) Done() <-chan struct{} { return j.life.Done() }

// Err says why it is done. After anything but ErrClosed, the process must stop.
func (j *Journal) Err() error { return context.Cause(j.life) }

// Position is how far this process has read.
func (j *Journal) Position() Position { return endOf(j.sequence()) }

// Sync returns once this process has read every write that was acknowledged before the call.
func (j *Journal) Sync(ctx context.Context) error {
	if j.stream.bus.Exclusive {
		return errors.Join(ctx.Err(), j.Err())
	}
	if err := j.stream.bus.Stalled(); err != nil {
		return err
	}
	_, err := j.submit(ctx, nil)
	return err
}

// WaitFor returns once this process has read up to a position that another has seen.
func (j *Journal) WaitFor(ctx context.Context, position Position) error {
	for {
		j.mu.Lock()
		if endOf(j.state.sequence) >= position {
			j.mu.Unlock()
			return nil
		}
		if j.advanced == nil {
			j.advanced = make(chan struct{})
		}
		advanced := j.advanced
		j.mu.Unlock()

		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		case <-j.Done():
			return j.Err()
		}
	}
}

func (j *Journal) read(k key) *record {
	j.mustKeep(k.kind)
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.state.get(k)
}

func (c *core) mustKeep(kind string) {
	if !c.keeps(kind) {
		panic(fmt.Sprintf("this process keeps no %q records: add their table to the service's module", kind))
	}
}

// keepUp reads the stream until ctx ends. If it cannot, the journal ends.
func (c *core) keepUp(ctx context.Context) {
	if err := c.stream.follow(ctx, c.sequence(), c.void, c.receive); ctx.Err() == nil {
		c.end(err)
	}
}

// sequence is that of the last message applied.
func (c *core) sequence() uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.state.sequence
}

func (c *core) void(batch *storev1.Batch) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.state.void(batch)
}

// receive applies a message if it is the next. The stream's reader offers every message in order,
// and the writer offers its own as soon as they are acknowledged, which is often sooner.
func (c *core) receive(m message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.sequence != c.state.sequence+1 {
		return nil
	}
	entries, fresh := c.state.apply(m.batch)
	c.snapshots.count(m, c.state.hash)
	for _, entry := range entries {
		if err := c.follow(entry); err != nil {
			return err
		}
	}
	for _, f := range c.feeds {
		f.add(m, entries)
	}
	if fresh && c.inFlight.is(m.batch) {
		c.inFlight.land(entries)
	}
	if c.advanced != nil {
		close(c.advanced)
		c.advanced = nil
	}
	return nil
}

func (c *core) follow(entry Entry) error {
	if !entry.Applied {
		return nil
	}
	for _, write := range entry.Transaction.Writes {
		c.announce(key{write.Kind, write.Name})
	}
	if checkpoint := entry.Transaction.Checkpoint; checkpoint != nil {
		return c.snapshots.compare(checkpoint)
	}
	return nil
}

// message is a batch and its place in the stream.
type message struct {
	sequence uint64
	size     int
	batch    *storev1.Batch
}
