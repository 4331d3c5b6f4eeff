package serve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/pkg/bus"
	"github.com/outlast-run/outlast/pkg/cluster"
	"github.com/outlast-run/outlast/pkg/rpc"
	"github.com/outlast-run/outlast/pkg/service"
	"github.com/outlast-run/outlast/services/catalog"
	"github.com/outlast-run/outlast/services/dependencymanager"
	"github.com/outlast-run/outlast/services/eventingest"
	"github.com/outlast-run/outlast/services/gateway"
	"github.com/outlast-run/outlast/services/history"
	"github.com/outlast-run/outlast/services/placement"
	"github.com/outlast-run/outlast/services/reaper"
	"github.com/outlast-run/outlast/services/taskmanager"
	"github.com/outlast-run/outlast/services/workflowmanager"
)

const defaultWeight = 100

var modules = map[cluster.Service]fx.Option{
	cluster.Gateway:           gateway.Module,
	cluster.Catalog:           catalog.Module,
	cluster.History:           history.Module,
	cluster.DependencyManager: dependencymanager.Module,
	cluster.TaskManager:       taskmanager.Module,
	cluster.WorkflowManager:   workflowmanager.Module,
	cluster.Placement:         placement.Module,
	cluster.EventIngest:       eventingest.Module,
	cluster.Reaper:            reaper.Module,
}

type serveFlags struct {
	nats, listen, advertise, data, adminTokenFile string
	natsReplicas                                  int
	weight                                        uint32
	placement                                     placement.Config
	log                                           logFlags
}

func serveCommand(version string) *cobra.Command {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		names = append(names, string(name))
	}
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve SERVICE",
		Short: "Run one service, against a NATS server of your own",
		Long: `Run one replica of a service. Replicas find each other through NATS, which needs JetStream
with sync_interval: always. An installation needs at least one of each:

  gateway, catalog, history, dependency-manager, task-manager, workflow-manager,
  placement, event-ingest, reaper`,
		Example: `  outlast serve task-manager --nats nats://nats.example:4222
  outlast serve history --data /var/lib/outlast/history
  outlast serve gateway --admin-token-file admin.token`,
		ValidArgs: names,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(names, args[0]) {
				return fmt.Errorf("name one service to run: %s", strings.Join(names, ", "))
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			return f.run(command, cluster.Service(args[0]), version)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.nats, "nats", "nats://127.0.0.1:4222", "the `URL` of NATS, or several with commas between")
	flags.IntVar(&f.natsReplicas, "nats-replicas", 1, "how many NATS servers keep each stream, when it is first created")
	flags.StringVar(&f.listen, "listen", "", "the `HOST:PORT` to serve on (default "+defaultListen+" for a gateway, else a free port on 127.0.0.1)")
	flags.StringVar(&f.advertise, "advertise", "", "the `HOST:PORT` at which other services reach this one (default: that of --listen)")
	flags.Uint32Var(&f.weight, "weight", defaultWeight, "this replica's share of the work, relative to the others of its service")
	flags.StringVar(&f.data, "data", "", "history only: the `DIR` for its database")
	flags.StringVar(&f.adminTokenFile, "admin-token-file", "", "gateway only: the `FILE` with the admin's token, made if it is missing")
	registerRedis(flags, &f.placement)
	f.log.register(flags)
	return command
}

func registerRedis(flags *pflag.FlagSet, config *placement.Config) {
	flags.StringVar(&config.Redis, "redis", "", "the `URL` of the Redis in which placement keeps its reservations (default: in memory)")
}

func (f *serveFlags) run(command *cobra.Command, name cluster.Service, version string) error {
	log, err := f.log.logger()
	if err != nil {
		return err
	}
	if name == cluster.History && f.data == "" {
		return errors.New("history keeps a database on disk; give it a folder with --data")
	}
	fallback := "127.0.0.1:0"
	if name == cluster.Gateway {
		fallback = defaultListen
	}
	listener, err := listen(cmp.Or(f.listen, fallback))
	if err != nil {
		return err
	}
	if name != cluster.Gateway && f.advertise == "" && listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return fmt.Errorf("other services cannot dial %s; say with --advertise HOST:PORT where they reach this one", listener.Addr())
	}
	connection, err := bus.Connect(f.nats, f.natsReplicas, log)
	if err != nil {
		return err
	}
	defer connection.Close()

	services := []fx.Option{modules[name]}
	if name != cluster.Gateway {
		// A service that takes no calls still answers health checks.
		services = append(services, fx.Module("health", fx.Invoke(func(network *rpc.Network) { network.Server(name) })))
	}
	replica := service.Replica{Version: version, Weight: f.weight, Listener: listener, Address: cmp.Or(f.advertise, listener.Addr().String())}
	return run(command.Context(), log, func() error {
		log.Info("serving", "service", name, "address", listener.Addr().String(), "version", version)
		return nil
	},
		fx.Supply(connection, f.placement, history.Config{DataDir: f.data}, gateway.Config{Listener: listener, AdminTokenFile: f.adminTokenFile}),
		service.Process(replica, services...))
}
