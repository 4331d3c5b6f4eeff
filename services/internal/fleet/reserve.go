package fleet

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/internal/ledger"
)

// Reserve answers a PlacementService.Reserve call from a ledger.
func (f *Fleet) Reserve(ctx context.Context, l ledger.Ledger, request *clusterv1.ReserveRequest, now time.Time) (*clusterv1.ReserveResponse, error) {
	for _, attempt := range request.Abandoned {
		if err := l.Release(ctx, attempt); err != nil {
			return nil, err
		}
	}
	r := round{fleet: f, ledger: l, now: now, response: &clusterv1.ReserveResponse{
		Reserved: map[string]*storev1.Attempt{}, Refused: map[string]*clusterv1.Refusal{},
	}}
	for _, demand := range request.Demands {
		if err := r.reserve(ctx, demand); err != nil {
			return nil, err
		}
	}
	return r.response, nil
}

// round is one call.
type round struct {
	fleet    *Fleet
	ledger   ledger.Ledger
	now      time.Time
	response *clusterv1.ReserveResponse
	// refused has one demand for each set of needs that found no room, and kept is what they keep.
	refused []*clusterv1.Demand
	kept    []*storev1.Charge
}

func (r *round) reserve(ctx context.Context, demand *clusterv1.Demand) error {
	// It goes round again only if another replica took the room between the two calls to the ledger.
	for {
		s, nextLapse, err := r.survey(ctx, demand)
		if err != nil {
			return err
		}
		attempt := s.choose(demand.LastResort)
		if attempt == nil {
			if r.refuse(demand, s.nearest()); !nextLapse.IsZero() {
				r.response.RetryAfter = durationpb.New(nextLapse.Sub(r.now))
			}
			return nil
		}
		attempt.Id = demand.AttemptId
		reserved, err := r.ledger.Reserve(ctx, attempt.Id, attempt.Charges, r.now)
		if reserved {
			r.response.Reserved[attempt.Id] = attempt
		}
		if reserved || err != nil {
			return err
		}
	}
}

func (r *round) survey(ctx context.Context, demand *clusterv1.Demand) (s survey, nextLapse time.Time, err error) {
	counters := r.fleet.counters(demand.InstanceGroups)
	loads, nextLapse, err := r.ledger.Loads(ctx, counters, r.now)
	if err != nil {
		return s, nextLapse, err
	}
	return r.fleet.survey(demand, loads, amountsOn(counters, slices.Concat(demand.Kept, r.kept))), nextLapse, nil
}

func amountsOn(counters []string, charges []*storev1.Charge) []int64 {
	if len(charges) == 0 {
		return nil
	}
	sums, amounts := map[string]int64{}, make([]int64, len(counters))
	for _, charge := range charges {
		sums[charge.Counter] += charge.Amount
	}
	for i, counter := range counters {
		amounts[i] = sums[counter]
	}
	return amounts
}

func (r *round) refuse(demand *clusterv1.Demand, nearest *clusterv1.KeptRoom) {
	refusal := &clusterv1.Refusal{Hopeless: nearest == nil}
	r.response.Refused[demand.AttemptId] = refusal
	alike := func(other *clusterv1.Demand) bool {
		return other.Impact == demand.Impact && slices.Equal(other.InstanceGroups, demand.InstanceGroups)
	}
	if slices.ContainsFunc(r.refused, alike) {
		return
	}
	if r.refused = append(r.refused, demand); demand.Overdue {
		refusal.Kept, r.kept = nearest, append(r.kept, nearest.GetCharges()...)
	}
}
