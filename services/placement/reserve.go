package placement

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/journal"
)

type reserveServer struct {
	clusterv1.UnimplementedPlacementServiceServer
	view *view
}

func (s *reserveServer) Reserve(ctx context.Context, request *clusterv1.ReserveRequest) (*clusterv1.ReserveResponse, error) {
	if err := s.view.journal.WaitFor(ctx, journal.Position(request.Position)); err != nil {
		return nil, err
	}
	response := &clusterv1.ReserveResponse{Reserved: map[string]*storev1.Attempt{}}
	return response, s.view.current(ctx, func() error {
		for _, attempt := range request.Abandoned {
			if err := s.view.ledger.Release(ctx, attempt); err != nil {
				return err
			}
		}
		for _, demand := range request.Demands {
			if err := s.reserve(ctx, demand, response); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *reserveServer) reserve(ctx context.Context, demand *clusterv1.Demand, response *clusterv1.ReserveResponse) error {
	fleet, ledger := s.view.fleet, s.view.ledger
	// It goes round again only if another replica took the room between the two calls to the ledger.
	for {
		now := time.Now()
		loads, nextLapse, err := ledger.Loads(ctx, fleet.Counters(demand.InstanceGroups), now)
		if err != nil {
			return err
		}
		attempt := fleet.Choose(demand.InstanceGroups, demand.Impact, demand.LastResort, loads)
		if attempt == nil {
			if !nextLapse.IsZero() {
				response.RetryAfter = durationpb.New(nextLapse.Sub(now))
			}
			return nil
		}
		attempt.Id = demand.AttemptId
		reserved, err := ledger.Reserve(ctx, attempt.Id, attempt.Charges, now)
		if reserved {
			response.Reserved[attempt.Id] = attempt
		}
		if reserved || err != nil {
			return err
		}
	}
}
