//go:build linux

package probe

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// spec is a hook, or an entry of metadata.
type spec interface {
	proto.Message
	GetName() string
	GetOptional() bool
}

type probe struct {
	board *Board
	spec  spec
	// kind is the reason of its drains.
	kind outlastv1.NodeClosure_Reason
	stop func()
	// watcher is set for metadata.
	watcher *watcher
	// The board's lock guards the state, and when its failure was set.
	state
	failed time.Time
}

type state struct {
	attributes    attributes
	encodedSize   int
	answered      bool
	note, failure string
}

// attributes are JSON values, by name.
type attributes = map[string]json.RawMessage

type answer struct {
	attributes attributes
	// drain is nil if the answer leaves that as it is.
	drain        *bool
	reason, note string
}

func (p *probe) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	if hook, isHook := p.spec.(*outlastv1.Hook); isHook {
		running.Go(func() { keepRunning(ctx, hook, p) })
	} else {
		running.Go(func() { p.watcher.watch(ctx) })
	}
	p.stop = func() {
		cancel()
		running.Wait()
	}
}

// String names it in a sentence.
func (p *probe) String() string { return p.kind.String() + " " + p.spec.GetName() }

// publish fails, and keeps the old attributes, if the new ones do not fit. A drain counts even so.
func (p *probe) publish(a answer) error {
	b, name, size := p.board, p.spec.GetName(), len(encode(a.attributes))
	b.mu.Lock()
	err := p.checkRoom(size)
	mended, before := err == nil && p.failure != "", b.drains[name]
	if err == nil {
		p.state = state{attributes: a.attributes, encodedSize: size, answered: true, note: a.note}
	}
	if a.drain != nil && *a.drain {
		b.drains[name] = &outlastv1.NodeClosure{Reason: p.kind, By: name, Explanation: a.reason}
	} else if a.drain != nil {
		delete(b.drains, name)
	}
	after := b.drains[name]
	b.mu.Unlock()

	b.host.Changed()
	if mended {
		b.host.Log.Info(p.String() + " answers again")
	}
	if before == nil && after != nil {
		b.host.Log.Info(p.String()+" drains the node", "reason", a.reason)
	} else if before != nil && after == nil {
		b.host.Log.Info(p.String() + " lifts its drain")
	}
	if !proto.Equal(before, after) {
		b.save()
	}
	return err
}

// checkRoom needs the board's lock. Attributes that a later probe hides count too, as it may stop doing so.
func (p *probe) checkRoom(size int) error {
	for _, other := range p.board.probes {
		if other != p {
			size += other.encodedSize
		}
	}
	if size > maxEncoded {
		return fmt.Errorf("it takes the attributes of all hooks and metadata past the limit of %d KiB; print fewer or shorter ones", maxEncoded>>10)
	}
	return nil
}

// fail keeps a cause for a while, so that a probe which fails in ever new words does not keep rewriting the node's record.
func (p *probe) fail(err error) {
	b := p.board
	b.mu.Lock()
	failure := clip(err.Error(), maxFailure)
	news := p.failure == "" || failure != p.failure && time.Since(p.failed) > time.Minute
	if news {
		p.failure, p.failed = failure, time.Now()
	}
	b.mu.Unlock()
	if news {
		b.host.Log.Warn(p.String()+" is failing, and keeps its last good values", "reason", err)
		b.host.Changed()
	}
}

func (p *probe) hasAnswered() bool {
	p.board.mu.Lock()
	defer p.board.mu.Unlock()
	return p.answered
}
