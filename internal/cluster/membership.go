package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
)

const (
	subject           = "outlast.members"
	weighSubject      = "outlast.members.weigh"
	heartbeatInterval = time.Second
	// missedLimit is how many of our own heartbeats may come back before a silent replica is dropped.
	// Counting those, not seconds, means that silence counts only while we could have heard.
	missedLimit = 3
	// settleTime lets the others answer a newcomer before it takes their work for its own.
	settleTime = 250 * time.Millisecond
)

// Member is a replica as it announces itself, less its reason and position. It is replaced when it changes.
type Member = *clusterv1.Announcement

// Membership is this process's view of the live replicas. Views may differ for a moment, so nothing
// but effort may depend on it.
type Membership struct {
	bus      *bus.Bus
	name     string
	position atomic.Uint64

	mu      sync.Mutex
	members map[string]Member
	others  map[string]hearing
	doubts  map[string]doubt
	changed chan struct{}
	left    bool
}

// hearing is what changes with each heartbeat.
type hearing struct {
	missed   int
	position journal.Position
}

// NewMembership returns a view that holds only this process, until Join.
func NewMembership(b *bus.Bus, self Member) *Membership {
	return &Membership{
		bus:     b,
		name:    self.Replica,
		members: map[string]Member{self.Replica: self},
		others:  map[string]hearing{},
		doubts:  map[string]doubt{},
		changed: make(chan struct{}),
	}
}

// Self returns the name of this replica.
func (m *Membership) Self() string { return m.name }

// Own returns what this replica announces.
func (m *Membership) Own() Member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.members[m.name]
}

// Join announces this process until leave is called, which hands its work over at once.
func (m *Membership) Join() (leave func(), err error) {
	if m.bus.Exclusive {
		return func() {}, nil
	}
	announcements, err := m.bus.Conn.Subscribe(subject, m.hear)
	weighings, weighErr := m.bus.Conn.Subscribe(weighSubject, m.hearWeight)
	if err := errors.Join(err, weighErr); err != nil {
		return nil, fmt.Errorf("listen for other replicas: %w", err)
	}
	m.say(clusterv1.Announcement_joining)

	stop := start(context.Background(), func(ctx context.Context) {
		for ticks := time.Tick(heartbeatInterval); ; {
			select {
			case <-ctx.Done():
				return
			case now := <-ticks:
				m.lapseDoubts(now)
				m.say(clusterv1.Announcement_heartbeat)
			}
		}
	})
	time.Sleep(settleTime)
	return func() {
		stop()
		_, _ = announcements.Unsubscribe(), weighings.Unsubscribe()
		m.say(clusterv1.Announcement_leaving)
		_ = m.bus.Conn.FlushTimeout(time.Second)
	}, nil
}

// Withdraw hands this replica's work and calls over to any others. It stays a member, and so can finish its own.
func (m *Membership) Withdraw() {
	if !m.bus.Exclusive {
		m.change(func(self Member) bool { self.Stopping = true; return true })
	}
}

// CatchUp, called before Join, leaves this replica's calls to any others until done is called.
func (m *Membership) CatchUp() (done func()) {
	m.Own().CatchingUp = true
	return func() { m.change(func(self Member) bool { self.CatchingUp = false; return true }) }
}

// Weigh asks a replica to take another weight, and may go unheard.
func (m *Membership) Weigh(replica string, weight Weight) error {
	data, err := proto.Marshal(&clusterv1.Reweighing{Replica: replica, Weight: weight.Amount, Percent: weight.Percent})
	if err != nil {
		return err
	}
	return m.bus.Conn.Publish(weighSubject, data)
}

func (m *Membership) hearWeight(msg *nats.Msg) {
	if asked := (&clusterv1.Reweighing{}); proto.Unmarshal(msg.Data, asked) == nil && asked.Replica == m.name {
		m.change(func(self Member) bool { self.Weight, self.Percent = asked.Weight, asked.Percent; return true })
	}
}

// change gives edit a copy of what this replica announces, under the lock, and takes it if edit says so.
func (m *Membership) change(edit func(self Member) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if self := proto.CloneOf(m.members[m.name]); edit(self) {
		m.members[m.name] = self
		m.notify()
		m.announce(clusterv1.Announcement_changed)
	}
}

func (m *Membership) say(reason clusterv1.Announcement_Reason) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.announce(reason)
}

// announce needs the lock, which keeps announcements in order. It may fail: the next heartbeat says the same.
func (m *Membership) announce(reason clusterv1.Announcement_Reason) {
	if m.left { // Any word after the farewell would bring this replica back.
		return
	}
	m.left = reason == clusterv1.Announcement_leaving
	announcement := proto.CloneOf(m.members[m.name])
	announcement.Reason, announcement.Position = reason, m.position.Load()
	if data, err := proto.Marshal(announcement); err == nil {
		_ = m.bus.Conn.Publish(subject, data)
	}
}

func (m *Membership) hear(msg *nats.Msg) {
	heard := &clusterv1.Announcement{}
	if proto.Unmarshal(msg.Data, heard) != nil {
		return
	}
	reason, position := heard.Reason, journal.Position(heard.Position)
	heard.Reason, heard.Position = 0, 0
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case heard.Replica == m.name:
		if reason == clusterv1.Announcement_heartbeat {
			m.countSilence()
		}
	case reason == clusterv1.Announcement_leaving:
		m.drop(heard.Replica)
	default:
		m.others[heard.Replica] = hearing{position: position}
		if !proto.Equal(m.members[heard.Replica], heard) {
			m.members[heard.Replica] = heard
			m.notify()
		}
		if reason == clusterv1.Announcement_joining {
			m.announce(clusterv1.Announcement_answer)
		}
	}
}

func (m *Membership) countSilence() {
	for replica, last := range m.others {
		last.missed++
		if m.others[replica] = last; last.missed > missedLimit {
			m.drop(replica)
		}
	}
}

func (m *Membership) drop(replica string) {
	delete(m.members, replica)
	delete(m.others, replica)
	delete(m.doubts, replica)
	m.notify()
}

func (m *Membership) notify() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// Furthest is the most that another replica has said that it has read of the journal.
func (m *Membership) Furthest() (furthest journal.Position) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, last := range m.others {
		furthest = max(furthest, last.position)
	}
	return furthest
}

// All returns the live replicas in a stable order, and a channel that is closed when they change.
func (m *Membership) All() ([]Member, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	members := make([]Member, 0, len(m.members))
	for _, member := range m.members {
		members = append(members, member)
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Replica, b.Replica) })
	return members, m.changed
}

// Of is All for one service. The channel may also be closed by a change in another.
func (m *Membership) Of(service Service) ([]Member, <-chan struct{}) {
	members, changed := m.All()
	return slices.DeleteFunc(members, func(member Member) bool {
		return !slices.Contains(member.Services, string(service))
	}), changed
}
