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
	log      *slog.Logger
	shutdown fx.Shutdowner
	loops    []func(context.Context) error
}

// Add registers a loop, which must return when its context ends. An error before that is fatal to
// the process, so a loop outlasts whatever may pass.
func (l *Loops) Add(loop func(context.Context) error) { l.loops = append(l.loops, loop) }

func (l *Loops) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, loop := range l.loops {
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
