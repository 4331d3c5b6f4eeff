package vars

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func nested(depth int, inner string) string {
	return `{"a":` + strings.Repeat("[", depth-1) + inner + strings.Repeat("]", depth-1) + "}"
}

func TestParseEmpty(t *testing.T) {
	for _, text := range []string{"", " \t\r\n", "\ufeff", "---", "---\n...\n", "# nothing", "null", "~", "{}", "---\n---\n"} {
		assert.Equal(t, Set{}, mustParse(t, text), "%q", text)
	}
}

func TestParse(t *testing.T) {
	deepest := nested(maxDepth, `{"__ansible_unsafe":"x"}`)
	for _, test := range [][2]string{
		{"z: yes\na: 0644\nm: 1:30", `{"z":true,"a":420,"m":90}`},
		{"a: [1, 1.0, 1e3, 1.0e+30, 9007199254740993]", `{"a":[1,1.0,"1e3",1.0e+30,9007199254740993]}`},
		{`{"a": [1, 1.0, 1e3, 1e30, -0, 9007199254740993]}`, `{"a":[1,1.0,1000.0,1.0e+30,0,9007199254740993]}`},
		{`{"a": 1e3,}`, `{"a":"1e3"}`},
		{"\ufeff{\"a\": 1e3}\r\n", `{"a":1000.0}`},
		{"\ufeffa: |\r\n  x\r\n  y\r\n", `{"a":"x\ny\n"}`},
		{"---\n---\na: 1\n---\n", `{"a":1}`},
		{`{"a": 1, "b": 2, "a": 3}`, `{"a":3,"b":2}`},
		{`{"a": "\ud83d\ude00\ufffd\\ud800"}`, "{\"a\":\"😀\ufffd\\\\ud800\"}"},
		{"a: &x {b: 1}\nc: {d: 2, <<: *x}", `{"a":{"b":1},"c":{"b":1,"d":2}}`},
		{"{? a : [http://b?c=d]}", `{"a":["http://b?c=d"]}`},
		{"a: !unsafe 123", `{"a":{"__ansible_unsafe":"123"}}`},
		{"a: !unsafe {b: [x, 1]}", `{"a":{"b":[{"__ansible_unsafe":"x"},1]}}`},
		{"a: !vault x", `{"a":{"__ansible_vault":"x"}}`},
		{"a: {__ansible_vault: x}", `--- {"a":{"__ansible_vault":"x"}}`},
		{`{"a": NaN}`, `--- {"a":.nan}`},
		{"1: 2001-1-2 3:04:05.60 -7", `--- {1: !!timestamp "2001-01-02T03:04:05.600000-07:00"}`},
		{deepest, deepest},
	} {
		assert.Equal(t, test[1], mustParse(t, test[0]).Text(), test[0])
	}
}

func TestParseExplains(t *testing.T) {
	tests := []struct {
		text string
		line int
		want string
	}{
		{"\n- a", 2, "a list, not a mapping"},
		{"a=b", 1, "write each as `name: value`"},
		{"$ANSIBLE_VAULT;1.1;AES256\n3030", 1, "encrypt_string"},
		{"a: 1\nb: {{ c }}", 2, "if the value starts with {{, put it in quotes"},
		{"a: 1\n[b]: 2", 2, "used as a key"},
		{"a: 1\nb: c: d", 2, "holds a colon"},
		{"a: 1\nb:\n\tc: 2", 3, "indent with spaces"},
		{"a: 1\nb: 2\n- c", 3, "check the indentation"},
		{"a: 1\nb: [c,\n d", 2, "from this line on"},
		{"a: 1\nb: 'c", 2, "close the quote"},
		{"a: 1\nb: \"C:\\dir\"", 2, "use single quotes"},
		{"a: 1\nb: \x1b", 2, "write them as escapes"},
		{"a: 1\nb: *c", 2, "no anchor"},
		{"a: 1\nb: &b [*b]", 2, "inside its own anchor"},
		{"a: 1\n<<: 2", 2, "<< takes a mapping"},
		{"a: 1\n---\nb: 2", 2, "second YAML document"},
		{"a: 1\nb: \xff", 2, "save it as UTF-8"},
		{"a: 1\nb: 2023-02-30", 2, "read as a date"},
		{"a: 1\nb: 0x_", 2, "read as an integer"},
		{"a: !!float x", 1, "read as a float"},
		{"a: !!bool maybe", 1, "read as a boolean"},
		{"a: !!binary a", 1, "read as base64"},
		{"a: !!set {b}", 1, "the tag !!set is not supported"},
		{"a: !vault [b]", 1, "does not suit"},
		{"a: " + strings.Repeat("9", maxDigits+1), 1, "more than 4300 digits"},
		{`{"a": ` + strings.Repeat("9", maxDigits+1) + "}", 1, "more than 4300 digits"},
		{"{\"a\": 1,\n\"b\": 2\n\"c\": 3}", 3, "not valid JSON; write a comma or } here"},
		{`{"a": "b\`, 1, "closing quote"},
		{"{\n\"a\": \"\\ud800\"}", 2, "half of a surrogate pair"},
		{`{"a": {"__ansible_unsafe": 1}}`, 1, "does not hold a string"},
		{`{"a": {"b": 1, "__ansible_vault": "x"}}`, 1, "would drop the keys"},
		{nested(maxDepth+1, ""), 1, "nested more than 100 deep"},
		{nested(1<<20, ""), 1, "nested more than 100 deep"},
		{"b: &b " + nested(60, "") + "\nc: " + nested(60, "*b"), 2, "nested more than 100 deep"},
	}
	for _, test := range tests {
		_, err := Parse(test.text)
		var syntax *SyntaxError
		require.ErrorAs(t, err, &syntax, "%.80s", test.text)
		assert.Equal(t, test.line, syntax.Line, "%.80s: %v", test.text, err)
		assert.ErrorContains(t, err, test.want)
	}
}

func fromManifest(t *testing.T, manifest string) (Set, error) {
	t.Helper()
	var document struct{ Vars yaml.Node }
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &document))
	return FromNode(&document.Vars)
}

func TestFromNode(t *testing.T) {
	for _, test := range [][2]string{
		{"other: 1", ""},
		{"vars:", ""},
		{"vars:\n  b: on\n  a: 1e3", `{"b":true,"a":"1e3"}`},
		{"other: &o {a: 010}\nvars: {<<: *o, b: *o}", `{"a":8,"b":{"a":8}}`},
		{"other: &o {a: 1}\nvars: *o", `{"a":1}`},
		{"vars: |\n  a: yes", `{"a":true}`},
		{`vars: '{"a": 1e3}'`, `{"a":1000.0}`},
		{`{"vars": {"a": [1e3, null], "b": {"__ansible_vault": "x"}}}`, `{"a":[1000.0,null],"b":{"__ansible_vault":"x"}}`},
		{`vars: {"a": 1e3, "b": yes}`, `{"a":"1e3","b":true}`},
		{`vars: {1: 2}`, `--- {1: 2}`},
	} {
		set, err := fromManifest(t, test[0])
		require.NoError(t, err, test[0])
		assert.Equal(t, test[1], set.Text(), test[0])
	}
}

func TestFromNodeCountsTheManifestsLines(t *testing.T) {
	for manifest, want := range map[string]string{
		"kind: x\nvars:\n  a: 1\n  b: {{ c }}":   "line 4: a mapping is used as a key",
		"kind: x\nvars: |\n  a: 1\n  b: {{ c }}": "line 4: a mapping is used as a key",
		"kind: x\nvars: \"a: 1\\nb: {{ c }}\"":   "line 2: a mapping is used as a key",
		"kind: x\nvars: [1]":                     "line 2: the variables are a list",
	} {
		_, err := fromManifest(t, manifest)
		assert.ErrorContains(t, err, want, manifest)
	}
}

func TestParseArgument(t *testing.T) {
	for argument, want := range map[string]string{
		"":                             "",
		" ":                            "",
		"b=1 a=yes b=2":                `{"b":"2","a":"yes"}`,
		`a="x y" b='' c=d=e`:           `{"a":"x y","b":"","c":"d=e"}`,
		`a={{ b | d("e f") }} c={# #}`: `{"a":"{{ b | d(\"e f\") }}","c":"{# #}"}`,
		`a=\xe9\n\d`:                   `{"a":"é\n\\d"}`,
		`{"a": 1e3}`:                   `{"a":1000.0}`,
		`{a: yes}`:                     `{"a":true}`,
	} {
		set, err := ParseArgument(argument)
		require.NoError(t, err, argument)
		assert.Equal(t, want, set.Text(), argument)
	}
	for argument, want := range map[string]string{
		"msg=hello world": `"world" is not KEY=VALUE`,
		"=a":              "is not KEY=VALUE",
		"a=it's":          "is not closed",
		"a={{ b":          "is not closed",
		`a=\N{DASH}`:      "write the character itself",
		"a=\xff":          "not UTF-8",
		"./vars.yml":      "write @ before it",
		"[1]":             "a list, not a mapping",
	} {
		_, err := ParseArgument(argument)
		assert.ErrorContains(t, err, want, argument)
	}
}
