package facts

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func encode(t require.TestingT, hosts map[string]string) []byte {
	var encoded bytes.Buffer
	require.NoError(t, Write(&encoded, func(yield func(Entry, error) bool) {
		for _, host := range slices.Sorted(maps.Keys(hosts)) {
			yield(Entry{host, []byte(hosts[host])}, nil)
		}
	}))
	return encoded.Bytes()
}

func TestMergeAgreesWithAMap(t *testing.T) {
	hosts := rapid.MapOf(rapid.StringMatching(`[a-cé]{1,2}`), rapid.SampledFrom([]string{"", "{}", `{"a":1}`, `{"a":2}`}))
	rapid.Check(t, func(t *rapid.T) {
		want := map[string]string{}
		var cache io.Reader
		for _, changes := range rapid.SliceOfN(hosts, 1, 3).Draw(t, "jobs") {
			maps.Copy(want, changes)
			maps.DeleteFunc(want, func(_, facts string) bool { return facts == "" })
			var merged bytes.Buffer
			require.NoError(t, Merge(&merged, cache, bytes.NewReader(encode(t, changes))))
			require.Equal(t, encode(t, want), merged.Bytes())
			cache = &merged
		}
		got := map[string]string{}
		for entry, err := range Read(cache) {
			require.NoError(t, err)
			got[entry.Host] = string(entry.Facts)
		}
		require.Equal(t, want, got)
	})
}

func TestMergeRefusesDamage(t *testing.T) {
	good := encode(t, map[string]string{"a": `{"a":1}`, "b": "{}"})
	bad := [][]byte{bytes.Replace(good, []byte("facts 1"), []byte("facts 2"), 1), bytes.Replace(good, []byte(":1"), []byte(":2"), 1)}
	for cut := range good {
		bad = append(bad, good[:cut])
	}
	for _, content := range bad {
		require.ErrorIs(t, Merge(io.Discard, bytes.NewReader(content), bytes.NewReader(good)), ErrFormat, "%q", content)
		require.ErrorIs(t, Merge(io.Discard, bytes.NewReader(good), bytes.NewReader(content)), ErrFormat, "%q", content)
	}
}

func TestFailureToReadIsNotDamage(t *testing.T) {
	good, outage := encode(t, map[string]string{"a": "{}"}), errors.New("outage")
	err := Merge(io.Discard, nil, io.MultiReader(bytes.NewReader(good[:len(good)-5]), iotest.ErrReader(outage)))
	require.ErrorIs(t, err, outage)
	require.NotErrorIs(t, err, ErrFormat)
}

func TestWriteRefuses(t *testing.T) {
	for want, entries := range map[string][]Entry{
		"come after":          {{Host: "b"}, {Host: "a"}},
		"the limit is 16 MiB": {{Host: "a", Facts: []byte(strings.Repeat(" ", MaxEntry+1))}},
	} {
		require.ErrorContains(t, Write(io.Discard, func(yield func(Entry, error) bool) {
			for i := 0; i < len(entries) && yield(entries[i], nil); i++ {
			}
		}), want)
	}
}
