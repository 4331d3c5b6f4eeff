package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/bus"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
)

const (
	subject           = "outlast.members"
	heartbeatInterval = time.Second
	// missedLimit is how many of our own heartbeats may come back before a silent replica is dropped.
	// Counting those, not seconds, means that silence counts only while we could have heard.
	missedLimit = 3
	// settleTime lets the others answer a newcomer before it takes their work for its own.
	settleTime = 250 * time.Millisecond
)

// Member is a replica as it announces itself.
type Member = *clusterv1.Announcement

// Membership is this process's view of the live replicas. Views may differ for a moment, so nothing
// but effort may depend on it.
type Membership struct {
	bus  *bus.Bus
	self Member

	mu      sync.Mutex
	members map[string]Member
	missed  map[string]int
	changed chan struct{}
	left    bool
}

// NewMembership returns a view that holds only this process, until Join.
func NewMembership(b *bus.Bus, self Member) *Membership {
	return &Membership{
		bus:     b,
		self:    self,
		members: map[string]Member{self.Replica: self},
		missed:  map[string]int{},
		changed: make(chan struct{}),
	}
}

// Self returns the name of this replica.
func (m *Membership) Self() string { return m.self.Replica }

// Join announces this process until leave is called, which hands its work over at once.
func (m *Membership) Join() (leave func(), err error) {
	if m.bus.Exclusive {
		return func() {}, nil
	}
	subscription, err := m.bus.Conn.Subscribe(subject, m.hear)
	if err != nil {
		return nil, fmt.Errorf("listen for other replicas: %w", err)
	}
	m.announce(clusterv1.Announcement_joining)

	ctx, stop := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	beating.Go(func() {
		for ticks := time.Tick(heartbeatInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				m.announce(clusterv1.Announcement_heartbeat)
			}
		}
	})
	time.Sleep(settleTime)
	return func() {
		stop()
		beating.Wait()
		_ = subscription.Unsubscribe()
		// An answer to a newcomer, sent after the farewell, would bring this replica back.
		m.mu.Lock()
		m.left = true
		m.mu.Unlock()
		m.announce(clusterv1.Announcement_leaving)
		_ = m.bus.Conn.FlushTimeout(time.Second)
	}, nil
}

// announce may fail: the next heartbeat says the same.
func (m *Membership) announce(reason clusterv1.Announcement_Reason) {
	announcement := proto.CloneOf(m.self)
	announcement.Reason = reason
	if data, err := proto.Marshal(announcement); err == nil {
		_ = m.bus.Conn.Publish(subject, data)
	}
}

func (m *Membership) hear(msg *nats.Msg) {
	heard := &clusterv1.Announcement{}
	if proto.Unmarshal(msg.Data, heard) != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case heard.Replica == m.self.Replica:
		if heard.Reason == clusterv1.Announcement_heartbeat {
			m.countSilence()
		}
	case heard.Reason == clusterv1.Announcement_leaving:
		m.drop(heard.Replica)
	default:
		m.missed[heard.Replica] = 0
		if m.members[heard.Replica] == nil {
			m.members[heard.Replica] = heard
			m.notify()
		}
		if heard.Reason == clusterv1.Announcement_joining && !m.left {
			m.announce(clusterv1.Announcement_answer)
		}
	}
}

func (m *Membership) countSilence() {
	for replica := range m.missed {
		if m.missed[replica]++; m.missed[replica] > missedLimit {
			m.drop(replica)
		}
	}
}

func (m *Membership) drop(replica string) {
	delete(m.members, replica)
	delete(m.missed, replica)
	m.notify()
}

func (m *Membership) notify() {
	close(m.changed)
	m.changed = make(chan struct{})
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
