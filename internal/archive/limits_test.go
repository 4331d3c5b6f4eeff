package archive

import (
	"archive/tar"
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHeadersAndPaddingCountTowardsTheSize(t *testing.T) {
	for size, want := range map[int64]error{MaxSize - 1536: nil, MaxSize - 1535: errSize, math.MaxInt64: errSize} {
		var total tally
		require.NoError(t, total.add("small", "", 1))
		assert.Equal(t, want, total.add("large", "", size), size)
	}
}

func TestAnArchiveHasOnlySoManyEntries(t *testing.T) {
	var total tally
	for range 500_000 {
		if err := total.add("name", "", 0); err != nil {
			require.NoError(t, err)
		}
	}
	assert.Equal(t, errEntries, total.add("name", "", 0))
}

func TestPathsAreThoseThatLinuxTakes(t *testing.T) {
	long := func(size int) string {
		return strings.Repeat(strings.Repeat("d", 199)+"/", 20) + strings.Repeat("f", size-4000)
	}
	for _, c := range []struct {
		refusal string
		most    int
		with    func(size int) tar.Header
	}{
		{"at most 4095 bytes", 4095, func(size int) tar.Header { return tar.Header{Name: long(size)} }},
		{"at most 4095 bytes", 4095, func(size int) tar.Header {
			return tar.Header{Typeflag: tar.TypeSymlink, Name: "l", Linkname: long(size)}
		}},
		{"more than 255 bytes", 255, func(size int) tar.Header { return tar.Header{Name: strings.Repeat("d", size) + "/f"} }},
	} {
		unpacked(t, forged(t, c.with(c.most)))
		_, err := List(bytes.NewReader(forged(t, c.with(c.most+1))))
		assert.ErrorContains(t, err, c.refusal)
	}
}
