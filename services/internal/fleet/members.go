package fleet

import (
	"cmp"
	"slices"
	"strings"
)

// A group's members are sorted by room, the emptiest first, so that most searches end at the first that suits.

func byRoom(a, b *node) int {
	if a.room != b.room {
		return cmp.Compare(b.room, a.room)
	}
	return strings.Compare(a.Name, b.Name)
}

func (g *group) placeOf(n *node) int {
	i, _ := slices.BinarySearchFunc(g.members, n, byRoom)
	return i
}

func (n *node) join() {
	n.room = n.Free()
	for _, g := range n.groups {
		g.members = slices.Insert(g.members, g.placeOf(n), n)
		if n.owned {
			g.owned++
		}
	}
}

func (n *node) leave() {
	for _, g := range n.groups {
		i := g.placeOf(n)
		g.members = slices.Delete(g.members, i, i+1)
		if n.owned {
			g.owned--
		}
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
			n.leave()
			n.join()
		}
	}
	f.touched = f.touched[:0]
}
