package doctor

import (
	"time"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// Facts are what a gateway has found out.
type Facts struct {
	Now time.Time
	// Services lists those that are needed, in order.
	Services []cluster.Service
	Optional []Optional
	Replicas []Replica
	// LeaderAnswers is of the task-manager's.
	LeaderAnswers bool
	// Unprocessed has the chunks that wait in each partition whose offset has stood still. EventsKnown says that NATS told.
	Unprocessed map[int]uint64
	EventsKnown bool
	NATS        NATS
	Nodes       []*storev1.Node
	Pause       *storev1.Pause
	Targets     []Target
}

// Optional is a service that only some definitions need. NeededBy describes those.
type Optional struct {
	Service  cluster.Service
	NeededBy []string
}

// Target is a notification template that has been tried. Outage is nil unless it is failing.
type Target struct {
	Name   string
	Outbox *storev1.Outbox
	Outage *storev1.Outage
}

// Replica is a process that is heard of.
type Replica struct {
	cluster.Member
	// Checkup is nil if it did not answer. It was asked for at Asked and came at Answered, by the gateway's clock.
	Checkup         *clusterv1.Checkup
	Asked, Answered time.Time
}

// NATS is what a client can see, and what monitoring ports add.
type NATS struct {
	// Embedded says that it is the server of `outlast up`.
	Embedded bool
	// Error says why a write to the journal failed.
	Error string
	// Server and Version are of the one that the gateway is connected to.
	Server, Version string
	Clustered       bool
	// Streams is empty, and Room nil, if NATS did not tell.
	Streams  []Stream
	Room     *bus.Room
	Monitors []Monitor
}

// Stream is one of Outlast's.
type Stream struct {
	Name   string
	Copies int
	// Async says that its own settings waive the sync.
	Async bool
	// Leader names a server, and Followers are the others that have a copy.
	Leader    string
	Followers []Follower
}

// Follower is a server's copy of a stream, as the leader sees it.
type Follower struct {
	Server  string
	Offline bool
	Silent  time.Duration
	Lag     uint64
}

// Monitor is the answer of one URL of --nats-monitor.
type Monitor struct {
	URL string
	// With an Error, the rest is empty.
	Error           string
	Server, Version string
	SyncAlways      bool
	SyncInterval    time.Duration
	// Stored and MaxStore are the server's, for all accounts, in bytes.
	Stored, MaxStore int64
}
