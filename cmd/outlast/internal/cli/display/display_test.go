package display

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestColorFilterRemovesOnlyColourHoweverTheStreamIsCut(t *testing.T) {
	colour := regexp.MustCompile("\x1b\\[[0-9;:]*m")
	fragments := rapid.SampledFrom([]string{"\x1b", "\x1b[", "[", "0;32", "38:5:1", "m", "\x1b[0m", "\x1b[2J", "a", "\n", "\x00", "\xff", "é"})
	rapid.Check(t, func(t *rapid.T) {
		stream := []byte(strings.Join(rapid.SliceOfN(fragments, 0, 16).Draw(t, "stream"), ""))
		var filter ColorFilter
		var kept []byte
		for piece := range slices.Chunk(stream, rapid.IntRange(1, 9).Draw(t, "piece")) {
			kept = append(kept, filter.Filter(piece)...)
		}
		require.Equal(t, string(colour.ReplaceAll(stream, nil)), string(append(kept, filter.Rest()...)))
	})
}

func TestColorFilterHoldsLittleBack(t *testing.T) {
	endless := "\x1b[" + strings.Repeat("1", 1000)
	assert.Equal(t, endless, string(new(ColorFilter).Filter([]byte(endless))))
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		`plain "é" 日本 \n`:     `plain "é" 日本 \n`,
		"\x1b]0;title\a":      `\x1b]0;title\a`,
		"two\r\nlines\t":      `two\r\nlines\t`,
		"\u009b2J \x9b \x7f":  `\u009b2J \x9b \x7f`,
		"\u202egnp.exe\u2028": `\u202egnp.exe\u2028`,
	} {
		assert.Equal(t, want, Printable(text))
	}
}

func TestTableAlignsWhatIsSeen(t *testing.T) {
	table := Table{Header: []string{"NAME", "UNUSED", "STATE", "NOTE"}}
	table.Add(Bold.Text("日本語"), Span{}, Green.Text("up"), Span{})
	table.Add(Plain.Text("a\x1b"), Span{}, Span{}, Dim.Text(strings.Repeat("長", 40)).Clip())
	want := "NAME    STATE  NOTE\n" +
		"日本語  up\n" +
		`a\x1b          ` + strings.Repeat("長", 23) + "…\n"

	var plain, coloured strings.Builder
	NewScreen(&plain, Auto).Table(table)
	NewScreen(&coloured, Always).Table(table)
	assert.Equal(t, want, plain.String())
	assert.Contains(t, coloured.String(), "\x1b[0;32mup\x1b[0m")
	assert.Equal(t, want, string(new(ColorFilter).Filter([]byte(coloured.String()))))
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second:                   "0ms",
		12 * time.Millisecond:          "12ms",
		time.Minute - time.Millisecond: "59.9s",
		65 * time.Second:               "1m05s",
		125 * time.Minute:              "2h05m",
		51 * time.Hour:                 "2d03h",
	} {
		assert.Equal(t, want, Duration(d))
	}
}
