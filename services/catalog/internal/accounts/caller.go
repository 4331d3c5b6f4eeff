package accounts

import (
	"context"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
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
