package service

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"os"
	"time"

	"go.uber.org/fx"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/audit"
	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/certs"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/tracing"
)

// Replica describes a process to the others.
type Replica struct {
	Version string
	Weight  cluster.Weight
	// Listener serves its one service to the others, who dial Address. Without one, the process
	// holds every service that it calls.
	Listener net.Listener
	Address  string
	// Monitor, if set, serves probes and metrics.
	Monitor net.Listener
	// Identity, if set, secures its calls with the other services, and is offered to Redis.
	Identity *certs.Identity
	// Traces, if set, gets the spans of what it writes in jobs' timelines.
	Traces *tracing.Collector
	// KeyFile, if set, has the key under which secrets are stored.
	KeyFile string
}

func (r Replica) endpoint() rpc.Endpoint {
	if r.Identity == nil {
		return rpc.Endpoint{Listener: r.Listener}
	}
	return rpc.Endpoint{Listener: r.Listener, TLS: r.Identity.Mutual()}
}

// OpenTimeout bounds the wait for NATS when a process starts.
const OpenTimeout = 2 * time.Minute

// Process runs the modules of some services. The application must provide a *bus.Bus and a *slog.Logger.
func Process(replica Replica, services ...fx.Option) fx.Option {
	return fx.Options(
		fx.Supply(replica, launch.MaxJobs, rpc.NewKey(), secret.NewKeeper(replica.KeyFile)),
		fx.Provide(
			fx.Annotate(openJournal, fx.ParamTags(`group:"services"`)),
			fx.Annotate(newMembership, fx.ParamTags(`group:"services"`)),
			func(members *cluster.Membership, key rpc.Key, log *slog.Logger) *rpc.Network {
				return rpc.NewNetwork(members, key, replica.endpoint(), log)
			},
			func(network *rpc.Network) clusterv1.HistoryServiceClient {
				return clusterv1.NewHistoryServiceClient(network.Conn(cluster.History))
			},
			newLoops, newReadiness, newRegistry, newCheckups, openBlobs, definition.NewStore, launch.NewLauncher,
		),
		fx.Options(services...),
		// As a module, it is invoked right after the services and before whatever follows Process.
		fx.Module("process", fx.Invoke(measureReplica, measureJournal, countEnds, countNotifications, countCalls, describeProcess, traceJobs, serveMonitor, run)),
	)
}

func openJournal(services []declaration, lifecycle fx.Lifecycle, b *bus.Bus, replica Replica, log *slog.Logger) (*journal.Journal, error) {
	kinds := []journal.Kind{record.Blobs, record.Keyrings}
	for _, service := range services {
		if kinds = append(kinds, service.reads...); service.reads == nil {
			kinds = nil
			break
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), OpenTimeout)
	defer cancel()
	j, err := journal.Open(ctx, b, journal.Options{Kinds: kinds, Version: replica.Version, Witness: audit.Witness, Log: log})
	if err == nil {
		lifecycle.Append(fx.StopHook(j.Close))
	}
	return j, err
}

func openBlobs(b *bus.Bus, j *journal.Journal) (*blob.Store, error) {
	ctx, cancel := context.WithTimeout(context.Background(), OpenTimeout)
	defer cancel()
	return blob.NewStore(ctx, b, j)
}

func newMembership(services []declaration, b *bus.Bus, replica Replica, key rpc.Key) *cluster.Membership {
	host, _ := os.Hostname() // It is only shown.
	self := &clusterv1.Announcement{
		Replica: rand.Text()[:12], Version: replica.Version, Weight: replica.Weight.Amount, Percent: replica.Weight.Percent,
		Address: replica.Address, KeyHash: key.Hash(), Host: host, Started: timestamppb.Now(),
	}
	for _, service := range services {
		self.Services = append(self.Services, string(service.name))
	}
	return cluster.NewMembership(b, self)
}

func run(lifecycle fx.Lifecycle, replica Replica, j *journal.Journal, network *rpc.Network, members *cluster.Membership, loops *Loops) {
	loops.Add(func(ctx context.Context) error {
		select {
		case <-j.Done():
			return j.Err()
		case <-ctx.Done():
			return nil
		}
	})
	loops.Add(func(ctx context.Context) error {
		members.MindProgress(ctx, j)
		return nil
	})
	var leave, stopLoops, closeDoors func()
	lifecycle.Append(fx.StartStopHook(func() (err error) {
		network.Start()
		if leave, err = members.Join(); err == nil {
			stopLoops, closeDoors = loops.start(loops.loops), loops.start(loops.doors)
		}
		return err
	}, func() {
		// The calls in flight need the loops, and other services answer them only while this is a member.
		members.Withdraw()
		closeDoors()
		if replica.Listener != nil { // Otherwise the loops are the only callers left.
			network.StopServing()
		}
		stopLoops()
		leave()
		network.Stop()
	}))
}
