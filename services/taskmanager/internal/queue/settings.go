package queue

import (
	"cmp"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const defaultReserveAfter = 30 * time.Second

type settings struct {
	pause        *storev1.Pause
	lockCounts   map[gateKey]int32
	reserveAfter map[string]time.Duration
}

func newSettings() settings {
	return settings{lockCounts: map[gateKey]int32{}, reserveAfter: map[string]time.Duration{}}
}

// SetPause takes nil while the queue runs.
func (q *Queue) SetPause(pause *storev1.Pause) { q.pause, q.changed = pause, true }

// Heeds reports whether definitions of a kind matter to Define.
func Heeds(kind outlastv1.DefinitionKind) bool {
	return kind == outlastv1.DefinitionKind_lock || kind == outlastv1.DefinitionKind_organization ||
		kind == outlastv1.DefinitionKind_instance_group || kind == outlastv1.DefinitionKind_installation
}

// Define takes a definition of such a kind. One that was deleted is empty.
func (q *Queue) Define(ref record.Ref, defined *outlastv1.Definition) {
	q.changed = true
	switch ref.Kind {
	case outlastv1.DefinitionKind_lock:
		key := gateKey{kind: lockGate, organization: ref.Organization, name: ref.Name}
		if setOrDelete(q.lockCounts, key, defined.GetLock().GetCount()); q.gates[key] != nil {
			q.rouseAt(q.gates[key])
		}
	case outlastv1.DefinitionKind_organization:
		setOrDelete(q.weights, ref.Name, defined.GetOrganizationSettings().GetWeight())
	case outlastv1.DefinitionKind_instance_group:
		setOrDelete(q.reserveAfter, ref.Name, time.Duration(defined.GetInstanceGroup().GetReserveAfter())*time.Second)
		q.WakeAll() // Its limits bind its nodes in their other groups too.
	case outlastv1.DefinitionKind_installation:
		q.WakeAll()
	}
}

func setOrDelete[K, V comparable](values map[K]V, key K, value V) {
	var unset V
	if values[key] = value; value == unset {
		delete(values, key)
	}
}

// limitOf returns how many may be through a gate at once.
func (s settings) limitOf(g *gate) int {
	if g.kind != lockGate {
		return 1
	}
	return int(max(s.lockCounts[g.gateKey], 1))
}

// due returns when a job becomes overdue.
func (s settings) due(j *storev1.Job) time.Time {
	var patience time.Duration
	if len(j.InstanceGroups) > 0 {
		patience = s.reserveAfter[j.InstanceGroups[0]]
	}
	return job.QueuedSince(j).Add(cmp.Or(patience, defaultReserveAfter))
}
