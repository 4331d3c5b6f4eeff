package placement

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/services/internal/ledger"
)

// reserveServer never calls the ledger under the view's lock, so a Redis that hangs holds up no agent.
type reserveServer struct {
	clusterv1.UnimplementedPlacementServiceServer
	view    *view
	ledger  ledger.Ledger
	version string
}

func (s *reserveServer) Reserve(ctx context.Context, request *clusterv1.ReserveRequest) (*clusterv1.ReserveResponse, error) {
	book, err := s.ledger.Exchange(ctx, ledger.Change{}, time.Now())
	// It goes round again only if another replica changed the ledger in between.
	for err == nil {
		var response *clusterv1.ReserveResponse
		var change ledger.Change
		err = s.view.reaching(ctx, max(journal.Position(request.Position), book.Position), func() {
			response, change = s.view.plan(request, book.Open)
		})
		if err == nil && len(change.Settled)+len(change.Reserve) > 0 {
			book, err = s.ledger.Exchange(ctx, change, time.Now())
		}
		if err == nil && (len(change.Reserve) == 0 || book.Reserved) {
			response.Version = s.version
			return response, nil
		}
	}
	return nil, err
}

func (s *reserveServer) Diagnose(ctx context.Context, request *clusterv1.DiagnoseRequest) (*clusterv1.DiagnoseResponse, error) {
	book, err := s.ledger.Exchange(ctx, ledger.Change{}, time.Now())
	if err != nil {
		return nil, err
	}
	response := &clusterv1.DiagnoseResponse{}
	return response, s.view.reaching(ctx, max(journal.Position(request.Position), book.Position), func() {
		reserved := chargesOf(slices.DeleteFunc(book.Open, s.view.settles))
		for _, demand := range request.Demands {
			response.Waits = append(response.Waits, s.view.fleet.Diagnose(demand, reserved))
		}
	})
}

func (v *view) plan(request *clusterv1.ReserveRequest, reservations []ledger.Reservation) (*clusterv1.ReserveResponse, ledger.Change) {
	change := ledger.Change{Position: v.position, Placed: map[string]int64{}}
	var open []ledger.Reservation
	for _, r := range reservations {
		if v.settles(r) || slices.Contains(request.Abandoned, r.Attempt) {
			change.Settled = append(change.Settled, r.Attempt)
		} else {
			open = append(open, r)
		}
	}
	response := v.fleet.Plan(request.Demands, chargesOf(open))
	for _, demand := range request.Demands {
		if attempt := response.Reserved[demand.AttemptId]; attempt != nil {
			change.Reserve = append(change.Reserve,
				ledger.Reservation{Attempt: attempt.Id, Job: demand.JobId, Asked: journal.Position(request.Position), Charges: attempt.Charges})
			for _, charge := range attempt.Charges {
				change.Placed[charge.Counter] = v.fleet.Placed(charge.Counter)
			}
		}
	}
	if len(response.Refused) > 0 && len(open) > 0 {
		first := slices.MinFunc(open, func(a, b ledger.Reservation) int { return a.Lapses.Compare(b.Lapses) })
		response.RetryAfter = durationpb.New(time.Until(first.Lapses))
	}
	return response, change
}

// settles reports whether the view has counted a reservation's attempt, or never will. An assignment expects
// the job's and the leader's records as they were when room was asked for, so any later version of either tells.
func (v *view) settles(r ledger.Reservation) bool {
	if v.position < r.Asked {
		return false
	}
	since := func(version journal.Position) bool { return r.Asked < version && version <= v.position }
	version := record.Jobs.Version(v.journal, r.Job)
	return v.placed[r.Job].GetAttempt().GetId() == r.Attempt || version == 0 || since(version) ||
		since(record.Leaders.Version(v.journal, string(cluster.TaskManager)))
}

func chargesOf(reservations []ledger.Reservation) (charges []*storev1.Charge) {
	for _, r := range reservations {
		charges = append(charges, r.Charges...)
	}
	return charges
}
