package taskmanager

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Module is the task-manager service.
var Module = service.Module(cluster.TaskManager, launch.Reads(record.Names, record.Requests, record.Nodes, record.Leaders, record.Facts, record.Pauses, record.Passes, record.Timetables),
	fx.Provide(fx.Private, newJobServer, newClaimServer, newCandidate),
	fx.Invoke(func(network *rpc.Network, loops *service.Loops, jobs *jobServer, claims *claimServer, candidate *candidate) {
		server := network.Server(cluster.TaskManager)
		outlastv1.RegisterJobServiceServer(server, jobs)
		clusterv1.RegisterAgentServiceServer(server, claims)
		clusterv1.RegisterLeaderServiceServer(server, &leaderServer{candidate: candidate, network: network})
		outlastv1.RegisterQueueServiceServer(server, &pauseServer{journal: candidate.journal})
		loops.Add(candidate.stand)
	}, (*candidate).showMetrics),
)
