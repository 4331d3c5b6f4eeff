// Package progress keeps an attempt's `output` record: how much is stored, and where it lies.
package progress

import (
	"bytes"
	"math/bits"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// maxMarks bounds the record. Between two marks, a reader asks NATS for the attempt's next chunk.
const maxMarks = 64

// Span is what a chunk adds to its attempt, without the frames themselves.
type Span struct {
	Sequence              uint64
	Before, After         *storev1.Extent
	HashBefore, HashAfter []byte
	Parcels               []*storev1.ParcelMark
	// Ending is set in the last chunk.
	Ending *storev1.Ending
}

// SpanOf measures a chunk that lies at some sequence of the stream.
func SpanOf(chunk *storev1.Chunk, sequence uint64) Span {
	at, hash := chunk.Before, chunk.HashBefore
	if n := len(chunk.Parcels); n > 0 {
		at, hash = chunk.Parcels[n-1].After, chunk.HashAfterParcels
	}
	span := Span{Sequence: sequence, Before: chunk.Before, After: After(at, chunk.Frames), HashBefore: chunk.HashBefore, HashAfter: HashAfter(hash, chunk.Frames), Parcels: chunk.Parcels}
	if n := len(chunk.Frames); n > 0 {
		span.Ending = chunk.Frames[n-1].Ending
	}
	return span
}

// After returns a new extent, which lies past some frames. before may be nil.
func After(before *storev1.Extent, frames []*storev1.Frame) *storev1.Extent {
	at := &storev1.Extent{Frames: before.GetFrames(), Events: before.GetEvents(), Bytes: before.GetBytes(), Lines: before.GetLines(), Failures: before.GetFailures()}
	for _, frame := range frames {
		Advance(at, frame)
	}
	return at
}

// Advance moves an extent past a frame.
func Advance(at *storev1.Extent, frame *storev1.Frame) {
	at.Frames++
	at.Bytes += int64(len(frame.Stdout))
	at.Lines += int64(bytes.Count(frame.Stdout, []byte{'\n'}))
	if !frame.Continued && frame.Ending == nil {
		at.Events++
	}
	if frame.Failed {
		at.Failures++
	}
}

// Add records the chunk that follows those in output. If any lay between, the output is damaged.
func Add(output *storev1.Output, span Span) {
	// Every stride-th chunk is marked, and the stride doubles whenever the marks would not fit.
	stride := int64(1) << bits.Len64(uint64(output.Chunks/maxMarks))
	if output.Chunks%stride == 0 {
		if len(output.Marks) == maxMarks {
			for i := range maxMarks / 2 {
				output.Marks[i] = output.Marks[2*i]
			}
			output.Marks = output.Marks[:maxMarks/2]
		}
		output.Marks = append(output.Marks, &storev1.ChunkMark{Sequence: span.Sequence, Before: span.Before})
	}
	if output.FirstFailure == nil && span.After.Failures > 0 {
		output.FirstFailure = &storev1.ChunkMark{Sequence: span.Sequence, Before: span.Before}
	}
	output.Chunks++
	output.Damaged = output.Damaged || output.Stored.GetFrames() != span.Before.GetFrames() || !bytes.Equal(output.Hash, span.HashBefore)
	output.Hash = span.HashAfter
	addParcels(output, span.Parcels)
	if span.Ending != nil {
		output.Hash, output.WrittenBytes, output.WrittenSha256 = restore(span.HashAfter).Sum(nil), span.Ending.OutputBytes, span.Ending.OutputSha256
	}
	output.Stored, output.LastSequence, output.Complete = span.After, span.Sequence, span.Ending != nil
}

// addParcels notices a stream that has lost its end, as that gives the same sequences out again.
func addParcels(output *storev1.Output, parcels []*storev1.ParcelMark) {
	earlier := output.LastParcel.GetSequence()
	for _, parcel := range parcels {
		output.Damaged = output.Damaged || parcel.Sequence <= earlier
		if parcel.Sequence > output.LastParcel.GetSequence() {
			output.LastParcel = parcel
		}
	}
}

// LastMark returns the last mark that satisfies wanted, or else the first. output may be nil.
func LastMark(output *storev1.Output, wanted func(before *storev1.Extent) bool) (last *storev1.ChunkMark) {
	for _, mark := range output.GetMarks() {
		if last != nil && !wanted(mark.Before) {
			break
		}
		last = mark
	}
	if mark := output.GetFirstFailure(); mark.GetSequence() > last.GetSequence() && wanted(mark.Before) {
		return mark
	}
	return last
}
