package metrics

import "github.com/prometheus/client_golang/prometheus"

// Series describes one metric. The reference in docs/ is generated from these.
type Series struct {
	Name, Help string
	Type       Type
	Labels     []string
	Source     Source
	buckets    []float64
}

// Type is Prometheus's.
type Type string

const (
	counter   Type = "counter"
	gauge     Type = "gauge"
	histogram Type = "histogram"
)

// Source says which processes show a metric.
type Source string

const (
	everyProcess Source = "every process"
	oneService   Source = "one service"
	leader       Source = "the leader"
	oneGateway   Source = "one gateway"
)

// All lists the metrics, in the order below.
var All []Series

func (from Source) has(kind Type, name, help string, labels ...string) Series {
	All = append(All, Series{Name: name, Help: help, Type: kind, Labels: labels, Source: from})
	return All[len(All)-1]
}

func (s Series) in(buckets []float64) Series {
	s.buckets = buckets
	return s
}

var (
	// callBuckets reach from 1 ms to 16 s.
	callBuckets = prometheus.ExponentialBuckets(0.001, 4, 8)
	waitBuckets = []float64{0.01, 0.1, 1, 10, 30, 60, 120, 300, 600, 1800, 3600}
	byReason    = []string{"group", "organization", "kind", "reason"}
)

// The metrics.
var (
	BuildInfo       = everyProcess.has(gauge, "outlast_build_info", "Always 1; the labels give the service and its version.")
	Ready           = everyProcess.has(gauge, "outlast_ready", "Whether `/readyz` says that the process can do its work.")
	ReplicaShare    = everyProcess.has(gauge, "outlast_replica_share", "The replica's part of its service's work, from 0 to 1.")
	ReplicaCanary   = everyProcess.has(gauge, "outlast_replica_canary", "Whether its weight gives it less than another replica has.")
	ReplicaSetAside = everyProcess.has(gauge, "outlast_replica_set_aside", "Whether it is a canary that has lost its work for making no progress.")
	Calls           = everyProcess.has(counter, "outlast_calls_total", "The calls and streams that it has served, by gRPC status code.", "method", "code")
	CallDuration    = everyProcess.has(histogram, "outlast_call_duration_seconds", "How long its calls took, streams apart.", "method").in(callBuckets)
	Transactions    = everyProcess.has(counter, "outlast_journal_transactions_total", "Its transactions: `applied`, or in `conflict`.", "outcome")
	CommitDuration  = everyProcess.has(histogram, "outlast_journal_commit_duration_seconds", "How long applied transactions took to be stored and read back.").in(callBuckets)
	JournalLag      = everyProcess.has(gauge, "outlast_journal_lag_messages", "How much less of the journal it has read than the process that has read most.")
	JournalNeglect  = everyProcess.has(gauge, "outlast_journal_neglect_seconds", "The longest that one of its loops has left a change untaken.")
	JobsEnded       = everyProcess.has(counter, "outlast_jobs_ended_total", "The jobs that it has given their final status.", "kind", "status")
	Notifications   = everyProcess.has(counter, "outlast_notifications_total",
		"The notifications that it has recorded as `sent` or `given_up`, and the tries that `failed` and are repeated.", "outcome")
	CertificateExpiry = everyProcess.has(gauge, "outlast_certificate_expiry_timestamp_seconds", "When the certificate of `tls-cert` or `cluster-tls` expires.", "flag")
	Spans             = everyProcess.has(counter, "outlast_trace_spans_total", "Its spans: `sent` or `dropped`.", "outcome")

	GatewayCallDuration = oneService.has(histogram, "outlast_gateway_call_duration_seconds",
		"How long the calls through a gateway took, streams apart.", "method", "code").in(callBuckets)
	HistoryLag           = oneService.has(gauge, "outlast_history_lag_messages", "How much of the journal a history has yet to take into its database.")
	NotificationsWaiting = oneService.has(gauge, "outlast_notifications_waiting", "The messages that are owed to a notifier's targets.")
	RedisUp              = oneService.has(gauge, "outlast_redis_up", "Whether a placement can use its Redis.")
	ReplicaLeader        = oneService.has(gauge, "outlast_replica_leader", "Whether a task-manager leads.")
	Occurrences          = oneService.has(counter, "outlast_schedule_occurrences_total",
		"A schedule's occurrences, by what came of them. Every replica of triggers gives the same numbers.", "organization", "schedule", "outcome")

	JobsQueued = leader.has(gauge, "outlast_jobs_queued",
		"The pending jobs. Each counts under its first group, with the reason that `outlast why` gives.", byReason...)
	UnitsQueued   = leader.has(gauge, "outlast_jobs_queued_units", "The capacity that pending jobs need together.", byReason...)
	LongestQueued = leader.has(gauge, "outlast_jobs_queued_longest_seconds", "The longest that a pending job has been in the queue.", byReason...)
	JobWait       = leader.has(histogram, "outlast_job_wait_seconds",
		"How long jobs were in the queue before they left it to run. It starts again with each leader.", "group", "organization", "kind").in(waitBuckets)
	JobsRunning  = leader.has(gauge, "outlast_jobs_running", "The jobs that a node has claimed and not yet finished.")
	QueuePaused  = leader.has(gauge, "outlast_queue_paused", "Whether the queue is paused.")
	Capacity     = leader.has(gauge, "outlast_capacity_units", "The capacity of the nodes that take jobs.", "group")
	CapacityUsed = leader.has(gauge, "outlast_capacity_used_units", "The capacity that jobs take of a group's nodes, drained ones too.", "group")
	Nodes        = leader.has(gauge, "outlast_nodes", "The nodes in each state.", "state")

	Replicas     = oneGateway.has(gauge, "outlast_replicas", "The replicas of each service. Triggers and notifier show 0 only if a definition needs them.", "of")
	EventsLag    = oneGateway.has(gauge, "outlast_events_lag_chunks", "The output that is stored and not yet processed.", "partition")
	EventsOffset = oneGateway.has(gauge, "outlast_events_offset", "Where the processing of output would resume.", "partition")
	NATSSize     = oneGateway.has(gauge, "outlast_nats_size_bytes", "The storage limit of the NATS account or, under `up`, the size of the disk. Absent with no limit.")
	NATSFree     = oneGateway.has(gauge, "outlast_nats_free_bytes", "What is left of NATS's storage.")
	NATSReserve  = oneGateway.has(gauge, "outlast_nats_reserve_bytes", "With less than this left of NATS's storage, launches are refused.")
)

// Desc is for a collector of one's own.
func (s Series) Desc() *prometheus.Desc { return prometheus.NewDesc(s.Name, s.Help, s.Labels, nil) }
