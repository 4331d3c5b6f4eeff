package placement

import (
	"context"
	"time"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/pkg/journal"
)

type reserveServer struct {
	clusterv1.UnimplementedPlacementServiceServer
	view *view
}

func (s *reserveServer) Reserve(ctx context.Context, request *clusterv1.ReserveRequest) (response *clusterv1.ReserveResponse, err error) {
	err = s.from(ctx, request.Position, func() (err error) {
		response, err = s.view.fleet.Reserve(ctx, s.view.ledger, request, time.Now())
		return err
	})
	return response, err
}

func (s *reserveServer) Diagnose(ctx context.Context, request *clusterv1.DiagnoseRequest) (*clusterv1.DiagnoseResponse, error) {
	response := &clusterv1.DiagnoseResponse{}
	return response, s.from(ctx, request.Position, func() error {
		for _, demand := range request.Demands {
			wait, err := s.view.fleet.Diagnose(ctx, s.view.ledger, demand, time.Now())
			if err != nil {
				return err
			}
			response.Waits = append(response.Waits, wait)
		}
		return nil
	})
}

// from runs use on a view that has reached a position.
func (s *reserveServer) from(ctx context.Context, position uint64, use func() error) error {
	if err := s.view.journal.WaitFor(ctx, journal.Position(position)); err != nil {
		return err
	}
	return s.view.current(ctx, use)
}
