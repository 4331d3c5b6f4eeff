package fleet

import storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"

type counter struct {
	name string
	// placed is what the journal shows. The other two are 0 between calls.
	placed, reserved, kept int64
	// capacityOf is set if it is a node's capacity.
	capacityOf *node
	// last is a charge that attempts share, as most are the same.
	last *storev1.Charge
}

func (c *counter) load() int64      { return c.placed + c.reserved }
func (c *counter) spokenFor() int64 { return c.load() + c.kept }

func (c *counter) charge(amount int64, limit int32) *storev1.Charge {
	if c.last == nil || c.last.Amount != amount || c.last.Limit != int64(limit) {
		c.last = &storev1.Charge{Counter: c.name, Amount: amount, Limit: int64(limit)}
	}
	return c.last
}

// exceeds takes a limit of 0 for none.
func (c *counter) exceeds(amount int64, limit int32) bool {
	return limit > 0 && c.spokenFor()+amount > int64(limit)
}

func (f *Fleet) counter(name string) *counter {
	c := f.counters[name]
	if c == nil {
		c = &counter{name: name}
		f.counters[name] = c
	}
	return c
}

// Place counts an attempt that the journal shows, whatever the limits. It takes nil.
func (f *Fleet) Place(attempt *storev1.Attempt) { f.count(attempt, +1) }

// Release undoes Place.
func (f *Fleet) Release(attempt *storev1.Attempt) { f.count(attempt, -1) }

func (f *Fleet) count(attempt *storev1.Attempt, sign int64) {
	for _, charge := range attempt.GetCharges() {
		c := f.counter(charge.Counter)
		c.placed += sign * charge.Amount
		f.touch(c)
	}
}

// Placed returns what those attempts take of a counter.
func (f *Fleet) Placed(counter string) int64 { return f.counter(counter).placed }

// An overlay is a charge that counts for one call, or one demand, only. They are lifted last first.
type overlay struct {
	counter *counter
	field   *int64
	amount  int64
}

func (f *Fleet) reserve(charges []*storev1.Charge) {
	f.overlay(charges, func(c *counter) *int64 { return &c.reserved })
}

func (f *Fleet) keep(charges []*storev1.Charge) {
	f.overlay(charges, func(c *counter) *int64 { return &c.kept })
}

func (f *Fleet) overlay(charges []*storev1.Charge, field func(*counter) *int64) {
	for _, charge := range charges {
		if c := f.counters[charge.Counter]; c != nil {
			*field(c) += charge.Amount
			f.touch(c)
			f.overlays = append(f.overlays, overlay{c, field(c), charge.Amount})
		}
	}
}

// liftTo leaves so many overlays.
func (f *Fleet) liftTo(count int) {
	for _, o := range f.overlays[count:] {
		*o.field -= o.amount
		f.touch(o.counter)
	}
	f.overlays = f.overlays[:count]
}
