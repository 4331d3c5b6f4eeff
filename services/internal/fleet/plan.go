package fleet

import (
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// Plan picks a node for each demand in turn. reserved is what is taken, though the journal does not show it yet.
// It changes nothing.
func (f *Fleet) Plan(demands []*clusterv1.Demand, reserved []*storev1.Charge) *clusterv1.ReserveResponse {
	response := &clusterv1.ReserveResponse{Reserved: make(map[string]*storev1.Attempt, len(demands)), Refused: map[string]*clusterv1.Refusal{}}
	defer f.liftTo(0)
	f.reserve(reserved)
	// Room only shrinks meanwhile, so a class that has found none need not look again.
	hopelessByClass := map[int64]bool{}
	for _, demand := range demands {
		if hopeless, refused := hopelessByClass[demand.Class]; refused {
			response.Refused[demand.AttemptId] = &clusterv1.Refusal{Hopeless: hopeless}
			continue
		}
		attempt, nearest := f.place(demand)
		if attempt != nil {
			response.Reserved[demand.AttemptId] = attempt
			f.reserve(attempt.Charges)
			continue
		}
		refusal := &clusterv1.Refusal{Hopeless: nearest == nil}
		if demand.Overdue {
			refusal.Kept = nearest
			f.keep(nearest.GetCharges())
		}
		response.Refused[demand.AttemptId], hopelessByClass[demand.Class] = refusal, refusal.Hopeless
	}
	return response
}

func (f *Fleet) place(demand *clusterv1.Demand) (attempt *storev1.Attempt, nearest *clusterv1.KeptRoom) {
	defer f.liftTo(len(f.overlays))
	f.keep(demand.Kept)
	s := f.survey(demand)
	if attempt = s.choose(demand.LastResort); attempt == nil {
		nearest = s.nearest()
	}
	return attempt, nearest
}
