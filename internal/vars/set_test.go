package vars

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The command line is read later, so -rapid.seed still overrides this.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func mustParse(t require.TestingT, text string) Set {
	set, err := Parse(text)
	require.NoError(t, err, "%.200s", text)
	return set
}

func TestZeroSet(t *testing.T) {
	for _, set := range []Set{{}, Set{}.Literal(), Set{}.Merge(Set{})} {
		assert.Zero(t, set.Len())
		assert.Empty(t, set.Text())
		assert.Equal(t, "{}", string(set.JSON()))
		assert.Equal(t, "{}", string(set.AnsibleFile()))
	}
}

func TestMerge(t *testing.T) {
	under, over := mustParse(t, "{z: {a: 1}, y: own}"), mustParse(t, "{x: given, z: {b: 2}}").Literal()
	merged := under.Merge(over)
	assert.Equal(t, `{"z":{"b":2},"y":"own","x":{"__ansible_unsafe":"given"}}`, merged.Text())
	assert.Equal(t, `{"z":{"b":2},"y":"own","x":"given"}`, string(merged.JSON()))
	assert.Equal(t, 3, merged.Len())
	assert.Equal(t, `{"z":{"a":1},"y":"own"}`, under.Text())
	assert.Equal(t, under, under.Merge(Set{}))
	assert.Equal(t, over, Set{}.Merge(over))
}

func TestLiteral(t *testing.T) {
	for text, want := range map[string]string{
		`{a: [x, 1], b: !vault c}`:   `{"a":[{"__ansible_unsafe":"x"},1],"b":{"__ansible_vault":"c"}}`,
		`{"{{ a }}": "1", b: x}`:     `--- {!unsafe "{{ a }}":!unsafe "1","b":!unsafe "x"}`,
		`{a: !!binary aGk=}`:         `--- {"a":!!binary "aGk="}`,
		`{a: !!binary e3sgeCB9fQ==}`: `{"a":{"__ansible_unsafe":"{{ x }}"}}`,
		`{a: !!binary /3t7}`:         `{"a":{"__ansible_unsafe":"/3t7"}}`,
	} {
		set := mustParse(t, text)
		assert.Equal(t, want, set.Literal().Text())
		assert.Equal(t, mustParse(t, text), set, "Literal changed its receiver")
	}
}

func TestJSONSpellsOutWhatItLacks(t *testing.T) {
	set := mustParse(t, `{1: 2001-12-14, no: [.inf, -.inf, .nan], ~: !!binary aGk=, v: !vault x, u: !unsafe y}`)
	assert.Equal(t,
		`{"1":"2001-12-14","false":["Infinity","-Infinity","NaN"],"null":"aGk=","v":{"__ansible_vault":"x"},"u":"y"}`,
		string(set.JSON()))
}

func TestSizeLimit(t *testing.T) {
	ofSize := func(name string, size int) string {
		return `{"` + name + `":"` + strings.Repeat("x", size-len(name)-len(`{"":""}`)) + `"}`
	}
	full := mustParse(t, ofSize("a", MaxBytes))
	assert.Equal(t, 1, mustParse(t, full.Literal().Text()).Len(), "marks do not count")
	require.NoError(t, full.Literal().CheckSize())
	require.ErrorIs(t, full.Merge(mustParse(t, "b: 1")).CheckSize(), errTooLarge)

	// Written out, each of these would take more memory than any machine has.
	aliases, merges := "a0: &a0 [x]\n", "a0: &a0 {x: 1}\n"
	for i := 1; i < 60; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d !unsafe [*a%d, *a%[2]d]\n", i, i-1)
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: *a%d, k%[1]d: *a%[2]d}\n", i, i-1)
	}
	for name, text := range map[string]string{
		"one byte over":      ofSize("a", MaxBytes+1),
		"larger when stored": `{"a":"` + strings.Repeat("\x7f", MaxBytes/5) + `"}`,
		"text like marks":    `{"a":"` + strings.Repeat(yamlUnsafe, MaxBytes/len(yamlUnsafe)) + `"}`,
		"aliases":            aliases,
		"merges":             merges,
	} {
		_, err := Parse(text)
		assert.ErrorIs(t, err, errTooLarge, name)
	}
}

func TestAStoredSetIsReadPastTheLimit(t *testing.T) {
	large := One("a", Text(strings.Repeat("x", MaxBytes)))
	for _, set := range []Set{large, large.Merge(mustParse(t, "day: 2001-12-14"))} {
		require.ErrorIs(t, set.CheckSize(), errTooLarge)
		read, err := ParseStored(set.Text())
		require.NoError(t, err)
		assert.True(t, set.Text() == read.Text())
	}
}

func TestMarksDoNotCountInEitherForm(t *testing.T) {
	for _, text := range []string{`{a: [x, "!unsafe y"], b: {c: z}}`, `{a: [x, "!unsafe y"], 2001-12-14: {"{{ c }}": z}}`} {
		set := mustParse(t, text)
		size := len(set.Text())
		assert.NoError(t, set.Literal().checkSize(size), text)
		assert.ErrorIs(t, set.Literal().checkSize(size-1), errTooLarge, text)
	}
}

var awkwardText = rapid.OneOf(
	rapid.String(),
	rapid.StringOf(rapid.RuneFrom([]rune("{}%#'\"\\:,?!&*-01.e_ \t\r\n\x00\x7f\u0085\u2028\ufeff\ufffd\uffff😀"))),
	rapid.SampledFrom([]string{"yes", "~", "<<", "=", "0644", "1e3", "2001-12-14", unsafeKey, vaultKey, strings.Repeat("é", 1100)}),
)

func drawScalar(t *rapid.T, kinds ...kind) value {
	k := rapid.SampledFrom(kinds).Draw(t, "kind")
	var text string
	switch k {
	case str, vault:
		return value{kind: k, text: awkwardText.Draw(t, "text"), marked: k == str && rapid.IntRange(0, 4).Draw(t, "mark") == 4}
	case float:
		return floatValue(rapid.Float64().Draw(t, "float"))
	case nonFinite:
		return floatValue(rapid.SampledFrom([]float64{math.Inf(1), math.Inf(-1), math.NaN()}).Draw(t, "float"))
	case boolean:
		text = fmt.Sprint(rapid.Bool().Draw(t, "bool"))
	case integer:
		text = rapid.StringMatching(`-?[1-9][0-9]{0,30}|0`).Draw(t, "integer")
	case timestamp:
		text = rapid.StringMatching(`2\d{3}-0[1-9]-1\d( 1\d:[0-5]\d:[0-5]\d(\.\d{1,8})?(Z|[-+]\d(:30)?)?)?`).Draw(t, "time")
	case binary:
		text = rapid.StringMatching(`([A-Za-z0-9+/]{4}){0,4}`).Draw(t, "base64")
	}
	v, err := yamlScalar(k, text)
	require.Nil(t, err)
	return v
}

func drawCollection(t *rapid.T, k kind, depth int, keys, scalars []kind) value {
	var items []value
	for range rapid.IntRange(0, 4).Draw(t, "length") {
		if k == mapping {
			items = append(items, drawScalar(t, keys...))
		}
		if inner := rapid.SampledFrom([]kind{null, null, list, mapping}).Draw(t, "shape"); inner != null && depth > 0 {
			items = append(items, drawCollection(t, inner, depth-1, keys, scalars))
		} else {
			items = append(items, drawScalar(t, scalars...))
		}
	}
	v, err := collection(k, items)
	require.Nil(t, err)
	return v
}

func TestTextRoundTrip(t *testing.T) {
	ofJSON := []kind{null, boolean, integer, float, str, vault}
	anyKey := []kind{null, boolean, integer, float, str, nonFinite, timestamp, binary}
	for name, kinds := range map[string][2][]kind{"JSON": {{str}, ofJSON}, "YAML": {anyKey, append(ofJSON, anyKey...)}} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			set := Set{drawCollection(t, mapping, 3, kinds[0], kinds[1]).items}
			for _, set := range []Set{set, set.Literal(), set.Literal().Merge(set)} {
				require.Equal(t, set, mustParse(t, set.Text()), set.Text())
				require.True(t, json.Valid(set.JSON()), "%s", set.JSON())
				require.Equal(t, set.JSON(), mustParse(t, string(set.AnsibleFile())).JSON())
			}
		}))
	}
}

func BenchmarkLaunch(b *testing.B) {
	for name, text := range map[string]string{
		"empty": "",
		"JSON":  `{"version": "1.2.3", "replicas": 3, "hosts": ["a", "b"], "dry_run": false}`,
		"YAML":  "version: 1.2.3\nreplicas: 3\nhosts: [a, b]\ndry_run: no\n",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				set, _ := Parse(text)
				_ = set.Literal().Text()
			}
		})
	}
}

func TestPartsAndMergesOfSeveralKeepOrderAndMarks(t *testing.T) {
	set := mustParse(t, "{c: 1, a: two, b: 3}").Literal()
	picked := set.Without(mustParse(t, "{b: 0, z: 0}"))
	assert.True(t, picked.Has("a"))
	assert.False(t, picked.Has("b"))
	assert.Equal(t, mustParse(t, "{c: 1, a: two}").Literal().Text(), picked.Text())
	assert.Equal(t, `{"c":"?","a":"?"}`, string(picked.Masked("?").JSON()))
	assert.Equal(t, `{"c":5,"a":"two","d":4}`, string(picked.Merge(mustParse(t, "{d: 4, c: 0}"), Set{}, mustParse(t, "c: 5")).JSON()))
}
