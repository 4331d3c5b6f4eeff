package service

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
)

// Loops runs the services' background work from the start of the process to its stop.
type Loops struct {
	log          *slog.Logger
	shutdown     fx.Shutdowner
	members      *cluster.Membership
	loops, doors []func(context.Context) error
}

func newLoops(log *slog.Logger, shutdown fx.Shutdowner, members *cluster.Membership) *Loops {
	return &Loops{log: log, shutdown: shutdown, members: members}
}

// Add registers a loop, which must return when its context ends. An error before that is fatal to
// the process, so a loop outlasts whatever may pass.
func (l *Loops) Add(loop func(context.Context) error) { l.loops = append(l.loops, loop) }

// AddShared is Add for work that a service's replicas share. It is ended and run again whenever they change.
func (l *Loops) AddShared(service cluster.Service, work func(context.Context, cluster.Share)) {
	l.Add(func(ctx context.Context) error {
		l.members.WithShare(ctx, service, work)
		return nil
	})
}

// AddOwned is AddShared for work that falls to one replica, by its key.
func (l *Loops) AddOwned(service cluster.Service, key string, work func(context.Context)) {
	l.AddShared(service, func(ctx context.Context, share cluster.Share) {
		if share.Owns(key) {
			work(ctx)
		}
	})
}

// AddDoor is Add for a loop that takes calls from outside. It is stopped before the others, which those calls need.
func (l *Loops) AddDoor(loop func(context.Context) error) { l.doors = append(l.doors, loop) }

func (l *Loops) start(loops []func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() {
			if err := loop(ctx); err != nil && !errors.Is(err, context.Canceled) {
				l.log.Error("stopping: " + err.Error())
				_ = l.shutdown.Shutdown(fx.ExitCode(2))
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}
