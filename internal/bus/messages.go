package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Messages reads from the consumer that open gives. The messages end with ctx or with the connection,
// as a pull that was sent before a reconnect is never answered.
func (b *Bus) Messages(
	ctx context.Context, heartbeat time.Duration, open func(context.Context) (jetstream.Consumer, error),
) (messages jetstream.MessagesContext, stop func(), err error) {
	reconnected := b.Conn.StatusChanged(nats.RECONNECTING, nats.CONNECTED)
	openCtx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	consumer, err := open(openCtx)
	if err == nil {
		// With a limit on bytes alone, the library would make room for a million messages.
		messages, err = consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(512, 8<<20), jetstream.PullHeartbeat(heartbeat))
	}
	if err != nil {
		b.Conn.RemoveStatusListener(reconnected)
		return nil, nil, err
	}
	ctx, stop = context.WithCancel(ctx)
	go func() {
		select {
		case <-reconnected:
		case <-ctx.Done():
		}
		b.Conn.RemoveStatusListener(reconnected)
		messages.Stop()
	}()
	return messages, stop, nil
}
