package gateway

import (
	"net"
	"net/url"
	"time"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/certs"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// Config is what the module needs.
type Config struct {
	Listener net.Listener
	// Certificate, if set, puts TLS on the listener.
	Certificate *certs.Pair
	// AdminTokenFile, if set, holds a token that is to be the admin's, and JoinTokenFile one with which agents may
	// enrol. One that is missing is made.
	AdminTokenFile, JoinTokenFile string
	// StopDelay is how long it goes on serving once it is told to stop, while it says that it is not ready. It should
	// cover the time that a load balancer takes to notice.
	StopDelay time.Duration
	// NATSMonitors are the monitoring ports of the NATS servers, where `outlast doctor` reads their settings.
	NATSMonitors []*url.URL
}

// Module is the gateway. It provides Inside.
var Module = service.Module(cluster.Gateway, []journal.Kind{record.Definitions, record.Guards, record.OIDCUsers, record.Tokens, record.LoginLinks, record.Passes, record.Identities, record.JoinTokens, record.Leaders, record.Nodes, record.Pauses, record.Outboxes},
	fx.Provide(fx.Private, chunks.OpenAtStart, newLeaderClient, newInstallation, newCallTimer, newPublicMetrics, newDoctorServer, newRouter, access.NewDirectory, openDoor, newServer),
	fx.Provide(newInside),
	fx.Invoke(registerAdminToken, registerJoinToken),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, s *server, d *doctorServer, j *journal.Journal, members *cluster.Membership) {
		outlastv1.RegisterReplicaServiceServer(network.Server(cluster.Gateway), &replicaServer{journal: j, members: members})
		outlastv1.RegisterDoctorServiceServer(network.Server(cluster.Gateway), d)
		loops.AddDoor(s.serve)
	}),
)

func newLeaderClient(network *rpc.Network) clusterv1.LeaderServiceClient {
	return clusterv1.NewLeaderServiceClient(network.Conn(cluster.TaskManager))
}
