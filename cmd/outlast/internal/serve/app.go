// Package serve holds the commands that run a part of Outlast: up, serve and agent.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/dig"
	"go.uber.org/fx"
	"golang.org/x/term"

	"github.com/outlast-run/outlast/cmd/outlast/internal/completion"
)

const (
	defaultListen = "127.0.0.1:7700"
	stopTimeout   = 50 * time.Second
)

// Commands returns those that set Outlast up and run it, and the hidden ones that pods run.
func Commands(version string) []*cobra.Command {
	commands := []*cobra.Command{upCommand(version), serveCommand(version), agentCommand(version)}
	for _, daemon := range commands {
		daemon.PreRun = func(*cobra.Command, []string) { surviveHangUps() }
	}
	commands = append(commands, secretsCommand(), restoreCommand(version))
	for _, command := range commands {
		command.GroupID = "server"
	}
	return append(commands, podCommand(version), copyCommand())
}

// surviveHangUps is for a daemon, which SIGHUP asks to reload. Only on a terminal does it mean that the user has gone.
func surviveHangUps() {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		// Hooks and jobs would inherit signal.Ignore.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

type logFlags struct{ level, format string }

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "log-level", "info", "the least `LEVEL` to log: debug, info, warn or error")
	flags.StringVar(&f.format, "log-format", "text", "the `FORMAT` of the log: text or json")
	completion.Offer(flags, "log-level", "debug", "info", "warn", "error")
	completion.Offer(flags, "log-format", "text", "json")
}

func (f *logFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, fmt.Errorf("--log-level %q is unknown; give debug, info, warn or error", f.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.format {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, fmt.Errorf("--log-format %q is unknown; give text or json", f.format)
}

func listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is in use; stop what listens there, or choose another with %s", address, flag)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %q: %w; give %s as HOST:PORT", address, errors.Unwrap(err), flag)
	}
	return listener, nil
}

// run builds an application, calls built, and runs it until ctx ends or it stops itself. If ctx ends first, built is never called.
func run(ctx context.Context, log *slog.Logger, built func() error, options ...fx.Option) error {
	// Building waits for NATS for minutes, and has taken on no work that a stop would have to hand over.
	building := make(chan *fx.App, 1)
	go func() {
		building <- fx.New(fx.NopLogger, fx.Supply(log), fx.StopTimeout(stopTimeout), fx.Options(options...))
	}()
	var app *fx.App
	select {
	case app = <-building:
	case <-ctx.Done():
		return nil
	}
	if err := app.Err(); err != nil {
		return dig.RootCause(err)
	}
	if err := built(); err != nil {
		return err
	}
	if err := app.Start(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	stopping := app.Wait()
	// From here on fx catches signals too, and would swallow a second Ctrl-C. SIGTERM stays caught, as a pod must send its output.
	defer context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })()
	var failure error
	select {
	case <-ctx.Done():
	case stopped := <-stopping:
		if stopped.ExitCode != 0 {
			failure = errors.New("stopped because of the error above")
		}
	}
	stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), app.StopTimeout())
	defer cancel()
	return errors.Join(failure, app.Stop(stopCtx))
}
