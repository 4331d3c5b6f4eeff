// Package demo is `outlast demo`: a short tour on a throwaway Outlast, which is killed halfway.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
)

// Command returns `outlast demo`.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		GroupID: "server",
		Short:   "See a playbook outlast kill -9 of a throwaway Outlast",
		Long: `Start a throwaway Outlast in a temporary folder, kill it in the middle of a real playbook, start it
again, and see the workflow finish with all its output. It needs ansible-playbook, touches neither
other hosts nor your own Outlast, and leaves nothing behind.`,
		Example: "  outlast demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := exec.LookPath("ansible-playbook"); err != nil {
				return errors.New("the demo runs a playbook, and there is no ansible-playbook in PATH: install it with `pipx install ansible-core`, or your system's package ansible-core")
			}
			// Neither a closed terminal or pipe nor a second Ctrl-C may end the demo before it has
			// cleaned up, as its jobs would outlast it.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			// These stay caught until the exit, as the last words are printed after we return. SIGPIPE
			// is no reason to stop, as a write to the killed server raises it too.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
			return run(ctx, cmd.Root().Version)
		},
	}
}

func run(ctx context.Context, version string) error {
	dir, err := os.MkdirTemp("", "outlast-demo-")
	if err != nil {
		return fmt.Errorf("%w: set TMPDIR to a folder that you can write to", err)
	}
	// A client would wait for ever for a server that has died by itself.
	showing, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	t := newTour(version, &server{dir: dir, died: abort}, &transcript{File: os.Stdout, failed: abort})
	err = t.show(showing)

	interrupted := ctx.Err() != nil
	if interrupted {
		t.say("Stopping its jobs and cleaning up.")
	}
	if leftover := errors.Join(t.server.stop(context.WithoutCancel(ctx)), os.RemoveAll(dir)); leftover != nil {
		return errors.Join(err, fmt.Errorf("clean up: %w", leftover))
	}
	if interrupted {
		return errors.New("interrupted; the demo has left nothing behind")
	}
	if err != nil {
		return err
	}

	t.say("That Outlast is gone, folder and all. To run your own, in the source folder:")
	next := display.Table{Indent: 2}
	next.Add(display.Cyan.Text("outlast up"), display.Dim.Text("# then, in another terminal:"))
	next.Add(display.Cyan.Text("outlast apply -f " + manifest))
	next.Add(display.Cyan.Text("outlast launch release --follow"))
	t.screen.Table(next)
	return t.screen.Err()
}
