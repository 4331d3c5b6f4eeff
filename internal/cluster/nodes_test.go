package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestOnlyTheLossOfItsLatestConnectionMakesANodeUnreachable(t *testing.T) {
	t.Parallel()
	tx := openJournal(t, natsproc.Start(t, 1)).Begin()
	record.Nodes.Put(tx, "n", &storev1.Node{State: outlastv1.NodeState_ready, ConnectionId: "latest"})

	require.False(t, MarkUnreachable(tx, "unknown", "latest"))
	require.False(t, MarkUnreachable(tx, "n", "earlier"))
	require.True(t, MarkUnreachable(tx, "n", "latest"))
	require.Equal(t, outlastv1.NodeState_unreachable, record.Nodes.Get(tx, "n").State)
	require.False(t, MarkUnreachable(tx, "n", "latest"))
}
