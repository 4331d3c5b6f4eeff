package serve

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/service"
	"github.com/outlast-run/outlast/services/agent"
	"github.com/outlast-run/outlast/services/gateway"
	"github.com/outlast-run/outlast/services/history"
)

type upFlags struct {
	data, listen string
	key          keyFlags
	agent        agent.Config
	redis        redisFlags
	door         doorFlags
	noAgent      bool
	noLoginLink  bool
	traces       traceFlags
	log          logFlags
}

func upCommand(version string) *cobra.Command {
	f := upFlags{agent: agent.Config{Name: "local", Version: version}, key: keyFlags{own: true}}
	command := &cobra.Command{
		Use:   "up",
		Short: "Run all of Outlast in one process",
		Long: `Run every service, a NATS server and an agent named "local" in one process.

Stopping it leaves jobs running. Start it again, and they are picked up where they are.`,
		Example: "  outlast up\n  outlast up --data /var/lib/outlast --capacity 50",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return f.run(command, version) },
	}
	flags := command.Flags()
	flags.StringVar(&f.data, "data", "", "the `DIR` that holds everything (default ~/.local/share/outlast)")
	flags.StringVar(&f.listen, "listen", defaultListen, "the `HOST:PORT` for gRPC, REST and the console")
	f.key.register(flags, "", ", made at the first start (default DATA/"+keyFile+")")
	registerNode(flags, &f.agent)
	f.door.register(flags, "")
	f.redis.register(flags)
	flags.BoolVar(&f.noAgent, "no-agent", false, "run no jobs on this machine")
	flags.BoolVar(&f.noLoginLink, "no-login-link", false, "print no link that logs in to the console, as when others read the log")
	f.traces.register(flags)
	f.log.register(flags)
	return command
}

func (f *upFlags) run(command *cobra.Command, version string) error {
	if err := checkCapacity(f.agent); err != nil {
		return err
	}
	log, err := f.log.logger()
	if err != nil {
		return err
	}
	traces, err := f.traces.collector()
	if err != nil {
		return err
	}
	dir, err := f.dataDir()
	if err != nil {
		return err
	}
	release, err := claimDataFolder(dir)
	if err != nil {
		return err
	}
	defer release()
	if err := checkStreamsKept(dir); err != nil {
		return err
	}
	f.key.file = cmp.Or(f.key.file, filepath.Join(dir, keyFile))
	listener, err := listen("--listen", f.listen)
	if err != nil {
		return err
	}
	f.door.AdminTokenFile = filepath.Join(dir, connect.TokenFile)
	if err := f.door.complete(listener); err != nil {
		return err
	}
	f.warnOfChanges(command.ErrOrStderr(), dir)
	nats, err := bus.StartServer(filepath.Join(dir, natsFolder), log)
	if err != nil {
		return err
	}
	defer nats.Stop()
	connection, err := nats.Connect()
	if err != nil {
		return err
	}
	defer connection.Close()

	var j *journal.Journal
	var services []fx.Option
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		services = append(services, modules[name])
	}
	options := []fx.Option{
		fx.Supply(connection, f.redis.config(), history.Config{DataDir: filepath.Join(dir, "history")}, f.door.Config),
		service.Process(service.Replica{Version: version, Weight: cluster.DefaultWeight, Traces: traces, KeyFile: f.key.file}, services...),
		fx.Populate(&j),
	}
	if !f.noAgent {
		f.agent.DataDir = filepath.Join(dir, agentFolder)
		options = append(options, agent.Module, fx.Supply(f.agent),
			fx.Provide(func(inside gateway.Inside) agent.Gateway { return agent.Gateway{ClientConnInterface: inside} }))
	}
	built := false
	err = run(command.Context(), log, func() error {
		built = true
		if err := f.key.settle(command.Context(), j, log); err != nil {
			return err
		}
		return f.announce(command.Context(), command.OutOrStdout(), j, dir)
	}, options...)
	if err == nil && built {
		farewell(command.OutOrStdout(), j)
	}
	return err
}

func (f *upFlags) dataDir() (string, error) {
	if f.data == "" {
		return connect.DefaultDataDir()
	}
	return filepath.Abs(f.data)
}

// warnOfChanges tells of flags that may have been forgotten since the last start. The folder keeps no flags, only their traces.
func (f *upFlags) warnOfChanges(out io.Writer, dir string) {
	text, err := os.ReadFile(filepath.Join(dir, connect.ServerFile))
	if err != nil {
		return // It is the first start.
	}
	anyPort := strings.HasSuffix(f.listen, ":0")
	if last := strings.TrimSpace(string(text)); last != f.door.localURL(f.listen) && !anyPort {
		fmt.Fprintf(out, "Warning: this server was last at %s, where its agents may still look for it. To go back, give the --listen and TLS flags that it had.\n", last)
	}
	if !f.noAgent && !exists(dir, agentFolder) {
		fmt.Fprintln(out, "Warning: this server has had no agent of its own, and now runs jobs, which can read its admin token and key. To prevent that, give --no-agent.")
	}
}

// announce comes before the first call is served, so whoever finds the server ready finds these files.
func (f *upFlags) announce(ctx context.Context, out io.Writer, j *journal.Journal, dir string) error {
	url := f.door.localURL(f.listen)
	if err := renameio.WriteFile(filepath.Join(dir, connect.ServerFile), []byte(url+"\n"), 0o600); err != nil {
		return err
	}
	fmt.Fprintf(out, "Outlast is up at %s\n  data         %s\n  admin token  %s\n", url, dir, filepath.Join(dir, connect.TokenFile))
	fmt.Fprintf(out, "  console      %s\n", f.consoleLink(ctx, j, url))
	if f.data != "" {
		fmt.Fprintf(out, "For the commands in another terminal to find it: export OUTLAST_DATA=%q\n", dir)
	}
	return nil
}

// consoleLink goes without a login if that cannot be stored, as `up` must also start on a full disk.
func (f *upFlags) consoleLink(ctx context.Context, j *journal.Journal, url string) string {
	if f.noLoginLink {
		return url
	}
	ctx, cancel := context.WithTimeout(ctx, 3*bus.RequestTimeout)
	defer cancel()
	var code string
	if j.Update(ctx, func(tx *journal.Tx) error {
		code, _ = account.NewLink(tx, time.Now())
		return nil
	}) != nil {
		return url + "\n               `outlast console` makes a link that logs in."
	}
	return account.LinkURL(url, code) + "\n               It logs in once; `outlast console` makes another."
}

func farewell(out io.Writer, j *journal.Journal) {
	running := 0
	for _, stored := range record.Jobs.All(j) {
		if stored.Status == job.Running && stored.Attempt != nil {
			running++
		}
	}
	if running == 0 {
		fmt.Fprintln(out, "Outlast has stopped. No job was running.")
		return
	}
	fmt.Fprintf(out, "Outlast has stopped, and leaves %s running. Start it again to follow or cancel %s.\n",
		english.Plural(running, "job", ""), english.PluralWord(running, "it", "them"))
}
