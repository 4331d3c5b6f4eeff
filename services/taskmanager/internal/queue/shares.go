package queue

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// leastForesight makes running jobs count when they have all just started.
	leastForesight = 10 * time.Millisecond
	// An organization that cannot use its share is owed at most the whole group for the longer of
	// leastMemory and memoryInJobs times the length of a job.
	leastMemory  = 10 * time.Minute
	memoryInJobs = 16
)

// shares ranks organizations by what they are owed. While one waits for room in a group, each that has
// less than its share of what runs there gains the difference every second, and each that has more
// loses it. Capacity that nobody else wanted is thus free.
type shares struct {
	weights  map[string]int32
	accounts map[string]*account
	// weighed says that the accounts were last kept with some weight set.
	weighed bool
	// running sums the impact of active jobs by group.
	running map[string]map[*account]int64
	// units sums it all, and age is that of the average unit, in seconds.
	units int64
	age   float64
	// length is a moving average of the seconds that jobs have run for.
	length float64
}

type account struct {
	organization string
	// owed is in units times seconds, and grows by rate each second.
	owed, rate float64
	// rank is lower for one that goes sooner. Equals have the same.
	rank int
}

func newShares() shares {
	return shares{weights: map[string]int32{}, accounts: map[string]*account{}, running: map[string]map[*account]int64{}}
}

func (s *shares) accountOf(organization string) *account {
	if s.accounts[organization] == nil {
		s.accounts[organization] = &account{organization: organization}
	}
	return s.accounts[organization]
}

func (s *shares) weight(a *account) float64 { return float64(max(s.weights[a.organization], 1)) }

func (s *shares) count(e *entry, sign int64, now time.Time) {
	group, a, units := e.Record.GetAttempt().GetGroup(), e.cohort.class.account, sign*int64(e.Record.Impact)
	if group == "" {
		return
	}
	if s.running[group] == nil {
		s.running[group] = map[*account]int64{}
	}
	if setOrDelete(s.running[group], a, s.running[group][a]+units); len(s.running[group]) == 0 {
		delete(s.running, group)
	}
	ran := now.Sub(e.since).Seconds()
	if sign < 0 {
		s.length += (ran - s.length) / memoryInJobs
	}
	ages := s.age*float64(s.units) + ran*float64(units)
	s.units += units
	s.age = max(ages, 0) / float64(max(s.units, 1))
}

func (s *shares) accrue(passed time.Duration) {
	if s.units > 0 {
		s.age += passed.Seconds()
	}
	if s.weighed {
		for _, a := range s.accounts {
			a.owed += a.rate * passed.Seconds()
		}
	}
}

// claims lists by group the organizations that wait for room there.
type claims = index[*account]

// reorder brings the ranks up to date, and reports whether several organizations vie for room.
func (q *Queue) reorder() (contested bool) {
	if len(q.weights) == 0 && !q.weighed {
		return false
	}
	q.weighed = len(q.weights) > 0
	waiting := claims{}
	var last *account
	for _, c := range q.classes {
		// One that was hopeless and has been woken may have got its first node.
		if c.heads.Len() > 0 && (!c.hopeless || !c.parked) && q.weighed && q.pause == nil {
			waiting.add(c.groups, c.account)
			last, contested = c.account, contested || last != nil && last != c.account
		}
	}
	q.setRates(waiting)
	// Who waits depends on the order. If the order followed that alone, the two could chase each other.
	if q.changed && q.rank() {
		awake := q.awake.Items()
		q.awake.Clear()
		for _, e := range awake {
			q.awake.Set(e)
		}
		q.reconsiderHolds()
	}
	q.changed = false
	return contested
}

// setRates cancels all debts once nobody waits.
func (s *shares) setRates(waiting claims) {
	for _, a := range s.accounts {
		if a.rate = 0; len(waiting) == 0 {
			a.owed = 0
		}
	}
	// Sums of floats depend on their order, and so would the outcome of a tie.
	for _, group := range slices.Sorted(maps.Keys(waiting)) {
		s.divide(s.running[group], waiting[group])
	}
}

// rank reports whether the order of the organizations has changed.
func (s *shares) rank() (changed bool) {
	// The jobs that run now are likely to go on for as long as they have run.
	foresight := max(s.age, leastForesight.Seconds())
	due := func(a *account) float64 { return (a.owed + a.rate*foresight) / s.weight(a) }
	ranked := slices.SortedFunc(maps.Values(s.accounts), func(a, b *account) int { return cmp.Compare(due(b), due(a)) })
	rank := 0
	for i, a := range ranked {
		if i > 0 && due(a) != due(ranked[i-1]) {
			rank = i
		}
		changed, a.rank = changed || a.rank != rank, rank
	}
	return changed
}

// divide adds one group's part to the rates.
func (s *shares) divide(running map[*account]int64, waiting set[*account]) {
	var all int64
	for _, units := range running {
		all += units
	}
	mostOwed := float64(all) * max(leastMemory.Seconds(), memoryInJobs*max(s.age, s.length))
	parties := set[*account]{}
	var units, weights float64
	join := func(a *account) {
		parties[a], units, weights = struct{}{}, units+float64(running[a]), weights+s.weight(a)
	}
	for a := range waiting {
		if a.owed < mostOwed {
			join(a)
		}
	}
	if len(parties) == 0 {
		return
	}
	// The others gain nothing, but pay for what they have beyond their share.
	level := units / weights
	for a, has := range running {
		if _, joined := parties[a]; !joined && float64(has) > level*s.weight(a) {
			join(a)
		}
	}
	for a := range parties {
		a.rate += units*s.weight(a)/weights - float64(running[a])
	}
}
