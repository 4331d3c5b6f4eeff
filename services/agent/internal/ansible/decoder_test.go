package ansible

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
)

const testToken = "TOKEN234567TOKEN234567TOKE"

func testDecoder(private string, emit func(*storev1.Frame) error) *Decoder {
	settings := fmt.Sprintf(`{"token": %q, "private": %q, "project": "/attempt/project"}`, testToken, private)
	return NewDecoder([]string{runVariable + "=" + settings}, nil, emit)
}

// records is what the plugin would write.
func records(kind recordKind, payload string) string {
	var out []byte
	for first := true; first || payload != ""; first = false {
		piece := payload[:min(len(payload), maxRecord-len(testToken)-4)]
		out = append(append(out, recordStart+testToken...), byte(kind))
		out = append(binary.BigEndian.AppendUint16(out, uint16(len(piece))), piece...)
		payload = payload[len(piece):]
	}
	return string(out)
}

func begin(name, data string) string {
	return records(recordData, data) + records(recordBegin, `{"event": "`+name+`"}`)
}

var end = records(recordEnd, "")

func write(t require.TestingT, d *Decoder, text string) {
	n, err := d.Write([]byte(text))
	require.NoError(t, err)
	require.Equal(t, len(text), n)
}

func decode(t *testing.T, stream string) (events, Verdict) {
	var sink frameSink
	d := testDecoder(t.TempDir(), sink.emit)
	write(t, d, stream)
	verdict, err := d.Close()
	require.NoError(t, err)
	return sink.events(t), verdict
}

func TestASecretIsHiddenAcrossWritesRecordsAndEvents(t *testing.T) {
	padding := strings.Repeat("x", maxRecord-len(testToken)-14) // the first record ends within the secret
	stream := "ERROR! hun" + begin("event", `{"v":"`+padding+`hunter2"}`) + "ter2 hunt" + end + "er2\nERROR! is hunter2\nhun"
	var sink frameSink
	d := NewDecoder([]string{runVariable + `={"token": "` + testToken + `", "private": "/private", "project": "/project"}`}, mask.New([]string{"hunter2"}), sink.emit)
	for i := range len(stream) {
		write(t, d, stream[i:i+1])
		require.NoError(t, d.Flush())
	}
	verdict, err := d.Close()
	require.NoError(t, err)
	assert.Equal(t, "ERROR! ******** ********\nERROR! is ********\nhun", sink.events(t).output())
	assert.Equal(t, padding+mask.Mask, sink.events(t).named("event").only(t).data["v"])
	assert.Equal(t, "Ansible stopped with an error: is ******** hun", verdict.Explanation)
}

func TestWriteBoundariesAndFlushesChangeNothing(t *testing.T) {
	private := t.TempDir()
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
		"ok\n", "é", "\x00\xff", recordStart, recordStart + testToken[:25] + "!", recordStart + testToken + "E\xff\xff",
		strings.Repeat("long", 40_000),
	}), 0, 4), func(pieces []string) string { return strings.Join(pieces, "") })

	rapid.Check(t, func(t *rapid.T) {
		var stream, output string
		var want []string
		for i := range rapid.IntRange(0, 4).Draw(t, "events") {
			name := fmt.Sprint("event", i)
			data := `{"v":"` + strings.Repeat("x", rapid.SampledFrom([]int{0, 5000, framePayload - 8, 600_000}).Draw(t, "size")) + `"}`
			before, own := text.Draw(t, "before"), text.Draw(t, "own")
			stream += before + begin(name, data) + own + end
			output += before + own
			want = append(want, name+data+own)
		}
		last := text.Draw(t, "last")
		stream, output = stream+last, output+last

		var sink frameSink
		d := testDecoder(private, sink.emit)
		for stream != "" {
			// Most cuts fall in or near a record's head.
			n := max(strings.Index(stream, recordStart), 0) + rapid.SampledFrom([]int{1, 2, 26, 27, 28, 29, 30, 31, 4096, 200_000}).Draw(t, "cut")
			n = min(n, len(stream))
			write(t, d, stream[:n])
			stream = stream[n:]
			if rapid.Bool().Draw(t, "flush") {
				require.NoError(t, d.Flush())
			}
		}
		_, err := d.Close()
		require.NoError(t, err)

		all := sink.events(t)
		var got []string
		for _, e := range all.where(func(e event) bool { return e.GetEvent() != "" }) {
			got = append(got, e.GetEvent()+string(e.GetEventData())+string(e.GetStdout()))
		}
		require.True(t, slices.Equal(want, got), "the events differ")
		require.True(t, output == all.output(), "the output differs")
	})
}

func TestFlushShowsTextAtOnce(t *testing.T) {
	var sink frameSink
	d := testDecoder(t.TempDir(), sink.emit)
	write(t, d, "no line feed yet")
	require.NoError(t, d.Flush())
	assert.Equal(t, "no line feed yet", sink.events(t).output())

	write(t, d, begin("slow", "{}")+"TASK\n")
	require.NoError(t, d.Flush())
	require.NoError(t, d.Flush())
	require.Len(t, sink, 2)
	assert.Equal(t, "TASK\n", string(sink[1].GetStdout()))

	write(t, d, "more\n"+end)
	assert.Equal(t, "TASK\nmore\n", sink.events(t).named("slow").output())
}

func TestRunKilledAtAnyByteLeavesWholeEvents(t *testing.T) {
	stream := "a" + records(recordData, `{"half":`) + "b" + begin("cut", `1}`) + "c" + end
	for n := range len(stream) {
		all, _ := decode(t, stream[:n]) // which checks that events end and hold JSON
		text, _, _ := strings.Cut(all.output(), recordStart)
		assert.Contains(t, []string{"", "a", "ab", "abc"}, text, "cut at %d", n)
		assert.NotContains(t, all.output(), testToken)
	}
}

func TestLargeEventIsNotHeldInMemory(t *testing.T) {
	private, size := t.TempDir(), 0
	d := testDecoder(private, func(frame *storev1.Frame) error {
		size += len(frame.GetEventData())
		return nil
	})
	piece := records(recordData, strings.Repeat("x", 100_000))
	for range 200 {
		write(t, d, piece)
	}
	assert.Less(t, cap(d.data.memory)+cap(d.undecided), 1<<20)
	left, err := os.ReadDir(private)
	require.NoError(t, err)
	assert.Empty(t, left, "a killed supervisor would leave this behind")

	write(t, d, records(recordBegin, `{"event": "large"}`)+end)
	assert.Equal(t, 20_000_000, size)
}

func TestDecoderKeepsItsFirstError(t *testing.T) {
	full, calls := errors.New("the disk is full"), 0
	d := testDecoder(t.TempDir(), func(*storev1.Frame) error {
		calls++
		return full
	})
	_, err := d.Write([]byte(begin("first", "{}") + end + begin("second", "{}") + end))
	require.ErrorIs(t, err, full)
	require.ErrorIs(t, d.Flush(), full)
	_, err = d.Close()
	require.ErrorIs(t, err, full)
	assert.Equal(t, 1, calls)

	_, err = NewDecoder(nil, nil, nil).Write([]byte("text"))
	require.ErrorContains(t, err, runVariable)
}

func TestVerdictFromText(t *testing.T) {
	const stopped = "Ansible stopped with an error: "
	start := begin("playbook_on_start", "{}") + end
	for name, c := range map[string]struct{ stream, explanation string }{
		"before 2.19": {
			"\x1b[0;31mERROR! Syntax Error.\x1b[0m\n\x1b[0;31m  no key\x1b[0m\n\nThe error appears to be in '/attempt/project/a.yml': line 3, column 1, but may\nbe elsewhere\n",
			stopped + "Syntax Error. no key (a.yml, line 3)",
		},
		"since 2.19":    {"[ERROR]: no key\nOrigin: /attempt/project/a.yml:3:1\n\n1 - hosts\n", stopped + "no key (a.yml, line 3)"},
		"the last one":  {"ERROR! first\n" + start + "ERROR! second \xff", stopped + "second "},
		"a long one":    {"ERROR! " + strings.Repeat("x", 1<<20), stopped + strings.Repeat("x", maxErrorText) + "..."},
		"not fatal":     {"ERROR! survived\n" + start, ""},
		"a task's text": {begin("runner_on_ok", "{}") + "ERROR! No inventory was parsed\n" + end, ""},
		"no plugin":     {"PLAY [all]\n", "Ansible reported no events: see the job's output"},
	} {
		t.Run(name, func(t *testing.T) {
			_, verdict := decode(t, c.stream)
			assert.Equal(t, Verdict{Explanation: c.explanation}, verdict)
		})
	}
}

func TestArtifactsHaveALimit(t *testing.T) {
	artifacts := `{"v":"` + strings.Repeat("x", maxArtifacts-8) + `"}`
	_, verdict := decode(t, records(recordArtifacts, artifacts)+records(recordOutcome, "{}"))
	assert.Empty(t, verdict.Failure)
	assert.True(t, json.Valid(verdict.Artifacts))

	_, verdict = decode(t, records(recordArtifacts, artifacts+" ")+records(recordOutcome, "{}"))
	assert.Contains(t, verdict.Failure, "the limit is 4 MiB")
	assert.Nil(t, verdict.Artifacts)
}

func BenchmarkDecoder(b *testing.B) {
	one := begin("runner_on_ok", `{"v":"`+strings.Repeat("x", 1000)+`"}`) + "ok: [web1]\n" + end
	stream := bytes.Repeat([]byte(one), 32)
	d := testDecoder(b.TempDir(), func(*storev1.Frame) error { return nil })
	b.SetBytes(int64(len(stream)))
	for b.Loop() {
		if _, err := d.Write(stream); err != nil {
			b.Fatal(err)
		}
	}
}
