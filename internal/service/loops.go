package service

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"go.uber.org/fx"
)

// Loops runs the services' background work from the start of the process to its stop.
type Loops struct {
	log          *slog.Logger
	shutdown     fx.Shutdowner
	loops, doors []func(context.Context) error
}

// Add registers a loop, which must return when its context ends. An error before that is fatal to
// the process, so a loop outlasts whatever may pass.
func (l *Loops) Add(loop func(context.Context) error) { l.loops = append(l.loops, loop) }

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
