package chunks

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// NATS keeps a stream's block of 8 MB in memory for 10 seconds if anything reads it while it is being written, as
// a consumer and a conditional append both do. Parcels have neither, so a flood of them passes through one block.
const (
	// ParcelStream is the one in NATS.
	ParcelStream = "OUTLAST_PARCELS"
	// ParcelPrefix begins each of its subjects.
	ParcelPrefix = "outlast.parcels."
	// ParcelGapSubject is to that stream what GapSubject is to the events.
	ParcelGapSubject = ParcelPrefix + "gap"
	// MaxParcel leaves room within bus.MaxMessage.
	MaxParcel = 1000 << 10
	// parcelsAtOnce keeps NATS busy. More would wait there, hold up the journal, and time out only to be stored twice.
	parcelsAtOnce = 4
)

var spareParcels = sync.Pool{New: func() any { return new([MaxParcel]byte) }}

func parcelsOf(attempt string) string { return ParcelPrefix + attempt }

// PutParcel stores some frames, and fills in where they lie.
func (s *Stream) PutParcel(ctx context.Context, attempt string, frames []*storev1.Frame, mark *storev1.ParcelMark) error {
	if err := s.storing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.storing.Release(1)
	buffer := spareParcels.Get().(*[MaxParcel]byte)
	defer spareParcels.Put(buffer)
	data, err := proto.MarshalOptions{}.MarshalAppend(buffer[:0], &storev1.Parcel{Frames: frames})
	if err != nil {
		return err
	}
	mark.Checksum = xxhash.Sum64(data)
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	ack, err := s.bus.Publish(ctx, disk.Output, &nats.Msg{Subject: parcelsOf(attempt), Data: data})
	if err != nil {
		return fmt.Errorf("store a parcel: %w", err)
	}
	mark.Sequence = ack.Sequence
	return nil
}

// Parcel returns a parcel's frames. It fails with ErrNone or ErrDamaged as a chunk would.
func (s *Stream) Parcel(ctx context.Context, mark *storev1.ParcelMark) ([]*storev1.Frame, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	msg, err := s.parcels.GetMsg(ctx, mark.Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, ErrNone
	}
	if err != nil {
		return nil, fmt.Errorf("read a parcel: %w", err)
	}
	return decodeParcel(msg.Data, mark)
}

func decodeParcel(data []byte, mark *storev1.ParcelMark) ([]*storev1.Frame, error) {
	parcel := &storev1.Parcel{}
	if xxhash.Sum64(data) != mark.Checksum || proto.Unmarshal(data, parcel) != nil {
		return nil, fmt.Errorf("parcel %d cannot be read: %w", mark.Sequence, ErrDamaged)
	}
	return parcel.Frames, nil
}

// FirstParcel finds the first that was stored for an attempt, whether or not a chunk names it.
func (s *Stream) FirstParcel(ctx context.Context, attempt string) (sequence uint64, found bool, err error) {
	return s.bus.NextSequence(ctx, ParcelStream, parcelsOf(attempt), 1)
}
