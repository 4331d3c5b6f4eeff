package queue

import "slices"

type gate struct {
	gateKey
	// cohorts counts those that have a rule for it.
	cohorts int
	// through are the active jobs that take it, and offers counts those that may be about to.
	through *entries
	offers  int
	holders []*entry
	stopped set[*cohort]
}

// A passage is a rule, with its gate found.
type passage struct {
	*gate
	needs, takes bool
}

func (q *Queue) passagesOf(j Job) []passage {
	rules := rulesOf(j)
	passages := make([]passage, len(rules))
	for i, r := range rules {
		g := q.gates[r.gateKey]
		if g == nil {
			g = &gate{gateKey: r.gateKey, through: sortedBy(older), stopped: set[*cohort]{}}
			q.gates[r.gateKey] = g
		}
		g.cohorts++
		passages[i] = passage{g, r.needs, r.takes}
	}
	return passages
}

func (q *Queue) forgetPassages(passages []passage) {
	for _, p := range passages {
		if p.cohorts--; p.cohorts == 0 {
			delete(q.gates, p.gateKey)
		}
	}
}

// pass counts an active job through its gates.
func (q *Queue) pass(e *entry) {
	for _, p := range e.cohort.passages {
		if p.takes {
			p.through.Set(e)
		}
	}
}

func (q *Queue) leaveGates(e *entry) {
	for _, p := range e.cohort.passages {
		if p.takes {
			p.through.Delete(e)
			q.rouseAt(p.gate)
		}
	}
}

func (e *entry) countOffer(offers int) {
	for _, p := range e.cohort.passages {
		if p.takes {
			p.offers += offers
		}
	}
}

// rouseAt has the jobs that a gate stopped looked at again.
func (q *Queue) rouseAt(g *gate) {
	for c := range g.stopped {
		q.rouse(c)
	}
}

// stops reports whether a gate would stop a job if some more were through it.
func (q *Queue) stops(p passage, e *entry, more int) bool {
	held := len(p.heldAgainst(e))
	return (p.needs || held > 0) && p.through.Len()+held+more >= q.limitOf(p.gate)
}

// firstShut returns the first gate that stops a job, or nil.
func (q *Queue) firstShut(e *entry) *gate {
	if i := slices.IndexFunc(e.cohort.passages, func(p passage) bool { return q.stops(p, e, 0) }); i >= 0 {
		return e.cohort.passages[i].gate
	}
	return nil
}

// hingesOnOffers reports whether a job that no gate stops would be stopped if the offered jobs started.
func (q *Queue) hingesOnOffers(e *entry) bool {
	return slices.ContainsFunc(e.cohort.passages, func(p passage) bool { return p.offers > 0 && q.stops(p, e, p.offers) })
}
