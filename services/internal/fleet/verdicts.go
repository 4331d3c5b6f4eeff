package fleet

import (
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/services/internal/match"
)

const maxLikenesses = 1024

// matches is the verdict that most nodes give.
var matches = &match.Mismatch{}

// likenessOf returns a small number that a job shares with all that no node can tell from it.
func (f *Fleet) likenessOf(job *clusterv1.Demand) int {
	likeness := f.lens.LikenessOf(job)
	number, known := f.likenesses[likeness]
	if !known {
		if len(f.likenesses) == maxLikenesses {
			f.forgetVerdicts()
		}
		number = len(f.likenesses)
		f.likenesses[likeness] = number
	}
	return number
}

func (f *Fleet) forgetVerdicts() {
	clear(f.likenesses)
	for _, n := range f.nodes {
		n.verdicts = nil
	}
}

// mismatch evaluates conditions only once for each likeness, until the node's record changes.
func (s *survey) mismatch(n *node) *match.Mismatch {
	if s.likeness < len(n.verdicts) && n.verdicts[s.likeness] != nil {
		return n.verdicts[s.likeness]
	}
	verdict := matches
	if found := match.Check(n.Node, s.demand); found.Cause != "" {
		verdict = new(found)
	}
	n.verdicts = append(n.verdicts, make([]*match.Mismatch, max(s.likeness+1-len(n.verdicts), 0))...)
	n.verdicts[s.likeness] = verdict
	return verdict
}
