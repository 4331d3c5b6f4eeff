package service

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"time"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/pkg/blob"
	"github.com/outlast-run/outlast/pkg/bus"
	"github.com/outlast-run/outlast/pkg/cluster"
	"github.com/outlast-run/outlast/pkg/definition"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/launch"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/rpc"
)

// Replica describes a process to the others.
type Replica struct {
	Version string
	// Weight is its share of the work, relative to the other replicas of its service.
	Weight uint32
	// Listener serves its one service to the others, who dial Address. Without one, the process
	// holds every service that it calls.
	Listener net.Listener
	Address  string
}

// OpenTimeout bounds the wait for NATS when a process starts.
const OpenTimeout = 2 * time.Minute

// Process runs the modules of some services. The application must provide a *bus.Bus and a *slog.Logger.
func Process(replica Replica, services ...fx.Option) fx.Option {
	return fx.Options(
		fx.Supply(replica, rpc.NewKey()),
		fx.Provide(
			fx.Annotate(openJournal, fx.ParamTags(`group:"services"`)),
			fx.Annotate(newMembership, fx.ParamTags(`group:"services"`)),
			func(members *cluster.Membership, key rpc.Key, log *slog.Logger) *rpc.Network {
				return rpc.NewNetwork(members, key, replica.Listener, log)
			},
			func(log *slog.Logger, shutdown fx.Shutdowner) *Loops { return &Loops{log: log, shutdown: shutdown} },
			openBlobs, definition.NewStore, launch.NewLauncher,
		),
		fx.Options(services...),
		// As a module, it is invoked right after the services and before whatever follows Process.
		fx.Module("process", fx.Invoke(run)),
	)
}

func openJournal(services []declaration, lifecycle fx.Lifecycle, b *bus.Bus, log *slog.Logger) (*journal.Journal, error) {
	kinds := []journal.Kind{record.Blobs}
	for _, service := range services {
		if kinds = append(kinds, service.reads...); service.reads == nil {
			kinds = nil
			break
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), OpenTimeout)
	defer cancel()
	j, err := journal.Open(ctx, b, journal.Options{Kinds: kinds, Log: log})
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
	self := &clusterv1.Announcement{
		Replica: rand.Text()[:12], Version: replica.Version, Weight: replica.Weight,
		Address: replica.Address, KeyHash: key.Hash(),
	}
	for _, service := range services {
		self.Services = append(self.Services, string(service.name))
	}
	return cluster.NewMembership(b, self)
}

func run(lifecycle fx.Lifecycle, j *journal.Journal, network *rpc.Network, members *cluster.Membership, loops *Loops) {
	loops.Add(func(ctx context.Context) error {
		select {
		case <-j.Done():
			return j.Err()
		case <-ctx.Done():
			return nil
		}
	})
	var leave, stopLoops func()
	lifecycle.Append(fx.StartStopHook(func() (err error) {
		network.Start()
		if leave, err = members.Join(); err == nil {
			stopLoops = loops.start()
		}
		return err
	}, func() {
		stopLoops()
		leave()
		network.Stop()
	}))
}
