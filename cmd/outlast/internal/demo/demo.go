// Package demo is `outlast demo`: a short tour on a throwaway Outlast.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli"
	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/examples"
)

// Command returns `outlast demo`.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		GroupID: "server",
		Short:   "Take a short tour on a throwaway Outlast",
		Long: `Start a throwaway Outlast in a temporary folder, run a workflow with a real playbook on it, and
remove it again. It needs ansible-playbook, and touches neither other hosts nor your own Outlast.`,
		Example: "  outlast demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := exec.LookPath("ansible-playbook"); err != nil {
				return errors.New("the demo runs a playbook, and there is no ansible-playbook in PATH: install it with `pipx install ansible-core`, or your system's package ansible-core")
			}
			// A closed terminal or pipe must not end the demo before it has cleaned up.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			t := &tour{cmd: cmd, screen: display.NewScreen(cmd.OutOrStdout(), display.Auto)}
			return t.run(ctx)
		},
	}
}

type tour struct {
	cmd    *cobra.Command
	screen *display.Screen
	server *server
}

func (t *tour) run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "outlast-demo-")
	if err != nil {
		return fmt.Errorf("%w: set TMPDIR to a folder that you can write to", err)
	}
	err = t.show(ctx, dir)
	interrupted := ctx.Err() != nil
	if interrupted {
		t.say("Stopping its jobs and cleaning up.")
	}
	var leftover error
	if t.server != nil {
		leftover = t.server.stop(context.WithoutCancel(ctx))
	}
	if leftover = errors.Join(leftover, os.RemoveAll(dir)); leftover != nil {
		return errors.Join(err, fmt.Errorf("clean up: %w", leftover))
	}
	if interrupted {
		return errors.New("interrupted; the demo has left nothing behind")
	}
	if err != nil {
		return err
	}

	t.say("That Outlast is gone again, folder and all. To run your own, in the source folder:")
	next := display.Table{Indent: 2}
	next.Add(display.Cyan.Text("outlast up"), display.Dim.Text("# then, in another terminal:"))
	next.Add(display.Cyan.Text("outlast apply -f examples/release/outlast.yaml"))
	next.Add(display.Cyan.Text("outlast launch release --follow"))
	t.screen.Table(next)
	return t.screen.Err()
}

func (t *tour) show(ctx context.Context, dir string) error {
	if err := os.CopyFS(filepath.Join(dir, "examples"), examples.Files); err != nil {
		return err
	}
	t.screen.Line(display.Bold.Text("Outlast runs playbooks, commands and workflows. Here is a throwaway one:"))
	t.prompt("up")
	began := time.Now()
	var err error
	if t.server, err = startServer(dir); err != nil {
		return err
	}
	url, err := t.server.awaitReady(ctx)
	if err != nil {
		return err
	}
	t.screen.Line(display.Plain.Textf("Ready at %s after %s.", url, display.Duration(time.Since(began))))

	t.say("A manifest says what there is to run:")
	const manifest = "examples/release/outlast.yaml"
	t.prompt("apply", "-f", manifest)
	if err := t.outlast(ctx, "apply", "-f", filepath.Join(dir, manifest)); err != nil {
		return err
	}

	t.say("After a check, a playbook and a migration run side by side, then join:")
	for _, line := range []string{
		"  check ─┬─ web ─┬─ if both succeed ── announce",
		"         └─ db ──┴─ if either fails ── rollback",
	} {
		t.screen.Line(display.Dim.Text(line))
	}
	launch := []string{"launch", "release", "--follow"}
	t.prompt(launch...)
	return t.outlast(ctx, launch...)
}

func (t *tour) say(words string) {
	t.screen.Line()
	t.screen.Line(display.Bold.Text(words))
}

func (t *tour) prompt(args ...string) {
	t.screen.Line(display.Dim.Text("$ "), display.Cyan.Text("outlast "+strings.Join(args, " ")))
}

// outlast runs a client command. It does not go through cli.Execute, so the user's OUTLAST_
// variables have no say.
func (t *tour) outlast(ctx context.Context, args ...string) error {
	root := cli.Root(t.cmd.Root().Version)
	root.SilenceErrors, root.SilenceUsage = true, true
	// The whole tour is one story, so it goes to one place.
	root.SetOut(t.cmd.OutOrStdout())
	root.SetErr(t.cmd.OutOrStdout())
	root.SetArgs(append(args, "--data", t.server.dataDir))

	// A client would wait for ever for a server that has died.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.server.alive, func() { cancel(context.Cause(t.server.alive)) })()
	err := root.ExecuteContext(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
