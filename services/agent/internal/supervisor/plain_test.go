//go:build linux

package supervisor

import (
	"bytes"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

type recorder struct {
	plainDecoder
	clock  time.Time
	frames []string
}

func newRecorder() *recorder {
	r := &recorder{}
	r.now = func() time.Time { return r.clock }
	r.emit = func(frame *storev1.Frame) error {
		r.frames = append(r.frames, string(frame.GetStdout()))
		return nil
	}
	return r
}

func (r *recorder) write(t require.TestingT, pieces ...string) {
	for _, piece := range pieces {
		_, err := r.Write([]byte(piece))
		require.NoError(t, err)
	}
}

func TestFramesEndAtLinesUnlessOutputPauses(t *testing.T) {
	r := newRecorder()
	r.write(t, "one\ntwo\nth", "ree", "\n", "5 \xe2\x82")
	require.NoError(t, r.Flush())
	r.write(t, "\xac", ".")
	r.clock = r.clock.Add(pauseTime)
	r.write(t, ".", "\xe2")
	_, err := r.Close()
	require.NoError(t, err)
	assert.Equal(t, []string{"one\ntwo\n", "three\n", "5 ", "€..", "\xe2"}, r.frames)
}

func TestTextIsCutOnlyBetweenCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.StringOfN(rapid.SampledFrom([]rune("a\né€😀")), 1, 4, -1).Draw(t, "unit")
		text := bytes.Repeat([]byte(unit), rapid.SampledFrom([]int{1, 9, 100_000}).Draw(t, "repeats"))
		r := newRecorder()
		for rest, step := text, 1+len(text)/3; len(rest) > 0; {
			n := min(len(rest), rapid.IntRange(step/4+1, 2*step).Draw(t, "piece"))
			r.write(t, string(rest[:n]))
			rest = rest[n:]
			require.Less(t, len(r.held), maxPlainFrame)
			if rapid.Bool().Draw(t, "pause") {
				require.NoError(t, r.Flush())
			}
		}
		_, err := r.Close()
		require.NoError(t, err)
		require.True(t, string(text) == strings.Join(r.frames, ""))
		for _, frame := range r.frames {
			require.True(t, utf8.ValidString(frame) && len(frame) <= maxPlainFrame)
		}
	})
}
