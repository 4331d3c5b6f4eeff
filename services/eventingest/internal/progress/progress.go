// Package progress keeps an attempt's `output` record: how much is stored, and where it lies.
package progress

import (
	"bytes"
	"math/bits"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

// maxMarks bounds the record. Between two marks, a reader asks NATS for the attempt's next chunk.
const maxMarks = 64

// Span is what a chunk adds to its attempt, without the frames themselves.
type Span struct {
	Sequence              uint64
	Before, After         *storev1.Extent
	HashBefore, HashAfter []byte
	// Ending is set in the last chunk.
	Ending *storev1.Ending
}

// SpanOf measures a chunk that lies at some sequence of the stream.
func SpanOf(chunk *storev1.Chunk, sequence uint64) Span {
	span := Span{Sequence: sequence, Before: chunk.Before, HashBefore: chunk.HashBefore, HashAfter: hashAfter(chunk), After: &storev1.Extent{
		Frames: chunk.Before.GetFrames(), Events: chunk.Before.GetEvents(), Bytes: chunk.Before.GetBytes(), Lines: chunk.Before.GetLines(),
	}}
	for _, frame := range chunk.Frames {
		Advance(span.After, frame)
		span.Ending = frame.Ending
	}
	return span
}

// Advance moves an extent past a frame.
func Advance(at *storev1.Extent, frame *storev1.Frame) {
	at.Frames++
	at.Bytes += int64(len(frame.Stdout))
	at.Lines += int64(bytes.Count(frame.Stdout, []byte{'\n'}))
	if !frame.Continued && frame.Ending == nil {
		at.Events++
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
	output.Chunks++
	output.Damaged = output.Damaged || output.Stored.GetFrames() != span.Before.GetFrames() || !bytes.Equal(output.Hash, span.HashBefore)
	output.Hash = span.HashAfter
	if span.Ending != nil {
		output.Hash, output.WrittenBytes, output.WrittenSha256 = restore(span.HashAfter).Sum(nil), span.Ending.OutputBytes, span.Ending.OutputSha256
	}
	output.Stored, output.LastSequence, output.Complete = span.After, span.Sequence, span.Ending != nil
}

// LastMark returns the last mark that satisfies wanted, or else the first. output may be nil.
func LastMark(output *storev1.Output, wanted func(before *storev1.Extent) bool) (last *storev1.ChunkMark) {
	for _, mark := range output.GetMarks() {
		if last != nil && !wanted(mark.Before) {
			break
		}
		last = mark
	}
	return last
}
