package placement

import (
	"context"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/pkg/cluster"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
)

type closures = []*outlastv1.NodeClosure

// These keep a node's record small, whatever its agent sends.
const maxClosures, maxClosureBytes = 8, 1000

func clipClosures(reported closures) closures {
	reported = reported[:min(len(reported), maxClosures)]
	for _, closure := range reported {
		closure.Explanation = strings.ToValidUTF8(closure.Explanation[:min(len(closure.Explanation), maxClosureBytes)], "")
	}
	return reported
}

// recordClosures runs beside the reports, which must flow even while the journal cannot be written.
// Only a change of reason is written, as the numbers in an explanation change all the time.
func (s *agentServer) recordClosures(ctx context.Context, connected *storev1.Node, reports <-chan closures) error {
	sameReason := func(a, b *outlastv1.NodeClosure) bool { return a.Reason == b.Reason }
	for recorded := connected.Closures; ; {
		var reported closures
		select {
		case <-ctx.Done():
			return ctx.Err()
		case reported = <-reports:
		}
		if slices.EqualFunc(recorded, reported, sameReason) {
			continue
		}
		recorded = clipClosures(reported)
		err := s.journal.React(ctx, func(tx *journal.Tx) error {
			if node := record.Nodes.Edit(tx, connected.Name); cluster.Connected(node, connected.ConnectionId) {
				node.Closures = recorded
				record.Nodes.Put(tx, node.Name, node)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if len(recorded) > 0 {
			s.log.Warn("node takes no new job", "node", connected.Name, "reason", recorded[0].Explanation)
		} else {
			s.log.Info("node takes jobs again", "node", connected.Name)
		}
	}
}
