package ansible

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
)

// streamOf lets a fuzzer write records. Each part between two bars begins with a record's kind, or with t for
// text, or with m for the marker and whatever follows it.
func streamOf(script string) string {
	var stream strings.Builder
	for part := range strings.SplitSeq(script, "|") {
		switch {
		case part == "":
		case part[0] == 't':
			stream.WriteString(part[1:])
		case part[0] == 'm':
			stream.WriteString(recordStart + testToken + part[1:])
		default:
			stream.WriteString(records(recordKind(part[0]), part[1:]))
		}
	}
	return stream.String()
}

func FuzzCallbackRecords(f *testing.F) {
	parts := []string{
		`D{"a":1}|B{"event":"runner_on_ok","uuid":"1","failed":true}`, "E", "tok: [web1]\n", "tERROR! no \xff\n", "t\x1e", "mE\xff\xff", "mE\x00",
		`A{"a":1}`, `O{"explanation":"x"}`, "R{\"unfinished\":[\"a\",\"b\"],\"notes\":[\"x\"]}\n", "R{\"spared\":[\"a\"]}\n",
		"R{\"recap\":[{\"host_name\":\"b\xff\",\"dark\":1}]}\n", "R{\"listing\":{\"hosts\":[\"a\"],\"groups\":[{\"name\":\"g\",\"hosts\":[0]}]}}\n",
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		var script string
		for range 1 + random.IntN(8) {
			script += parts[random.IntN(len(parts))] + "|"
		}
		f.Add(script, uint8(random.IntN(40)))
	}
	for _, script := range []string{"R{\"recap\":[null]}\n", "R{\"listing\":{\"groups\":[null]}}\n", "R[\n", "B", "O1", "X"} {
		f.Add(script, uint8(0))
	}

	private := f.TempDir()
	f.Fuzz(func(t *testing.T, script string, cut uint8) {
		stream := []byte(streamOf(script))
		told := func(size int) (all []string) {
			var sink frameSink
			d := testDecoder(private, sink.emit)
			for piece := range slices.Chunk(stream, size) {
				_, _ = d.Write(piece) // Close repeats its error
			}
			verdict, err := d.Close()
			require.True(t, err != nil || len(sink) == 0 || !sink[len(sink)-1].GetContinued(), "the last event never ended")
			for _, frame := range sink {
				frame.UnixNanos = 0
				all = append(all, storable(t, frame))
			}
			return append(all, storable(t, verdict.HostResults), storable(t, verdict.Listing),
				fmt.Sprint(err, verdict.Followed, verdict.Failure, verdict.Explanation, string(verdict.Artifacts), verdict.Notes))
		}
		require.Equal(t, told(len(stream)+1), told(int(cut)+1), "it matters where the writes end")
	})
}

func storable(t *testing.T, message proto.Message) string {
	encoded, err := proto.Marshal(message)
	require.NoError(t, err)
	return string(encoded)
}
