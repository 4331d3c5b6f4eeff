package queue

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/fleet"
)

// world joins the queue to placement's own code, as the leader does, on a clock that only a test moves.
type world struct {
	t         testing.TB
	now       time.Time
	queue     *Queue
	fleet     *fleet.Fleet
	roundSize int

	nodes  map[string]*storev1.Node
	groups map[string]*outlastv1.InstanceGroup
	locks  map[string]int32
	jobs   map[int64]Job
	// launches and demands count all there have been.
	launches, demands int
}

func newWorld(t testing.TB) *world {
	now := time.Unix(1e9, 0)
	return &world{
		t: t, now: now, queue: New(now), fleet: fleet.New(), roundSize: 4,
		nodes: map[string]*storev1.Node{}, groups: map[string]*outlastv1.InstanceGroup{}, locks: map[string]int32{}, jobs: map[int64]Job{},
	}
}

func (w *world) setNode(name string, capacity int32, ready bool, groups ...string) {
	w.editNode(name, func(node *storev1.Node) {
		if node.Capacity, node.State, node.Groups = capacity, outlastv1.NodeState_unreachable, groups; ready {
			node.State = outlastv1.NodeState_ready
		}
	})
}

func (w *world) editNode(name string, change func(*storev1.Node)) {
	before := w.nodes[name]
	w.nodes[name] = proto.CloneOf(cmp.Or(before, &storev1.Node{Name: name}))
	change(w.nodes[name])
	w.fleet.SetNode(name, w.nodes[name])
	w.queue.SeeNode(w.nodes[name], before.GetGroups())
}

func (w *world) setGroup(name string, limits *outlastv1.InstanceGroup) {
	w.groups[name] = limits
	w.fleet.SetGroup(name, limits)
	w.queue.Define(record.Ref{Kind: outlastv1.DefinitionKind_instance_group, Name: name},
		&outlastv1.Definition{Spec: &outlastv1.Definition_InstanceGroup{InstanceGroup: limits}})
}

func (w *world) setLock(organization, name string, count int32) {
	w.locks[organization+"/"+name] = count
	w.queue.Define(record.Ref{Kind: outlastv1.DefinitionKind_lock, Organization: organization, Name: name},
		&outlastv1.Definition{Spec: &outlastv1.Definition_Lock{Lock: &outlastv1.Lock{Count: count}}})
}

func (w *world) setWeight(organization string, weight int32) {
	w.queue.Define(record.Ref{Kind: outlastv1.DefinitionKind_organization, Name: organization},
		&outlastv1.Definition{Spec: &outlastv1.Definition_OrganizationSettings{OrganizationSettings: &outlastv1.Organization{Weight: weight}}})
}

// launch gives a job the next id, unless it has one.
func (w *world) launch(j *storev1.Job, hosts ...string) int64 {
	if w.launches++; j.Id == 0 {
		j.Id = int64(w.launches)
	}
	j.Status, j.Created = job.Pending, timestamppb.New(w.now)
	if len(hosts) > 0 {
		j.LockedHosts = &storev1.Content{Place: &storev1.Content_Digest{Digest: strings.Join(hosts, ",")}}
	}
	w.jobs[j.Id] = Job{Record: j, Created: uint64(w.launches), Hosts: hosts}
	w.queue.Set(w.jobs[j.Id])
	return j.Id
}

// edit changes a job's record, as a transaction would.
func (w *world) edit(id int64, change func(*storev1.Job) error) {
	j := w.jobs[id]
	before := j.Record.Attempt
	j.Record = proto.CloneOf(j.Record)
	j.Record.Timeline = nil
	require.NoError(w.t, change(j.Record))
	var after *storev1.Attempt
	if job.Active(j.Record) {
		after = j.Record.Attempt
	}
	w.fleet.Release(before)
	w.fleet.Place(after)
	if before != nil && (before.Id != after.GetId() || len(before.Charges) != len(after.Charges)) {
		w.queue.Release(before.Group)
		w.queue.Release(w.nodes[before.Node].Groups...)
	}
	if job.Ended(j.Record.Status) {
		delete(w.jobs, id)
		w.queue.Remove(id)
		return
	}
	w.jobs[id] = j
	w.queue.Set(j)
}

// start takes nil for a workflow. A pod is left to claim its job.
func (w *world) start(id int64, attempt *storev1.Attempt) {
	w.edit(id, func(j *storev1.Job) error {
		switch {
		case job.Stalled(j):
			if err := job.Move(j, attempt, w.now); err != nil || attempt.Pod != nil {
				return err
			}
		case attempt.GetPod() != nil:
			return job.Assign(j, attempt, w.now)
		}
		j.Attempt = attempt
		return job.Start(j, nil, w.now)
	})
}

func (w *world) end(id int64) {
	w.edit(id, func(j *storev1.Job) error { return job.End(j, job.Canceled, "", w.now) })
}

// decide runs rounds until one offers nothing, and calls started after each start.
func (w *world) decide(started func(*storev1.Job)) {
	for range 100 + 10*len(w.jobs) {
		offers := w.queue.Next(w.now, w.roundSize)
		if len(offers) == 0 {
			return
		}
		request := &clusterv1.ReserveRequest{}
		for _, offer := range offers {
			if offer.Demand != nil {
				w.demands++
				offer.Demand.AttemptId, request.Demands = fmt.Sprint(w.demands), append(request.Demands, offer.Demand)
			}
		}
		response := w.fleet.Plan(request.Demands, nil)
		for _, offer := range offers {
			if refusal := response.Refused[offer.Demand.GetAttemptId()]; refusal != nil {
				w.queue.Refuse(offer.ID, refusal)
				continue
			}
			w.start(offer.ID, response.Reserved[offer.Demand.GetAttemptId()])
			started(w.jobs[offer.ID].Record)
		}
	}
	w.t.Fatal("the queue does not come to rest")
}

func (w *world) why(id int64) *outlastv1.Wait {
	x := w.queue.Explain(w.jobs[id].Record, w.now)
	if x.Demand != nil {
		x.Complete(w.fleet.Diagnose(x.Demand, nil))
	}
	return x.Wait
}

func (w *world) requireNothingLeft() {
	q := w.queue
	require.Zero(w.t, len(q.jobs)+q.pending.Len()+q.alarms.Len()+len(q.lines)+len(q.gates)+len(q.cohorts)+len(q.classes)+
		len(q.classesIn)+q.awake.Len()+len(q.holders)+len(q.keepers)+len(q.unnoted)+len(q.stalled)+len(q.restless)+len(q.running)+int(q.units), "the queue forgets jobs that have ended")
}

// awaiting is an input that a job lacks.
func awaiting(project string, update int64) []*storev1.Input {
	return []*storev1.Input{{Kind: outlastv1.DefinitionKind_project, Name: project, UpdateId: update}}
}

// limiting returns a chain that allows each node so many tasks, or for 0 none.
func limiting(tasks int32) []*outlastv1.Strategy {
	if tasks == 0 {
		return nil
	}
	return []*outlastv1.Strategy{{Name: "limit-active-tasks", Limit: tasks}}
}
