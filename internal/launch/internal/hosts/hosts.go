// Package hosts tells which of an inventory's hosts a job can reach, by Ansible's rules for a limit.
package hosts

import (
	"maps"
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

type set = map[string]bool

// Inventory is hosts and their groups.
type Inventory struct {
	hosts  set
	groups map[string]*group
}

type group struct{ hosts, children []string }

// New merges the listings of an inventory's parts.
func New(parts ...*storev1.HostGroups) *Inventory {
	inventory := &Inventory{hosts: set{}, groups: map[string]*group{}}
	grouped := set{}
	for _, part := range parts {
		for _, name := range part.GetHosts() {
			inventory.hosts[name] = true
		}
		for _, listed := range part.GetGroups() {
			if inventory.groups[listed.Name] == nil {
				inventory.groups[listed.Name] = &group{}
			}
			merged := inventory.groups[listed.Name]
			merged.children = append(merged.children, listed.Children...)
			for _, i := range listed.Hosts {
				if i >= 0 && int(i) < len(part.Hosts) {
					merged.hosts, grouped[part.Hosts[i]] = append(merged.hosts, part.Hosts[i]), true
				}
			}
		}
	}
	all := inventory.Names()
	inventory.groups["all"] = &group{hosts: all}
	inventory.groups["ungrouped"] = &group{hosts: slices.DeleteFunc(slices.Clone(all), func(name string) bool { return grouped[name] })}
	return inventory
}

// Names returns every host, sorted.
func (inv *Inventory) Names() []string { return slices.Sorted(maps.Keys(inv.hosts)) }

// Reach returns the hosts that a limit matches, sorted. It never leaves one out: for a limit that is left
// to Ansible (a file, brackets, a name of both a host and a group, or very many patterns), it returns all.
func (inv *Inventory) Reach(limit string) []string {
	patterns, understood := inv.parse(limit)
	if !understood {
		return inv.Names()
	}
	var reached set
	for _, p := range patterns {
		if p.operator == union {
			if reached == nil {
				reached = set{}
			}
			inv.match(p, reached)
		}
	}
	if reached == nil {
		reached = maps.Clone(inv.hosts)
	}
	for _, p := range patterns {
		if p.operator == union {
			continue
		}
		matched := set{}
		if inv.match(p, matched); p.operator == intersection {
			maps.DeleteFunc(reached, func(name string, _ bool) bool { return !matched[name] })
			continue
		}
		for name := range matched {
			delete(reached, name)
		}
	}
	return slices.Sorted(maps.Keys(reached))
}

// match adds the hosts of one pattern.
func (inv *Inventory) match(p pattern, into set) {
	seen := set{}
	if p.matcher == nil {
		if inv.addGroup(p.text, into, seen); inv.hosts[p.text] {
			into[p.text] = true
		}
		return
	}
	for name := range inv.groups {
		if p.matcher.MatchString(name) {
			inv.addGroup(name, into, seen)
		}
	}
	for name := range inv.hosts {
		if p.matcher.MatchString(name) {
			into[name] = true
		}
	}
}

func (inv *Inventory) addGroup(name string, into, seen set) {
	g := inv.groups[name]
	if g == nil || seen[name] {
		return
	}
	seen[name] = true
	for _, host := range g.hosts {
		into[host] = true
	}
	for _, child := range g.children {
		inv.addGroup(child, into, seen)
	}
}

// Slice returns every count-th of some sorted hosts, starting with the number-th, counted from 1.
func Slice(sorted []string, number, count int32) (slice []string) {
	for i := int(number) - 1; i < len(sorted); i += int(count) {
		slice = append(slice, sorted[i])
	}
	return slice
}

// Common returns the hosts that two sorted lists share.
func Common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(name string) bool {
		_, found := slices.BinarySearch(b, name)
		return !found
	})
}
