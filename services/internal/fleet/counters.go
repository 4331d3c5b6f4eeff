package fleet

import storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"

type counter struct {
	name string
	// placed is what the journal shows. The other two are 0 between calls.
	placed, reserved, kept int64
}

func (c *counter) load() int64      { return c.placed + c.reserved }
func (c *counter) spokenFor() int64 { return c.load() + c.kept }

func (c *counter) charge(amount int64, limit int32) *storev1.Charge {
	return &storev1.Charge{Counter: c.name, Amount: amount, Limit: int64(limit)}
}

// exceeds takes a limit of 0 for none.
func (c *counter) exceeds(amount int64, limit int32) bool {
	return limit > 0 && c.spokenFor()+amount > int64(limit)
}

func (f *Fleet) counter(name string) *counter {
	if f.counters[name] == nil {
		f.counters[name] = &counter{name: name}
	}
	return f.counters[name]
}

// Place counts an attempt that the journal shows, whatever the limits. It takes nil.
func (f *Fleet) Place(attempt *storev1.Attempt) {
	for _, charge := range attempt.GetCharges() {
		f.counter(charge.Counter).placed += charge.Amount
	}
}

// Release undoes Place.
func (f *Fleet) Release(attempt *storev1.Attempt) {
	for _, charge := range attempt.GetCharges() {
		f.counter(charge.Counter).placed -= charge.Amount
	}
}

// Placed returns what those attempts take of a counter.
func (f *Fleet) Placed(counter string) int64 { return f.counter(counter).placed }

// overlay holds the charges that count for one call, or one demand, only.
type overlay struct {
	fleet *Fleet
	field func(*counter) *int64
	sums  map[*counter]int64
}

func (f *Fleet) reserving(charges []*storev1.Charge) overlay {
	return overlay{f, func(c *counter) *int64 { return &c.reserved }, map[*counter]int64{}}.add(charges)
}

func (f *Fleet) keeping(charges []*storev1.Charge) overlay {
	return overlay{f, func(c *counter) *int64 { return &c.kept }, map[*counter]int64{}}.add(charges)
}

func (o overlay) add(charges []*storev1.Charge) overlay {
	for _, charge := range charges {
		if c := o.fleet.counters[charge.Counter]; c != nil {
			*o.field(c) += charge.Amount
			o.sums[c] += charge.Amount
		}
	}
	return o
}

func (o overlay) lift() {
	for c, sum := range o.sums {
		*o.field(c) -= sum
	}
}
