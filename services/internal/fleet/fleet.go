// Package fleet decides which node a job goes to. It is pure.
//
// Only placement runs it. It lies outside that service so that the queue can be tested together with it.
package fleet

import (
	"cmp"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/match"
	"github.com/outlast-run/outlast/services/internal/strategy"
)

// Fleet is the nodes and groups, and what the attempts in the journal take of them. Use New.
type Fleet struct {
	nodes    map[string]*node
	groups   map[string]*group
	counters map[string]*counter
	// chain is the installation's.
	chain    []*outlastv1.Strategy
	touched  []*node
	overlays []overlay
	// likenesses numbers the jobs that look different through lens, which is that of all nodes.
	lens       match.Lens
	likenesses map[match.Likeness]int
}

type group struct {
	name        string
	settings    *outlastv1.InstanceGroup
	jobs, forks *counter
	members     []*node
	// owned counts the members that have an organization.
	owned int
}

// New returns a fleet with no node.
func New() *Fleet {
	return &Fleet{nodes: map[string]*node{}, groups: map[string]*group{}, counters: map[string]*counter{}, likenesses: map[match.Likeness]int{}}
}

func (f *Fleet) group(name string) *group {
	if f.groups[name] == nil {
		f.groups[name] = &group{name: name, jobs: f.counter("jobs/" + name), forks: f.counter("forks/" + name)}
	}
	return f.groups[name]
}

func (f *Fleet) chainOf(g *group) []*outlastv1.Strategy {
	if own := g.settings.GetStrategies(); len(own) > 0 {
		return own
	}
	return f.chain
}

// SetInstallation takes nil if there is no definition.
func (f *Fleet) SetInstallation(settings *outlastv1.Installation) {
	f.chain = settings.GetStrategies()
	for _, n := range f.nodes {
		f.setLimits(n)
	}
}

// SetGroup takes nil for a group with no definition.
func (f *Fleet) SetGroup(name string, settings *outlastv1.InstanceGroup) {
	f.group(name).settings = settings
	for _, n := range f.group(name).members {
		f.setLimits(n)
	}
}

// SetNode takes nil for a node that is gone, with all its attempts.
func (f *Fleet) SetNode(name string, record *storev1.Node) {
	n := f.nodes[name]
	if n == nil {
		n = f.newNode(name)
	}
	f.sortMembers()
	n.leave()
	if record == nil {
		delete(f.nodes, name)
		for _, c := range append(n.tallies, n.capacity) {
			delete(f.counters, c.name)
		}
		return
	}
	f.nodes[name] = n
	n.Node, n.owned, n.groups, n.verdicts = record, record.Profile.GetOrganization() != "", nil, nil
	for _, groupName := range record.Groups {
		n.groups = append(n.groups, f.group(groupName))
	}
	n.join()
	f.setLimits(n)
	if f.lens.Widen(record) {
		f.forgetVerdicts()
	}
}

// setLimits gives a node the lowest of its groups' limits, and their image, so that no job passes one by way of another group.
func (f *Fleet) setLimits(n *node) {
	n.limits, n.image = make([]*outlastv1.Strategy, len(n.tallies)), ""
	for _, g := range n.groups {
		if !g.hasPods() {
			n.image = cmp.Or(n.image, g.settings.GetImage())
		}
		for _, link := range f.chainOf(g) {
			if s, _ := strategy.Named(link.Name); s.Limits != nil {
				if lowest := &n.limits[s.Limits.Index]; *lowest == nil || link.Limit < (*lowest).Limit {
					*lowest = link
				}
			}
		}
	}
}
