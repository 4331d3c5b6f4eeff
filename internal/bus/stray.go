package bus

import (
	"context"
	"log/slog"
	"time"
)

const (
	clusterCheckInterval = 2 * time.Second
	// maxFailedChecks lets most elections pass.
	maxFailedChecks = 3
)

// leaveStrayServers moves to another server when this one has lost the rest of its cluster. Such a
// server still answers pings, so the connection would stay, and be of no use, for as long as that lasts.
func (b *Bus) leaveStrayServers(log *slog.Logger) {
	for failed := 0; !b.Conn.IsClosed(); time.Sleep(clusterCheckInterval) {
		if b.Conn.ConnectedClusterName() == "" || b.reachesClusterLeader() {
			failed = 0
		} else if failed++; failed == maxFailedChecks {
			log.Warn("this NATS server cannot reach the leader of its cluster; trying another", "server", b.Conn.ConnectedServerName())
			failed = 0
			_ = b.Conn.ForceReconnect() // It fails only on a closed connection.
		}
	}
}

// reachesClusterLeader asks a question that only the leader answers.
func (b *Bus) reachesClusterLeader() bool {
	ctx, cancel := context.WithTimeout(context.Background(), clusterCheckInterval)
	defer cancel()
	_, err := b.JetStream.AccountInfo(ctx)
	return err == nil
}
