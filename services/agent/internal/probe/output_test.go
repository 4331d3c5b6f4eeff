//go:build linux

package probe

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/outlast-run/outlast/internal/vars"
)

// setsOf tells what a hook publishes that prints some text, in pieces of a size, and exits.
func setsOf(text string, size int) (sets []string) {
	o := newOutput(func(set answer, flaw error) error {
		told := string(encode(set.attributes))
		if set.drain != nil {
			told += fmt.Sprintf(" drain %t %q", *set.drain, set.reason)
		}
		if flaw != nil {
			told = flaw.Error()
		}
		sets = append(sets, told)
		return flaw
	}, func(error) {})
	for ; text != ""; text = text[min(size, len(text)):] {
		_, _ = o.Write([]byte(text[:min(size, len(text))]))
	}
	_ = o.close()
	return sets
}

func TestWhatAHookPrints(t *testing.T) {
	var many string
	for i := range maxAttributes + 1 {
		many += fmt.Sprintf("A%d = 1\n", i)
	}
	for text, want := range map[string][]string{
		"":                                  {`{}`},
		"A = 1":                             {`{"A":1}`},
		"A = 1\n-\n":                        {`{"A":1}`},
		"A=1\n- update:true\nB = 2\n":       {`{"A":1}`, `{"B":2}`},
		"\uFEFFA = 1\r\n- UPDATE: True\r\n": {`{"A":1}`},
		"# note\n\n  A\t=  x y \n":          {`{"A":"x y"}`},
		"A = TRUE\nB = \"true\"\nC = 007\nD = -2.0\nE = 1e999\nF =\nG = 9007199254740993\nH = 1.5": {
			`{"A":true,"B":"true","C":"007","D":-2.0,"E":"1e999","F":"","G":9007199254740993,"H":1.5}`,
		},
		"drain = Yes\nDRAINREASON = \"disk 3\"":                   {`{"Drain":true} drain true "disk 3"`},
		"Drain = true\nDrainReason = " + strings.Repeat("x", 300): {`drain true "xxx`},
		"Drain = \"false\"":                                       {`{"Drain":false} drain false ""`},

		"A = 1\nstarting up\n-\nB = 2":        {"its line 2, \"starting up\", is not `Name = value`", `{"B":2}`},
		"Drain = maybe":                       {"its line 1, \"Drain = maybe\", is neither"},
		"A = 1\n- disk":                       {`its line 2, "- disk", is not`},
		"A = " + strings.Repeat("x", 257):     {"more than 256 bytes"},
		strings.Repeat("x", 5000) + "\nA = 1": {"its line 1 is longer than 4 KiB"},
		many:                                  {"past the limit of 64 attributes"},
	} {
		for _, size := range []int{1, 1 << 15} {
			got := setsOf(text, size)
			require.Len(t, got, len(want), "%.60q", text)
			for i := range want {
				assert.Contains(t, got[i], want[i], "%.60q", text)
			}
		}
	}
}

// The server refuses a profile whose attributes it cannot read, which would cut the node off.
func TestAnyValueCanBeStored(t *testing.T) {
	numbers := rapid.StringMatching(`[+-]?\d{1,25}(\.\d{1,3})?([eE][+-]?\d{1,3})?`)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(numbers, rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "text")
		_, err := vars.Parse(string(encode(attributes{"A": valueOf(text)})))
		require.NoError(t, err)
	})
}

// widest is a set whose attributes take the most room.
func widest(prefix string) (text string) {
	for i := range maxAttributes {
		text += fmt.Sprintf("%s%063d = %s\n", prefix, i, strings.Repeat("<", maxValue))
	}
	return text
}

func FuzzHookOutput(f *testing.F) {
	lines := []string{
		"A = 1", "b=-2.50e3", "C = 1e999", `D = "x\xff\u00e9"`, "E = \xff<", "Drain = yes", "Drain = maybe", "DrainReason = é" + strings.Repeat("é", maxValue),
		"-", "- update:true", "# note", "", "\uFEFF", "words", strings.Repeat("x", maxLine),
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		var text string
		for range 1 + random.IntN(5) {
			text += lines[random.IntN(len(lines))] + []string{"\n", "\r\n"}[random.IntN(2)]
		}
		f.Add(text[:len(text)-random.IntN(2)], uint8(random.IntN(20)))
	}
	f.Add(widest("A"), uint8(200))

	f.Fuzz(func(t *testing.T, text string, cut uint8) {
		text = text[:min(len(text), floodBurst)]
		require.Equal(t, setsOf(text, len(text)), setsOf(text, int(cut)+1), "it matters where the writes end")

		o := newOutput(func(set answer, flaw error) error {
			if flaw == nil {
				// The server must take the profile, or the node is cut off.
				encoded := encode(set.attributes)
				read, err := vars.Parse(string(encoded))
				require.NoError(t, err)
				require.Equal(t, len(set.attributes), read.Len())
				require.LessOrEqual(t, read.Len(), maxAttributes)
				require.LessOrEqual(t, len(encoded), maxEncoded)
				require.True(t, utf8.ValidString(set.reason))
			}
			return flaw
		}, func(err error) { t.Fatal(err) })
		_, _ = o.Write([]byte(text))
		_ = o.close()
	})
}
