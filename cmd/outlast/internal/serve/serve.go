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
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/seconds"
	"github.com/outlast-run/outlast/internal/service"
	"github.com/outlast-run/outlast/services/catalog"
	"github.com/outlast-run/outlast/services/dependencymanager"
	"github.com/outlast-run/outlast/services/eventingest"
	"github.com/outlast-run/outlast/services/gateway"
	"github.com/outlast-run/outlast/services/history"
	"github.com/outlast-run/outlast/services/notifier"
	"github.com/outlast-run/outlast/services/placement"
	"github.com/outlast-run/outlast/services/reaper"
	"github.com/outlast-run/outlast/services/taskmanager"
	"github.com/outlast-run/outlast/services/triggers"
	"github.com/outlast-run/outlast/services/workflowmanager"
)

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
	cluster.Triggers:          triggers.Module,
	cluster.Notifier:          notifier.Module,
}

type serveFlags struct {
	listen, advertise, monitor, data string
	key                              keyFlags
	weight                           cluster.Weight
	nats                             natsFlags
	redis                            redisFlags
	door                             doorFlags
	natsMonitors                     []string
	traces                           traceFlags
	log                              logFlags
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
  placement, event-ingest, reaper

Schedules and webhooks also need triggers, and notifications a notifier.`,
		Example: `  outlast serve task-manager --nats nats://nats.example:4222
  outlast serve catalog --key-file secret.key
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
	f.nats.register(flags, "nats://127.0.0.1:4222")
	flags.StringVar(&f.listen, "listen", "", "the `HOST:PORT` to serve on (default "+defaultListen+" for a gateway, else a free port on 127.0.0.1)")
	flags.StringVar(&f.advertise, "advertise", "", "the `HOST:PORT` at which other services reach this one (default: from --listen, or the address that reaches NATS)")
	flags.StringVar(&f.monitor, "monitor-listen", "", "the `HOST:PORT` for this process's /healthz, /readyz and /metrics, in plain HTTP and with no token")
	flags.TextVar(&f.weight, "weight", cluster.DefaultWeight, "this replica's `WEIGHT`: a number that counts against the others', or a fixed share such as 10%")
	flags.StringVar(&f.data, "data", "", "history only: the `DIR` for its database")
	f.key.register(flags, "catalog, task-manager, triggers and notifier only: ", "")
	flags.StringVar(&f.door.AdminTokenFile, "admin-token-file", "", "gateway only: the `FILE` with the admin's token, made if it is missing")
	flags.StringVar(&f.door.JoinTokenFile, "join-token-file", "", "gateway only: the `FILE` with a token that lets agents enrol, made if it is missing")
	flags.Var((*seconds.Flag)(&f.door.StopDelay), "stop-delay", "gateway only: how long it serves on when told to stop, until a load balancer has noticed")
	flags.StringSliceVar(&f.natsMonitors, "nats-monitor", nil, "gateway only: the `URL` of each NATS server's http_port, with commas between, where \"outlast doctor\" reads its settings")
	f.door.register(flags, "gateway only: ")
	f.redis.register(flags)
	f.traces.register(flags)
	f.log.register(flags)
	return command
}

func (f *serveFlags) run(command *cobra.Command, name cluster.Service, version string) error {
	log, err := f.log.logger()
	if err != nil {
		return err
	}
	if name == cluster.History && f.data == "" {
		return errors.New("history keeps a database on disk; give it a folder with --data")
	}
	traces, err := f.traces.collector()
	if err != nil {
		return err
	}
	if f.door.NATSMonitors, err = parseNATSMonitors(f.natsMonitors); err != nil {
		return err
	}
	listener, err := f.listenAs(name)
	if err != nil {
		return err
	}
	connection, identity, err := f.nats.connect(command.Context(), log)
	if err != nil {
		return err
	}
	defer connection.Close()
	address, err := f.addressOf(name, listener, connection)
	if err != nil {
		return err
	}

	services := []fx.Option{modules[name]}
	if name != cluster.Gateway {
		// A service that takes no calls still answers health checks.
		services = append(services, fx.Module("health", fx.Invoke(func(network *rpc.Network) { network.Server(name) })))
	}
	replica := service.Replica{Version: version, Weight: f.weight, Listener: listener, Address: address, Identity: identity, Traces: traces}
	if name.HoldsKey() {
		replica.KeyFile = f.key.file
	}
	if f.monitor != "" {
		if replica.Monitor, err = listen("--monitor-listen", f.monitor); err != nil {
			return err
		}
	}
	var j *journal.Journal
	return run(command.Context(), log, func() error {
		if name.HoldsKey() {
			if err := f.key.settle(command.Context(), j, log); err != nil {
				return err
			}
		}
		log.Info("serving", "service", name, "address", listener.Addr().String(), "version", version)
		return nil
	},
		fx.Supply(connection, f.redis.config(), history.Config{DataDir: f.data}, f.door.Config),
		service.Process(replica, services...), fx.Populate(&j))
}

func (f *serveFlags) listenAs(name cluster.Service) (listener net.Listener, err error) {
	if name == cluster.Gateway {
		if listener, err = listen("--listen", cmp.Or(f.listen, defaultListen)); err == nil {
			err = f.door.complete(listener)
		}
	} else if listener, err = listen("--listen", cmp.Or(f.listen, "127.0.0.1:0")); err == nil && f.nats.identityDir == "" {
		err = f.door.checkPlaintext(listener, "--cluster-tls")
	}
	return listener, err
}

// addressOf takes the way to NATS for the way to the other services, if the listener has no address of its own.
func (f *serveFlags) addressOf(name cluster.Service, listener net.Listener, connection *bus.Bus) (string, error) {
	own := *listener.Addr().(*net.TCPAddr)
	if f.advertise != "" || !own.IP.IsUnspecified() {
		return cmp.Or(f.advertise, own.String()), nil
	}
	host, _, _ := net.SplitHostPort(connection.Conn.LocalAddr())
	if own.IP = net.ParseIP(host); name != cluster.Gateway && (own.IP == nil || own.IP.IsLoopback()) {
		return "", fmt.Errorf("other services cannot dial %s; say with --advertise HOST:PORT where they reach this one", listener.Addr())
	}
	return own.String(), nil
}
