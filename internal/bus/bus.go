// Package bus connects to NATS, and runs the server that `outlast up` embeds.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Bus is one process's connection to NATS.
type Bus struct {
	Conn      *nats.Conn
	JetStream jetstream.JetStream
	// Replicas is how many servers keep a copy of each stream that this process creates.
	Replicas int
	// Exclusive says that no other process can reach the server, so this one sees every write.
	Exclusive bool

	room *gauge
}

// Connect dials the servers, given as URLs separated by commas, and redials for as long as it is open.
// It refuses a server that will not do with ErrUnfit.
func Connect(urls string, replicas int, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	b, err := connect(urls, log, append(options, nats.DisconnectErrHandler(func(conn *nats.Conn, err error) {
		if !conn.IsClosed() {
			log.Warn("lost the connection to NATS; jobs keep running", "error", err)
		}
	}), nats.ReconnectHandler(func(*nats.Conn) {
		log.Info("connected to NATS again")
	}))...)
	if err == nil {
		if err = checkServer(b.Conn); err != nil {
			b.Close()
		}
	}
	if errors.Is(err, ErrUnfit) {
		return nil, err
	}
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		// The parser's own message would show the password.
		err = errors.New("that is not a valid URL")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w; check --nats, and that the server runs", redact(urls), err)
	}
	b.Replicas = replicas
	go b.leaveStrayServers(log)
	return b, nil
}

func connect(urls string, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	conn, err := nats.Connect(urls, append(options,
		nats.Name("outlast"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("trouble on the connection to NATS", "error", err)
		}),
		nats.ReconnectWait(200*time.Millisecond),
		// The third unanswered ping ends a connection. Until then, a frozen server holds up this process.
		nats.PingInterval(2*time.Second),
		// Every sender resends for itself. A buffer would only deliver stale heartbeats and repeats.
		nats.ReconnectBufSize(-1),
	)...)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Bus{Conn: conn, JetStream: js, Replicas: 1, room: accountGauge(js, log)}, nil
}

// credentials matches what precedes a host, also in a URL that cannot be parsed or has no scheme.
var credentials = regexp.MustCompile(`(\s*\w+://)?[^,]*@`)

func redact(urls string) string { return credentials.ReplaceAllString(urls, "$1") }

// Close drops the connection.
func (b *Bus) Close() { b.Conn.Close() }

// Stream opens a stream, and creates it on disk if there is none. An existing stream keeps its settings.
func (b *Bus) Stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	config.Storage, config.Replicas = jetstream.FileStorage, b.Replicas
	return openOrCreate(ctx, b, config.Name, func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := b.JetStream.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return b.JetStream.CreateStream(ctx, config)
		}
		return stream, err
	})
}

// Objects opens an object store, and creates it on disk if there is none.
func (b *Bus) Objects(ctx context.Context, bucket string) (jetstream.ObjectStore, error) {
	return openOrCreate(ctx, b, bucket, func(ctx context.Context) (jetstream.ObjectStore, error) {
		store, err := b.JetStream.ObjectStore(ctx, bucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			return b.JetStream.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, Replicas: b.Replicas})
		}
		return store, err
	})
}

// openOrCreate tries until ctx ends: replicas race to create, and a cluster may still be electing.
func openOrCreate[T any](ctx context.Context, b *Bus, name string, try func(context.Context) (T, error)) (T, error) {
	for {
		tryCtx, cancel := context.WithTimeout(ctx, RequestTimeout)
		opened, err := try(tryCtx)
		cancel()
		if err == nil {
			return opened, nil
		}
		if unfit := b.explainUnfit(name, err); unfit != nil {
			return opened, unfit
		}
		if !Pause(ctx) {
			return opened, fmt.Errorf("open %s in NATS: %w", name, err)
		}
	}
}

// RequestTimeout is how long one request may go unanswered before it is sent again.
const RequestTimeout = 3 * time.Second

// Pause waits a moment before another try, and reports whether ctx is still live.
func Pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(100 * time.Millisecond):
		return true
	}
}
