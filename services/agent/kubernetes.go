//go:build linux

package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"go.uber.org/fx"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/kube"
)

// KubernetesModule runs the agent of container groups. It needs what Module does, and a Kubernetes. Of several
// with one name, the server takes one, and the others stand by.
var KubernetesModule = fx.Module("kubernetes",
	fx.Provide(newGroupAgent),
	fx.Invoke(func(lifecycle fx.Lifecycle, g *groupAgent) {
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		lifecycle.Append(fx.StartStopHook(func() { running.Go(func() { g.run(ctx) }) }, func() { cancel(); running.Wait() }))
	}),
)

type groupAgent struct {
	hello    *clusterv1.Hello
	settings kube.Settings
	api      *kube.API
	server   *uplink
	log      *slog.Logger
}

func newGroupAgent(config Config, cluster Kubernetes, gateway Gateway, log *slog.Logger, shutdowner fx.Shutdowner) (*groupAgent, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	log = log.With("node", config.Name)
	api, err := kube.Connect(cluster.Kubeconfig, config.Version, log)
	server := newUplink(gateway, log, shutdowner)
	if config.Enrols {
		server.callThrough(newEnrolment(gateway, config.Name, "", true))
	}
	return &groupAgent{
		hello: &clusterv1.Hello{
			Node: config.Name, DataId: rand.Text(), Capacity: int32(cmp.Or(config.Capacity, maxCapacity)), Groups: config.Groups, Version: config.Version,
			Profile: &storev1.Profile{Kubernetes: true, Labels: config.Labels},
		},
		settings: kube.Settings{Node: config.Name, Server: cluster.PodServer, Authorities: cluster.PodAuthorities, Image: cluster.Image},
		api:      api, server: server, log: log,
	}, err
}

func (g *groupAgent) run(ctx context.Context) {
	var told codes.Code
	for failures := 0; ; failures++ {
		connected, err := g.converse(ctx)
		if connected {
			failures, told = 0, codes.OK
		}
		switch code := status.Code(err); {
		case ctx.Err() != nil:
			return
		case refusesToken(err):
			g.server.quit(err)
			return
		case code == told:
		case code == codes.AlreadyExists:
			g.log.Info("standing by, as another agent is connected under this name")
		default:
			g.log.Warn("cannot reach the server; pods run on, and the agent keeps trying", "reason", status.Convert(err).Message())
		}
		if told = status.Code(err); pause(ctx, failures) != nil {
			return
		}
		g.server.redial()
	}
}

func (g *groupAgent) converse(ctx context.Context) (connected bool, err error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	stream, answer, err := g.server.greet(ctx, hangUp, g.hello)
	if err != nil {
		return false, err
	}
	g.log.Info("connected to the server", "groups", g.hello.Groups, "namespaces", answer.Namespaces)
	go keepAlive(ctx, stream, answer.ReportInterval.AsDuration())
	kube.NewController(g.api, g.server, g.settings, answer.Journal, g.log).Run(ctx, func(yield func(*clusterv1.SynchronizeResponse) bool) {
		for err == nil && yield(answer) {
			answer, err = stream.Recv()
		}
	})
	return true, err
}

// keepAlive sends empty reports. They are no evidence against a pod, which claims under an identity of its own.
func keepAlive(ctx context.Context, stream clusterv1.AgentService_SynchronizeClient, interval time.Duration) {
	report := &clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Report{Report: &clusterv1.Report{}}}
	for ticks := time.Tick(cmp.Or(interval, defaultReportInterval)); stream.Send(report) == nil; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
