package service

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/nats-io/nats.go"
	"go.uber.org/fx"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/certs"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/secret"
)

// Checkups is how processes tell each other how they are. It goes by NATS, as no process can call a gateway.
type Checkups struct {
	bus      *bus.Bus
	self     string
	registry *metrics.Registry
	parts    []func(context.Context, *clusterv1.Checkup)
}

func checkupSubject(replica string) string { return "outlast.checkup." + replica }

func newCheckups(lifecycle fx.Lifecycle, b *bus.Bus, members *cluster.Membership, registry *metrics.Registry) *Checkups {
	c := &Checkups{bus: b, self: members.Self(), registry: registry}
	life, end := context.WithCancel(context.Background())
	var asked *nats.Subscription
	lifecycle.Append(fx.StartStopHook(func() (err error) {
		asked, err = b.Conn.Subscribe(checkupSubject(c.self), func(msg *nats.Msg) {
			if data, err := proto.Marshal(c.own(life)); err == nil {
				_ = msg.Respond(data) // The asker reports silence.
			}
		})
		return err
	}, func() {
		_ = asked.Unsubscribe()
		end()
	}))
	return c
}

func describeProcess(c *Checkups, b *bus.Bus, replica Replica, members *cluster.Membership, readiness *Readiness, keeper *secret.Keeper) {
	if replica.Identity != nil {
		c.AddCertificate("cluster-tls", replica.Identity.Pair)
	} else if members.Own().Services[0] != string(cluster.Gateway) { // Its listener is the public one.
		c.AddPlaintext(replica.Listener)
	}
	c.Add(func(ctx context.Context, checkup *clusterv1.Checkup) {
		if err := readiness.Check(ctx); err != nil {
			checkup.NotReady = err.Error()
		}
		checkup.KeyIds, _ = keeper.FileKeyIDs() // Most services have no key file.
		address := b.Conn.ConnectedAddr()
		if _, err := b.Conn.TLSConnectionState(); err != nil && beyondLoopback(address) {
			checkup.PlaintextNats = address
		}
	})
}

func beyondLoopback(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && !parsed.Addr().IsLoopback()
}

// Add registers, before the process starts, a function that fills in a part of its checkup within a second.
func (c *Checkups) Add(part func(context.Context, *clusterv1.Checkup)) {
	c.parts = append(c.parts, part)
}

// AddPlaintext is Add for a listener that has no TLS, and may be nil.
func (c *Checkups) AddPlaintext(listener net.Listener) {
	if listener != nil && beyondLoopback(listener.Addr().String()) {
		c.Add(func(_ context.Context, checkup *clusterv1.Checkup) {
			checkup.PlaintextAddress = listener.Addr().String()
		})
	}
}

// AddCertificate is Add for the certificate that a flag names. Its expiry also becomes a metric.
func (c *Checkups) AddCertificate(flag string, pair *certs.Pair) {
	c.Add(func(_ context.Context, checkup *clusterv1.Checkup) {
		checkup.Certificates[flag] = timestamppb.New(pair.Current().Leaf.NotAfter)
	})
	c.registry.OnScrape(func(_ context.Context, s metrics.Scrape) {
		s.Gauge(metrics.CertificateExpiry, float64(pair.Current().Leaf.NotAfter.Unix()), flag)
	})
}

func (c *Checkups) own(ctx context.Context) *clusterv1.Checkup {
	checkup := &clusterv1.Checkup{Certificates: map[string]*timestamppb.Timestamp{}}
	for _, part := range c.parts {
		part(ctx, checkup)
	}
	checkup.Time = timestamppb.Now()
	return checkup
}

// Ask gets a replica's checkup. For this process's own, it needs no NATS.
func (c *Checkups) Ask(ctx context.Context, replica string) (*clusterv1.Checkup, error) {
	if replica == c.self {
		return c.own(ctx), nil
	}
	answer, err := c.bus.Conn.RequestWithContext(ctx, checkupSubject(replica), nil)
	if err != nil {
		return nil, fmt.Errorf("ask replica %s: %w", replica, err)
	}
	checkup := &clusterv1.Checkup{}
	return checkup, proto.Unmarshal(answer.Data, checkup)
}
