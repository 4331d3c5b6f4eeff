package cluster

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// NodeReports is the core NATS subject on which placement passes on each clusterv1.NodeReport.
	NodeReports = "outlast.nodes.reports"
	// ReportInterval is how often an agent reports.
	ReportInterval = 5 * time.Second
)

// Connected reports whether a node, which may be nil, is ready through a given connection.
func Connected(node *storev1.Node, connection string) bool {
	return node.GetState() == outlastv1.NodeState_ready && node.ConnectionId == connection
}

// MarkUnreachable records that a connection was lost, unless the node has made another since.
func MarkUnreachable(tx *journal.Tx, name, connection string) (marked bool) {
	node := record.Nodes.Edit(tx, name)
	if !Connected(node, connection) {
		return false
	}
	node.State, node.Since = outlastv1.NodeState_unreachable, timestamppb.Now()
	record.Nodes.Put(tx, name, node)
	return true
}
