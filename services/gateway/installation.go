package gateway

import (
	"context"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// offsetPatience leaves a scrape time for the rest while NATS is away.
const offsetPatience = time.Second

// installation measures what belongs to no one process, or must still be seen when its service is gone.
type installation struct {
	bus     *bus.Bus
	members *cluster.Membership
	events  *chunks.Stream
	needs   *needs
}

func newInstallation(b *bus.Bus, members *cluster.Membership, events *chunks.Stream, j *journal.Journal, definitions *definition.Store) *installation {
	return &installation{b, members, events, &needs{journal: j, definitions: definitions}}
}

// speaksForAll is true of one gateway.
func (i *installation) speaksForAll() bool {
	gateways, _ := i.members.Of(cluster.Gateway)
	return gateways[0].Replica == i.members.Self()
}

func (i *installation) measure(ctx context.Context, s metrics.Scrape) {
	for _, name := range slices.Concat(everyService, optional) {
		if replicas, _ := i.members.Of(name); len(replicas) > 0 || !slices.Contains(optional, name) || len(i.needs.of(ctx, name)) > 0 {
			s.Gauge(metrics.Replicas, float64(len(replicas)), string(name))
		}
	}
	if room, err := i.bus.MeasureRoom(ctx); err == nil && room.Space != disk.Unlimited {
		s.Gauge(metrics.NATSSize, float64(room.Size))
		s.Gauge(metrics.NATSFree, float64(room.Free))
		s.Gauge(metrics.NATSReserve, float64(room.Floor(disk.NewWork)))
	}
	ctx, cancel := context.WithTimeout(ctx, offsetPatience)
	defer cancel()
	for partition, offset := range i.offsets(ctx) {
		s.Gauge(metrics.EventsLag, float64(offset.Waiting), strconv.Itoa(partition))
		s.Gauge(metrics.EventsOffset, float64(offset.Next), strconv.Itoa(partition))
	}
}

// offsets is by partition. It is empty if NATS does not give them all.
func (i *installation) offsets(ctx context.Context) []chunks.Offset {
	offsets := make([]chunks.Offset, chunks.Partitions)
	var asking errgroup.Group
	for partition := range offsets {
		asking.Go(func() (err error) {
			offsets[partition], err = i.events.Offset(ctx, partition)
			return err
		})
	}
	if asking.Wait() != nil {
		return nil
	}
	return offsets
}
