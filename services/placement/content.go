package placement

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"go.uber.org/fx"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/services/internal/match"
)

// hearContent learns what each node has cached, whichever replica its agent is connected to. That is only a
// hint for `locality`, and so stays out of the journal. It listens before the replica serves, or it would miss
// the first report of an agent that has been waiting for it.
func (v *view) hearContent(b *bus.Bus, lifecycle fx.Lifecycle) error {
	subscription, err := b.Conn.Subscribe(cluster.NodeReports, func(msg *nats.Msg) {
		heard := &clusterv1.NodeReport{}
		if proto.Unmarshal(msg.Data, heard) != nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), bus.RequestTimeout)
		defer cancel()
		// The next report says the same.
		_ = v.current(ctx, func() {
			v.fleet.SetContent(heard.Node, heard.Report.GetCached())
			for _, j := range v.onNode[heard.Node] {
				v.fleet.AddContent(heard.Node, match.ContentOf(j))
			}
		})
	})
	if err != nil {
		return fmt.Errorf("listen for nodes' reports: %w", err)
	}
	lifecycle.Append(fx.StopHook(func() { _ = subscription.Unsubscribe() }))
	return nil
}
