package vars

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzWhatIsWrittenReadsBackTheSame(f *testing.F) {
	for _, name := range []string{"testdata/awkward.yml", "testdata/awkward.json"} {
		text, err := os.ReadFile(name)
		require.NoError(f, err)
		f.Add(string(text))
	}
	for _, text := range []string{"", "a=1 b='x y'", `a=\xe9\n`, "a: [", `{"a": {"__ansible_unsafe": "x"}}`, "a: &a {b: 1}\nc: {<<: *a}", nested(maxDepth, "")} {
		f.Add(text)
	}
	scalars := []string{
		"yes", "0644", "1:30", "1e3", "-0.0", ".nan", "~", "2001-12-14", "2001-1-4 2:59:43.1 +5", `"*"`, `"<<"`, `"{{ a }}"`, `"\0\x85\u2028"`,
		"!!binary e3t9fQ==", "!unsafe 1", "!vault x", "a?b", unsafeKey, "[]", "{}",
	}
	random := rand.New(rand.NewPCG(1, 1))
	pick := func() string { return scalars[random.IntN(len(scalars))] }
	for range 40 {
		f.Add("a: [" + pick() + ", " + pick() + "]\n" + pick() + ": {b: " + pick() + "}")
	}

	f.Fuzz(func(t *testing.T, text string) {
		set, err := Parse(text)
		if syntax, ok := errors.AsType[*SyntaxError](err); ok {
			require.Positive(t, syntax.Line)
			require.NotEmpty(t, syntax.Cause)
			require.NotEmpty(t, syntax.Remedy)
		} else if err != nil {
			require.ErrorIs(t, err, errTooLarge)
		}
		argument, _ := ParseArgument(strings.TrimLeft(text, "{["))
		for _, set := range []Set{set, set.Literal(), argument, argument.Literal()} {
			read, err := ParseStored(set.Text())
			require.NoError(t, err, set.Text())
			require.Equal(t, set, read, set.Text())
			require.True(t, json.Valid(set.JSON()), "%s", set.JSON())
			read, err = ParseStored(string(set.AnsibleFile()))
			require.NoError(t, err, "%s", set.AnsibleFile())
			require.Equal(t, string(set.JSON()), string(read.JSON()))
		}
	})
}
