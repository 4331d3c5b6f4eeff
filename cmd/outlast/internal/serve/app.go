// Package serve holds the commands that run a part of Outlast: up, serve and agent.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/dig"
	"go.uber.org/fx"
)

const (
	defaultListen = "127.0.0.1:7700"
	stopTimeout   = 50 * time.Second
)

// Commands returns those that set Outlast up and run it, and the hidden ones that pods run.
func Commands(version string) []*cobra.Command {
	commands := []*cobra.Command{upCommand(version), serveCommand(version), agentCommand(version), secretsCommand(), restoreCommand(version)}
	for _, command := range commands {
		command.GroupID = "server"
	}
	return append(commands, podCommand(version), copyCommand())
}

type logFlags struct{ level, format string }

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "log-level", "info", "the least `LEVEL` to log: debug, info, warn or error")
	flags.StringVar(&f.format, "log-format", "text", "the `FORMAT` of the log: text or json")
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

// run builds an application, calls built, and runs it until ctx ends or it stops itself.
func run(ctx context.Context, log *slog.Logger, built func() error, options ...fx.Option) error {
	app := fx.New(fx.NopLogger, fx.Supply(log), fx.StopTimeout(stopTimeout), fx.Options(options...))
	if err := app.Err(); err != nil {
		return dig.RootCause(err)
	}
	if err := built(); err != nil {
		return err
	}
	if err := app.Start(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	var failure error
	select {
	case <-ctx.Done():
	case stopped := <-app.Wait():
		if stopped.ExitCode != 0 {
			failure = errors.New("stopped because of the error above")
		}
	}
	stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), app.StopTimeout())
	defer cancel()
	return errors.Join(failure, app.Stop(stopCtx))
}
