package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/service"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

// Outcome is what a restore brought back.
type Outcome struct {
	Taken time.Time
	// Version took the backup.
	Version string
	// Queued and Running count the jobs that were so then, workflows and approvals apart.
	Queued, Running int
	// KeyID is that of the key that its secrets need, if it has any.
	KeyID string
}

// Restore fills a NATS that holds no installation, or one whose restore broke off. It leaves the queue paused.
func Restore(ctx context.Context, b *bus.Bus, log *slog.Logger, version string, r io.Reader) (outcome Outcome, err error) {
	f, err := open(r)
	if err == nil {
		err = makeRoom(ctx, b)
	}
	if err != nil {
		return outcome, err
	}
	creating, cancel := context.WithTimeout(ctx, service.OpenTimeout)
	defer cancel()
	restoration, err := journal.BeginRestore(creating, b, log, f.Installation, f.Journal.GetFirst())
	if err != nil {
		return outcome, err
	}
	events, err := chunks.Open(creating, b, f.Events.GetFirst(), f.Parcels.GetFirst())
	if err := cmp.Or(err, blob.CreateBucket(creating, b)); err != nil {
		return outcome, err
	}
	if err := fill(ctx, b, f, restoration.Subject()); err != nil {
		return outcome, err
	}
	setting, cancel := context.WithTimeout(ctx, service.OpenTimeout)
	defer cancel()
	if err := events.SetOffsets(setting, f.Offsets); err != nil {
		return outcome, err
	}
	outcome = Outcome{Taken: f.Taken.AsTime(), Version: f.Version}
	err = restoration.Finish(ctx, version, func(j *journal.Journal) error {
		outcome.KeyID = secret.KeyID(secret.Keyring(j))
		return outcome.quieten(ctx, j)
	})
	return outcome, err
}

// makeRoom deletes no message but those of a restore that broke off.
func makeRoom(ctx context.Context, b *bus.Bus) error {
	brokeOff := journal.BrokeOff(ctx, b)
	var found []string
	// The journal goes last, as it is what says that the others are remains.
	for _, stream := range slices.Backward(slices.Sorted(maps.Keys(streams))) {
		_, last, err := b.Bounds(ctx, streams[stream])
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
		case err != nil:
			return err
		case last > 0 && !brokeOff:
			return errors.New("there is an installation here already, which a restore never replaces; stop its services and delete its data, or restore elsewhere")
		default:
			found = append(found, streams[stream])
		}
	}
	for _, name := range found {
		if err := b.JetStream.DeleteStream(ctx, name); err != nil {
			return fmt.Errorf("delete %s: %w", name, err)
		}
	}
	return nil
}

func fill(ctx context.Context, b *bus.Bus, f *file, journalSubject string) error {
	out := &publisher{ctx: ctx, bus: b}
	events := &refill{out: out, gap: chunks.GapSubject, next: f.Events.GetFirst()}
	parcels := &refill{out: out, gap: chunks.ParcelGapSubject, next: f.Parcels.GetFirst()}
	err := f.each(func(entry *storev1.BackupEntry) error {
		msg := &nats.Msg{Subject: entry.Subject, Data: entry.Data, Header: nats.Header{}}
		for name, value := range entry.Headers {
			msg.Header.Set(name, value)
		}
		switch entry.Stream {
		case storev1.BackupEntry_journal:
			msg.Subject = journalSubject
			return out.publish(msg, entry.Sequence)
		case storev1.BackupEntry_events:
			return events.put(msg, entry.Sequence)
		case storev1.BackupEntry_parcels:
			return parcels.put(msg, entry.Sequence)
		}
		return out.publish(msg, 0)
	})
	if err == nil {
		err = cmp.Or(events.bridge(f.Events.GetLast()+1), parcels.bridge(f.Parcels.GetLast()+1))
	}
	if err != nil {
		return err
	}
	return out.flush()
}

// A refill puts a stream's messages back at their sequences.
type refill struct {
	out  *publisher
	gap  string // the subject that stands for a lost message
	next uint64
}

func (r *refill) put(msg *nats.Msg, sequence uint64) error {
	err := r.bridge(sequence)
	r.next++
	return cmp.Or(err, r.out.publish(msg, sequence))
}

// bridge keeps the place of the messages that NATS had lost.
func (r *refill) bridge(to uint64) (err error) {
	for ; err == nil && r.next < to; r.next++ {
		err = r.out.publish(&nats.Msg{Subject: r.gap}, r.next)
	}
	return err
}

// A publisher keeps so much in flight, as NATS drops what it cannot store in time.
const windowMessages, windowBytes = 256, 8 << 20

type publisher struct {
	ctx      context.Context
	bus      *bus.Bus
	inFlight []flight
	size     int
}

type flight struct {
	jetstream.PubAckFuture
	// sequence is the one that it must get, or 0.
	sequence uint64
}

func (p *publisher) publish(msg *nats.Msg, sequence uint64) error {
	// A retry would come out of order.
	future, err := p.bus.JetStream.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0))
	if err != nil {
		return notStored(err)
	}
	p.inFlight, p.size = append(p.inFlight, flight{future, sequence}), p.size+len(msg.Data)
	if len(p.inFlight) < windowMessages && p.size < windowBytes {
		return nil
	}
	return p.flush()
}

func (p *publisher) flush() error {
	for _, f := range p.inFlight {
		select {
		case ack := <-f.Ok():
			if f.sequence != 0 && ack.Sequence != f.sequence {
				return notStored(fmt.Errorf("message %d of %s became %d", f.sequence, ack.Stream, ack.Sequence))
			}
		case err := <-f.Err():
			return notStored(err)
		case <-time.After(10 * bus.RequestTimeout):
			return notStored(nats.ErrTimeout)
		case <-p.ctx.Done():
			return p.ctx.Err()
		}
	}
	p.inFlight, p.size = nil, 0
	return nil
}

func notStored(err error) error {
	return fmt.Errorf("NATS did not store the backup (%w); see that it is well and has room, and restore again", err)
}
