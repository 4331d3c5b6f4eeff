package demo

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli"
	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/examples"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// What the tour knows of its example.
const (
	manifest         = "examples/release/outlast.yaml"
	playbookTemplate = "deploy"
	// The playbook waits before it writes its pages while the first file is there, and after that
	// while the second is. So the server dies and returns in its middle, however slow the machine.
	holdBefore, holdAfter = "draining", "warming"
	heldTask              = "TASK [Wait for visitors to leave]"
)

var pages = []string{"web1.html", "web2.html", "web3.html"}

// beat gives a person time to read. Nothing depends on it.
const beat = 700 * time.Millisecond

type tour struct {
	version string
	server  *server
	// www is the folder that the playbook deploys to.
	www    string
	out    *transcript
	screen *display.Screen
}

func newTour(version string, s *server, out *transcript) *tour {
	return &tour{version: version, server: s, www: filepath.Join(s.dir, "www"), out: out, screen: display.NewScreen(out, display.Auto)}
}

func (t *tour) show(ctx context.Context) error {
	for _, scene := range []func(context.Context) error{t.unpack, t.introduce, t.release, t.showReceipt} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *tour) unpack(context.Context) error {
	return errors.Join(
		os.CopyFS(filepath.Join(t.server.dir, "examples"), examples.Files),
		os.Mkdir(t.www, 0o700),
		os.WriteFile(filepath.Join(t.www, holdBefore), nil, 0o600),
		os.WriteFile(filepath.Join(t.www, holdAfter), nil, 0o600))
}

func (t *tour) introduce(ctx context.Context) error {
	t.screen.Line(display.Bold.Text("Outlast runs playbooks, commands and workflows. Here is a throwaway one:"))
	t.prompt("outlast up &")
	began := time.Now()
	url, err := t.server.up(ctx)
	if err != nil {
		return err
	}
	t.screen.Line(display.Plain.Textf("Ready at %s after %s, as process %d.", url, display.Duration(time.Since(began)), t.server.process.Pid))

	t.say("A manifest says what there is to run:")
	t.prompt("outlast apply -f " + manifest)
	return t.outlast(ctx, "apply", "-f", filepath.Join(t.server.dir, manifest))
}

// release follows the workflow with one client from start to end, while the server is killed under it.
func (t *tour) release(ctx context.Context) error {
	t.say("After a check, a playbook and a migration run side by side, then join:")
	t.screen.Line(display.Dim.Text("  check ─┬─ web ─┬─ if both succeed ── announce"))
	t.screen.Line(display.Dim.Text("         └─ db ──┴─ if either fails ── rollback"))
	t.prompt("outlast launch release -e www=" + t.www + " --follow")

	// JSON takes any path as it is, which KEY=VALUE would split at a space.
	variables, err := json.Marshal(map[string]string{"www": t.www})
	if err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		err := t.outlast(ctx, "launch", "release", "-e", string(variables), "--follow")
		// The workflow succeeds by its rollback, too.
		if err == nil && !t.out.shows("The release is live.")() {
			return errors.New("the demo's release failed: its output above says why")
		}
		return err
	})
	tasks.Go(func() error {
		if err := t.kill(ctx); err != nil {
			return err
		}
		if err := t.watchPages(ctx); err != nil {
			return err
		}
		return t.revive(ctx)
	})
	return tasks.Wait()
}

func (t *tour) kill(ctx context.Context) error {
	if err := await(ctx, "the playbook to get under way", t.out.shows(heldTask)); err != nil {
		return err
	}
	t.pause(ctx)
	t.say("In the middle of the playbook, all of Outlast dies, its agent too:")
	t.screen.Line(display.Dim.Text("$ "), display.Red.Textf("kill -9 %d", t.server.process.Pid))
	t.server.end(syscall.SIGKILL)
	return await(ctx, "the client to miss its server", t.out.shows("Reconnecting"))
}

// watchPages shows the playbook's work by what it does to its hosts, since nothing is left to ask.
func (t *tour) watchPages(ctx context.Context) error {
	killed := time.Now()
	if err := os.Remove(filepath.Join(t.www, holdBefore)); err != nil {
		return err
	}
	t.say("There is no server now, yet the playbook goes on. Watch its pages appear:")
	for _, name := range pages {
		var page []byte
		err := await(ctx, "the playbook to write "+name, func() bool {
			page, _ = os.ReadFile(filepath.Join(t.www, name))
			return len(page) > 0
		})
		if err != nil {
			return err
		}
		t.screen.Line(display.Dim.Textf("  dead for %.1fs  ", time.Since(killed).Seconds()), display.Green.Text("www/"+name),
			display.Plain.Text("  "+strings.TrimSpace(string(page))))
	}
	t.pause(ctx)
	return nil
}

func (t *tour) revive(ctx context.Context) error {
	t.say("Start it again. The output goes on at the byte where it stopped:")
	t.prompt("outlast up &")
	if _, err := t.server.up(ctx); err != nil {
		return err
	}
	if err := await(ctx, "the output to go on", t.out.shows("changed: [web3]")); err != nil {
		return err
	}
	return os.Remove(filepath.Join(t.www, holdAfter))
}

func (t *tour) showReceipt(ctx context.Context) error {
	var id string
	err := t.server.call(ctx, func(ctx context.Context, jobs outlastv1.JobServiceClient) error {
		page, err := jobs.ListJobs(ctx, &outlastv1.ListJobsRequest{Template: playbookTemplate})
		for _, job := range page.GetJobs() {
			id = display.ID(job.Id)
		}
		return err
	})
	if err != nil {
		return err
	}
	t.pause(ctx)
	t.say("The playbook ran once, and has a receipt for every byte of its output:")
	t.prompt("outlast job " + id)
	return t.outlast(ctx, "job", id)
}

func (t *tour) say(words string) {
	t.screen.Line()
	t.screen.Line(display.Bold.Text(words))
}

func (t *tour) prompt(command string) {
	t.screen.Line(display.Dim.Text("$ "), display.Cyan.Text(command))
}

func (t *tour) pause(ctx context.Context) {
	if t.screen.Terminal {
		select {
		case <-time.After(beat):
		case <-ctx.Done():
		}
	}
}

// outlast runs a client command. It does not go through cli.Execute, so the user's OUTLAST_
// variables have no say.
func (t *tour) outlast(ctx context.Context, args ...string) error {
	root := cli.Root(t.version)
	root.SilenceErrors, root.SilenceUsage = true, true
	// The whole tour is one story, so it goes to one place.
	root.SetOut(t.out)
	root.SetErr(t.out)
	root.SetArgs(append(args, "--data", t.server.dataDir()))
	err := root.ExecuteContext(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
