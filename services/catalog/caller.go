package catalog

import (
	"context"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var callers = fx.Options(
	fx.Provide(fx.Private, access.NewDirectory),
	fx.Invoke(func(network *rpc.Network, j *journal.Journal, directory *access.Directory) {
		outlastv1.RegisterAccessServiceServer(network.Server(cluster.Catalog), &callerServer{journal: j, directory: directory})
	}),
)

type callerServer struct {
	outlastv1.UnimplementedAccessServiceServer
	journal   *journal.Journal
	directory *access.Directory
}

func (s *callerServer) GetCaller(ctx context.Context, _ *outlastv1.GetCallerRequest) (*outlastv1.GetCallerResponse, error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	caller, err := s.directory.Describe(ctx, rpc.Caller(ctx))
	return &outlastv1.GetCallerResponse{Caller: caller}, err
}
