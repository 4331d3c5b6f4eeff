package facts

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func FuzzFactCache(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 30 {
		var entries []byte
		for _, host := range []string{"a", "b", "é"}[random.IntN(3):] {
			entries = appendField(appendField(entries, []byte(host)), []byte([]string{"", "{}", `{"a":1}`}[random.IntN(3)]))
		}
		switch at := random.IntN(len(entries)); i % 3 {
		case 1:
			entries = entries[:at]
		case 2:
			entries[at] = byte(random.Uint32())
		}
		f.Add(entries)
	}
	f.Add([]byte("\x01a\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Add([]byte("\x01b\x00\x01a\x00"))
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithZeroFrames(true))
	require.NoError(f, err)
	f.Add(packer.EncodeAll([]byte("\x01a\x02{}"), nil))

	f.Fuzz(func(t *testing.T, data []byte) {
		// Compressed, the data gets past the checksum, to the entries.
		for _, content := range [][]byte{packer.EncodeAll(data, []byte(header)), slices.Concat([]byte(header), data)} {
			changes, err := readAll(content)
			var merged bytes.Buffer
			mergeErr := Merge(&merged, bytes.NewReader(encode(t, map[string]string{"a": "old", "c": "old"})), bytes.NewReader(content))
			if err != nil {
				require.ErrorIs(t, err, ErrFormat)
				require.ErrorIs(t, mergeErr, ErrFormat)
				require.ErrorIs(t, Merge(io.Discard, bytes.NewReader(content), bytes.NewReader(encode(t, nil))), ErrFormat)
				continue
			}
			require.NoError(t, mergeErr)
			want := map[string]string{"a": "old", "c": "old"}
			for host, facts := range changes {
				if want[host] = facts; facts == "" {
					delete(want, host)
				}
			}
			got, err := readAll(merged.Bytes())
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}

func readAll(content []byte) (map[string]string, error) {
	hosts := map[string]string{}
	for entry, err := range Read(bytes.NewReader(content)) {
		if err != nil {
			return nil, err
		}
		hosts[entry.Host] = string(entry.Facts)
	}
	return hosts, nil
}
