package fleet

import "slices"

// A group's members are sorted by room, the emptiest first, and then by name. Most searches end at the first that suits.

// placeAmong returns where a node belongs among sorted others. It runs for each job, and slices.BinarySearchFunc
// takes three times as long.
func (n *node) placeAmong(others []*node) int {
	low, high := 0, len(others)
	for low < high {
		if middle := (low + high) / 2; others[middle].before(n) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func (n *node) before(other *node) bool {
	return n.room > other.room || n.room == other.room && n.rank < other.rank
}

// rankAmong gives a new node its rank, and moves up those whose names come later.
func (n *node) rankAmong(others map[string]*node, name string) {
	for otherName, other := range others {
		if otherName > name {
			other.rank++
		} else {
			n.rank = max(n.rank, other.rank+1)
		}
	}
}

func (n *node) join() {
	n.room = n.Free()
	for _, g := range n.groups {
		g.members = slices.Insert(g.members, n.placeAmong(g.members), n)
		if n.owned {
			g.owned++
		}
	}
}

func (n *node) leave() {
	for _, g := range n.groups {
		i := n.placeAmong(g.members)
		g.members = slices.Delete(g.members, i, i+1)
		if n.owned {
			g.owned--
		}
	}
}

// move is leave and join, but shifts only the members between the two places.
func (n *node) move() {
	was := n.room
	for _, g := range n.groups {
		n.room = was
		from := n.placeAmong(g.members)
		var to int
		if n.room = n.Free(); n.room < was {
			to = from + n.placeAmong(g.members[from+1:])
			copy(g.members[from:to], g.members[from+1:])
		} else {
			to = n.placeAmong(g.members[:from])
			copy(g.members[to+1:], g.members[to:from])
		}
		g.members[to] = n
	}
}

// touch is for a counter that has changed. Its node is sorted only before the next search, as most changes are
// undone by then.
func (f *Fleet) touch(c *counter) {
	if n := c.capacityOf; n != nil && !n.touched {
		n.touched, f.touched = true, append(f.touched, n)
	}
}

func (f *Fleet) sortMembers() {
	for _, n := range f.touched {
		if n.touched = false; n.room != n.Free() {
			n.move()
		}
	}
	f.touched = f.touched[:0]
}
