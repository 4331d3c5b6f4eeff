//go:build linux

// Package probe runs a node's hooks and watches its metadata. They give the node its attributes, and its own
// reasons to take no job.
package probe

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Host is what the probes need of their agent.
type Host struct {
	Log *slog.Logger
	// Hooks run in Dir, with Env under their own.
	Dir string
	Env []string
	// Changed is called whenever Describe may give something else.
	Changed func()
	// Save keeps the drains for the next agent.
	Save func(*storev1.OwnDrains) error
}

// Board holds the last good answer of each probe.
type Board struct {
	host   Host
	saving sync.Mutex

	mu     sync.Mutex
	probes []*probe
	// drains is by the probe's name.
	drains map[string]*outlastv1.NodeClosure
}

// NewBoard takes the drains that an earlier agent saved.
func NewBoard(host Host, saved *storev1.OwnDrains) *Board {
	b := &Board{host: host, drains: map[string]*outlastv1.NodeClosure{}}
	for _, drain := range saved.GetDrains() {
		b.drains[drain.By] = drain
	}
	return b
}

// Configure starts, reruns and stops probes. One that keeps its name keeps its values until it next answers, and
// one that is gone takes its drain with it. It is not for concurrent use.
func (b *Board) Configure(ctx context.Context, config *outlastv1.AgentConfig) {
	var wanted []*probe
	for _, hook := range config.GetHooks() {
		wanted = append(wanted, &probe{board: b, spec: hook, kind: outlastv1.NodeClosure_hook})
	}
	for _, metadata := range config.GetMetadata() {
		p := &probe{board: b, spec: metadata, kind: outlastv1.NodeClosure_metadata}
		p.watcher, wanted = newWatcher(metadata, p), append(wanted, p)
	}
	successor := func(name string, kind outlastv1.NodeClosure_Reason) int {
		return slices.IndexFunc(wanted, func(p *probe) bool { return p.spec.GetName() == name && p.kind == kind })
	}
	for _, old := range b.probes {
		switch i := successor(old.spec.GetName(), old.kind); {
		case i < 0:
			old.stop()
		case proto.Equal(old.spec, wanted[i].spec) && sitsOutReconfig(old.spec):
			wanted[i] = old
		default:
			old.stop()
			wanted[i].state = old.state
		}
	}

	b.mu.Lock()
	b.probes = wanted
	before := len(b.drains)
	maps.DeleteFunc(b.drains, func(name string, drain *outlastv1.NodeClosure) bool { return successor(name, drain.Reason) < 0 })
	lifted := len(b.drains) < before
	b.mu.Unlock()
	if lifted {
		b.save()
	}
	for _, p := range wanted {
		if p.stop == nil {
			p.start(ctx)
		}
	}
}

func sitsOutReconfig(s spec) bool {
	hook, isHook := s.(*outlastv1.Hook)
	return isHook && !isPeriodic(hook) && !hook.ReconfigRerun
}

// Stop returns once every hook's processes are gone. It must not run beside Configure.
func (b *Board) Stop() {
	for _, p := range b.probes {
		p.stop()
	}
}

func (b *Board) save() {
	b.saving.Lock()
	defer b.saving.Unlock()
	b.mu.Lock()
	saved := &storev1.OwnDrains{Drains: b.sortedDrains()}
	b.mu.Unlock()
	if err := b.host.Save(saved); err != nil {
		b.host.Log.Warn("could not save the node's own drains for a restart", "error", err)
	}
}

func (b *Board) sortedDrains() []*outlastv1.NodeClosure {
	return slices.SortedFunc(maps.Values(b.drains), func(a, b *outlastv1.NodeClosure) int { return cmp.Compare(a.By, b.By) })
}

func (b *Board) closures() []*outlastv1.NodeClosure {
	closures := b.sortedDrains()
	for _, p := range b.probes {
		explanation := p.String() + " has yet to answer"
		if p.failure != "" {
			explanation = p.String() + " is failing: " + p.failure
		}
		if !p.answered && !p.spec.GetOptional() || p.failure != "" && p.checksClaims() {
			closures = append(closures, &outlastv1.NodeClosure{Reason: outlastv1.NodeClosure_unanswered, By: p.spec.GetName(), Explanation: explanation})
		}
	}
	return closures
}

func (p *probe) checksClaims() bool { return p.watcher != nil && p.watcher.CheckBeforeClaim }

// Describe returns a profile that has only attributes, closures and probes. Of two probes with one attribute, the
// later in the config wins.
func (b *Board) Describe() *storev1.Profile {
	b.mu.Lock()
	defer b.mu.Unlock()
	profile, all := &storev1.Profile{Closures: b.closures()}, attributes{}
	for _, p := range b.probes {
		maps.Copy(all, p.attributes)
		profile.Probes = append(profile.Probes, &outlastv1.NodeProbe{Name: p.spec.GetName(), Answered: p.answered, Failure: p.failure, Note: p.note})
	}
	if len(all) > 0 {
		profile.Attributes = string(encode(all))
	}
	return profile
}

// Drains reports whether a probe drains the node and has answered since the agent started. A drain that was only
// saved may be about to be lifted.
func (b *Board) Drains() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.probes, func(p *probe) bool { return p.answered && b.drains[p.spec.GetName()] != nil })
}

// AllowsClaim reports whether the node is open now, by all that it knows and by a fresh reading of the metadata
// that asks for one.
func (b *Board) AllowsClaim(ctx context.Context) bool {
	b.mu.Lock()
	open, probes := len(b.closures()) == 0, b.probes
	b.mu.Unlock()
	return open && !slices.ContainsFunc(probes, func(p *probe) bool { return p.checksClaims() && !p.watcher.allowsClaim(ctx) })
}
