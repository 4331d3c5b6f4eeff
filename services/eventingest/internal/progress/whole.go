package progress

import storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"

// Whole returns a record that holds an attempt's frames itself. The last is its ending.
func Whole(job int64, frames []*storev1.Frame) *storev1.Output {
	measured := &storev1.Output{}
	Add(measured, SpanOf(&storev1.Chunk{Frames: frames}, 0))
	return &storev1.Output{
		JobId: job, Frames: frames[:len(frames)-1], Stored: measured.Stored, Complete: true,
		Hash: measured.Hash, WrittenBytes: measured.WrittenBytes, WrittenSha256: measured.WrittenSha256,
	}
}

// IsWhole reports whether a record came from Whole. It may be nil.
func IsWhole(output *storev1.Output) bool { return output.GetComplete() && output.Chunks == 0 }
