package fleet

import storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"

type counter struct {
	name string
	// placed is what the journal shows. The other two are 0 between calls.
	placed, reserved, kept int64
	// capacityOf is set if it is a node's capacity.
	capacityOf *node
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

// overlay holds the charges that count for one call, or one demand, only.
type overlay struct {
	fleet *Fleet
	field func(*counter) *int64
	added []addition
}

type addition struct {
	to     *counter
	amount int64
}

func (f *Fleet) reserving(charges []*storev1.Charge) *overlay {
	return (&overlay{fleet: f, field: func(c *counter) *int64 { return &c.reserved }}).add(charges)
}

func (f *Fleet) keeping(charges []*storev1.Charge) *overlay {
	return (&overlay{fleet: f, field: func(c *counter) *int64 { return &c.kept }}).add(charges)
}

func (o *overlay) add(charges []*storev1.Charge) *overlay {
	for _, charge := range charges {
		if c := o.fleet.counters[charge.Counter]; c != nil {
			*o.field(c) += charge.Amount
			o.fleet.touch(c)
			o.added = append(o.added, addition{c, charge.Amount})
		}
	}
	return o
}

func (o *overlay) lift() {
	for _, a := range o.added {
		*o.field(a.to) -= a.amount
		o.fleet.touch(a.to)
	}
}
