package survey

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"pgregory.net/rapid"

	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func question(t *testing.T, fields string) *outlastv1.SurveyQuestion {
	q := &outlastv1.SurveyQuestion{}
	require.NoError(t, prototext.Unmarshal([]byte(`variable: "v" `+fields), q))
	return q
}

func asJSON(value vars.Value) string {
	return strings.TrimSuffix(strings.TrimPrefix(string(vars.One("v", value).JSON()), `{"v":`), "}")
}

func TestAnswers(t *testing.T) {
	const (
		text    = `min: 0 max: 3`
		integer = `type: integer min: -1 max: 10`
		huge    = `type: integer max: 9007199254740992`
		float   = `type: float min: 0.1 max: 2.5`
		choice  = `type: multiplechoice choices: ["1", "yes", "a b"] min: 5 max: 0`
		several = `type: multiselect choices: ["a", "b", "c, d"]`
	)
	// The answer is YAML. The result is JSON, or ! and the start of the error.
	for _, c := range [][3]string{
		{text, `""`, `""`},
		{text, `äöü`, `"äöü"`},
		{text, `" 5"`, `" 5"`},
		{text, `abcd`, `!is too long; give text of at most 3 characters`},
		{text, `null`, `!is null`},
		{text, `false`, `!is a boolean`},
		{text, `0`, `!is an integer`},
		{text, `2026-01-01`, `!is a date`},
		{`type: password min: 1`, `""`, `!is too short; give text of at least 1 character`},

		{integer, `0`, `0`},
		{integer, `-1`, `-1`},
		{integer, `"10"`, `10`},
		{integer, `" +5 "`, `5`},
		{integer, `11`, `!is too large; give a whole number from -1 to 10`},
		{integer, `"-2"`, `!is too small`},
		{integer, `"010"`, `!has a leading zero`},
		{integer, `"0x5"`, `!is not a number`},
		{integer, `""`, `!is not a number`},
		{integer, `5.0`, `!is a float`},
		{integer, `"1e1"`, `!is a float`},
		{integer, `false`, `!is a boolean`},
		{integer, `null`, `!is null`},
		{huge, `9007199254740992`, `9007199254740992`},
		{huge, `9007199254740993`, `!is too large`},

		{float, `0.1`, `0.1`},
		{float, `2`, `2`},
		{float, `"2.0"`, `2.0`},
		{float, `"25e-1"`, `2.5`},
		{float, `0`, `!is too small; give a number from 0.1 to 2.5`},
		{float, `.nan`, `!is not finite`},
		{float, `"inf"`, `!is not a number`},
		{float, `"1e999"`, `!is not a number`},

		{choice, `"1"`, `"1"`},
		{choice, `1`, `!is an integer, and not text in quotes; give one of "1", "yes", "a b"`},
		{choice, `yes`, `!is a boolean`},
		{choice, `"YES"`, `!is not among the choices`},
		{choice, `""`, `!is not among the choices`},

		{several, `[b, a]`, `["b","a"]`},
		{several, `[]`, `[]`},
		{several, `""`, `[]`},
		{several, `"b, a"`, `["b","a"]`},
		{several, `"c, d\r\na\n"`, `["c, d","a"]`},
		{several, `[a, x]`, `!has an item that is not among the choices`},
		{several, `[null]`, `!has an item that is null`},
		{several, `null`, `!is null`},
	} {
		given, err := vars.Parse("v: " + c[1])
		require.NoError(t, err)
		value, _ := given.Get("v")
		answer, err := Read(question(t, c[0]), value)
		if refusal, refused := strings.CutPrefix(c[2], "!"); refused {
			assert.True(t, strings.HasPrefix(fmt.Sprint(err), refusal), "%v: %v", c, err)
		} else if assert.NoError(t, err, c) {
			assert.Equal(t, c[2], asJSON(answer), c)
		}
	}
}

func TestDefaults(t *testing.T) {
	for fields, want := range map[string]string{
		``:                                                             ``,
		`default {value: ""}`:                                          `""`,
		`default {value: ""} required: true`:                           ``,
		`default {value: ""} min: 1`:                                   ``,
		`default {value: "0"}`:                                         `"0"`,
		`default {value: "0\n"} type: integer`:                         `0`,
		`default {value: ""} type: integer`:                            ``,
		`default {value: "50.0"} type: integer`:                        `50`,
		`default {value: "1.0"} type: float`:                           `1.0`,
		`default {value: ""} type: multiselect choices: "a"`:           ``,
		`default {value: "b\na"} type: multiselect choices: ["a","b"]`: `["b","a"]`,
		`default {sealed: "x"} type: password min: 50`:                 `"$encrypted$"`,
	} {
		value, has, err := Default(question(t, fields))
		if assert.NoError(t, err, fields); assert.Equal(t, want != "", has, fields) && has {
			assert.Equal(t, want, asJSON(value), fields)
		}
	}
}

// A workflow reads an answer, and then its node reads the result.
func TestReadingAgainChangesNothingAndNoRefusalQuotes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := &outlastv1.SurveyQuestion{
			Type: outlastv1.SurveyQuestion_Type(rapid.Int32Range(0, 7).Draw(t, "type")), Choices: []string{"1", "e", "1,e"}, Max: new(4.0),
		}
		text := rapid.StringMatching(`[01e.,\n -]{0,5}`).Draw(t, "text")
		if once, err := Read(q, vars.Text(text)); err == nil {
			twice, err := Read(q, once)
			require.NoError(t, err)
			require.Equal(t, once, twice)
		}
		_, err := Read(q, vars.Text("hush-"+text))
		require.Error(t, err)
		require.NotContains(t, err.Error(), "hush")
	})
}

func BenchmarkSelectingEveryChoice(b *testing.B) {
	for _, count := range []int{1_000, 10_000} {
		q := &outlastv1.SurveyQuestion{Type: outlastv1.SurveyQuestion_multiselect}
		for i := range count {
			q.Choices = append(q.Choices, fmt.Sprint("host", i))
		}
		all := vars.Text(strings.Join(q.Choices, "\n"))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				_, err := Read(q, all)
				require.NoError(b, err)
			}
		})
	}
}
