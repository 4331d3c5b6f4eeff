package progress

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

func TestMarksStayBoundedAndEvenlySpread(t *testing.T) {
	output := &storev1.Output{}
	for sequence := range uint64(5000) {
		chunk := &storev1.Chunk{Before: output.Stored, Frames: []*storev1.Frame{{Stdout: []byte("x\n")}}}
		Add(output, SpanOf(chunk, sequence))

		require.LessOrEqual(t, len(output.Marks), maxMarks)
		require.GreaterOrEqual(t, len(output.Marks), min(int(output.Chunks), maxMarks/2))
		stride := output.Marks[min(1, len(output.Marks)-1)].Sequence
		for i, mark := range output.Marks {
			require.Equal(t, uint64(i)*stride, mark.Sequence)
			require.EqualValues(t, 2*mark.Sequence, mark.Before.GetBytes())
		}
	}
	assert.EqualValues(t, 384, LastMark(output, func(before *storev1.Extent) bool { return before.GetLines() <= 500 }).Sequence)
}

func TestOnlyWholeEventsCount(t *testing.T) {
	span := SpanOf(&storev1.Chunk{Frames: []*storev1.Frame{
		{Stdout: []byte("a\nb"), Continued: true}, {Stdout: []byte("c\n")}, {Ending: &storev1.Ending{}},
	}}, 1)
	assert.Equal(t, []int64{3, 1, 5, 2}, []int64{span.After.Frames, span.After.Events, span.After.Bytes, span.After.Lines})
	assert.NotNil(t, span.Ending)
}
