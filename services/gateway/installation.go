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
			s.By("of", string(name)).Gauge("outlast_replicas", "The replicas of each service that are heard of.", float64(len(replicas)))
		}
	}
	if room, err := i.bus.MeasureRoom(ctx); err == nil && room.Space != disk.Unlimited {
		s.Gauge("outlast_nats_size_bytes", "The storage limit of the NATS account or, under `up`, the size of the disk.", float64(room.Size))
		s.Gauge("outlast_nats_free_bytes", "What is left of that.", float64(room.Free))
		s.Gauge("outlast_nats_reserve_bytes", "With less than this left, new work is refused.", float64(room.Floor(disk.NewWork)))
	}
	ctx, cancel := context.WithTimeout(ctx, offsetPatience)
	defer cancel()
	for partition, offset := range i.offsets(ctx) {
		s := s.By("partition", strconv.Itoa(partition))
		s.Gauge("outlast_events_lag_chunks", "The chunks of output that are stored and not yet processed.", float64(offset.Waiting))
		s.Gauge("outlast_events_offset", "Where in the events stream processing would resume.", float64(offset.Next))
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
