package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/services/internal/match"
)

const (
	pendingSetting      = "max_pending_pods"
	defaultPendingPods  = 4
	defaultStartTimeout = 600
)

const (
	notKubernetes  match.Cause = "not started with --kubernetes"
	onlyKubernetes match.Cause = "only for container groups"
	noImage        match.Cause = "without an image for it"
	noEngine       match.Cause = "without podman or docker"
)

func (g *group) hasPods() bool { return g.settings.GetIsContainerGroup() }

// image returns what the job would run in, or "" for the node itself. A group's image binds an ordinary node in
// its other groups too, as one job outside a container could read all the others' files.
func (s *survey) image(g *group, n *node) string {
	if image := cmp.Or(s.demand.ExecutionEnvironment, g.settings.GetImage()); image != "" || g.hasPods() {
		return image
	}
	return n.image
}

// unequipped says why a node cannot run the job in the way that a group calls for, or returns "".
func (s *survey) unequipped(g *group, n *node) match.Cause {
	switch kubernetes, image := n.Profile.GetKubernetes(), s.image(g, n); {
	case g.hasPods() && !kubernetes:
		return notKubernetes
	case !g.hasPods() && kubernetes:
		return onlyKubernetes
	case kubernetes && image == "":
		return noImage
	case !kubernetes && image != "" && n.Profile.GetContainerEngine() == "":
		return noEngine
	}
	return ""
}

// pendingPods returns two counters of the pods that have not started: those of the job's size, and those of any size
// that have not stalled. A pod that can never fit thus holds up only the jobs that could not either.
func (s *survey) pendingPods(g *group) (alike, starting limit) {
	starting = limit{s.fleet.counter("starting/" + g.name), pendingSetting, cmp.Or(g.settings.MaxPendingPods, defaultPendingPods)}
	alike = limit{s.fleet.counter("pods/" + s.demand.PodSize + "/" + g.name), pendingSetting, starting.most}
	// They count against the group's other limits too, and so must leave some of those to the other sizes.
	if jobs := g.settings.MaxConcurrentJobs; jobs > 0 {
		alike.most = min(alike.most, max(jobs-1, 1))
	}
	if forks := g.settings.MaxForks; forks > 0 {
		alike.most = min(alike.most, max(forks/max(s.demand.Impact, 1)-1, 1))
	}
	return alike, starting
}

// startingAlike counts the pods that both of those do. It has no limit, and tells whether any of the job's size has stalled.
func (s *survey) startingAlike(g *group) *counter {
	return s.fleet.counter("starting-pods/" + s.demand.PodSize + "/" + g.name)
}

func (s *survey) podLimit(g *group) limit {
	if !g.hasPods() {
		return limit{}
	}
	switch alike, starting := s.pendingPods(g); {
	case alike.exceeds(1, alike.most), s.demand.Moving && alike.load() > s.startingAlike(g).load():
		return alike
	case starting.exceeds(1, starting.most):
		return starting
	}
	return limit{}
}

func (s *survey) addPod(attempt *storev1.Attempt, g *group) {
	alike, starting := s.pendingPods(g)
	charge := func(c *counter, most int32, until storev1.Charge_Until) {
		attempt.Charges = append(attempt.Charges, &storev1.Charge{Counter: c.name, Amount: 1, Limit: int64(most), Until: until})
	}
	charge(alike.counter, alike.most, storev1.Charge_claimed)
	charge(starting.counter, starting.most, storev1.Charge_stalled)
	charge(s.startingAlike(g), 0, storev1.Charge_stalled)
	attempt.Pod = &storev1.Pod{
		Namespace:    g.settings.Namespace,
		Name:         fmt.Sprintf("outlast-job-%d-%.8s", s.demand.JobId, strings.ToLower(attempt.Id)),
		StartTimeout: cmp.Or(g.settings.PodStartTimeout, defaultStartTimeout),
		Shape:        job.PodShape(g.settings),
	}
}

// Namespaces returns those of a node's container groups, sorted.
func (f *Fleet) Namespaces(node *storev1.Node) (namespaces []string) {
	for _, name := range node.GetGroups() {
		if g := f.group(name); g.hasPods() {
			namespaces = append(namespaces, g.settings.Namespace)
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}
