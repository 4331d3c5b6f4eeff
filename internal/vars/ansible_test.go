package vars

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func fileArgument(t *testing.T, set Set) string {
	t.Helper()
	return "@" + writeFile(t, string(set.AnsibleFile()))
}

// dump runs a playbook of testdata with these -e arguments, and returns the lines of dump.j2.
func dump(t *testing.T, playbook string, arguments ...string) []string {
	t.Helper()
	program, err := exec.LookPath("ansible-playbook")
	require.NoError(t, err, "install ansible-core, or run `make test`")
	home := t.TempDir()
	out := filepath.Join(home, "out")
	cmd := exec.CommandContext(t.Context(), program, "--vault-password-file", writeFile(t, "password"), filepath.Join("testdata", playbook))
	for _, argument := range append(arguments, "@"+writeFile(t, "out: "+out)) {
		cmd.Args = append(cmd.Args, "-e", argument)
	}
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_HOME="+home, "ANSIBLE_REMOTE_TEMP="+home, "ANSIBLE_PIPELINING=1")
	log, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", log)
	text, err := os.ReadFile(out)
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func TestAnsibleSeesWhatItWouldInATerminal(t *testing.T) {
	t.Parallel()
	arguments := []string{
		"@testdata/awkward.yml",
		"@testdata/awkward.json",
		"@" + writeFile(t, `{"v_python_json": [NaN, -Infinity, 1e999, 1e3]}`),
		"@" + writeFile(t, `{"v_almost_json": [1e3, {"__ansible_vault": "x"}],}`),
		"@" + writeFile(t, "v_long_key:\r\n  ? "+strings.Repeat("k", 2000)+"\r\n  : .inf\r\nv_crlf: |\r\n  a\r\n  b\r\n"),
		`{v_flow: [yes, 0644, 1e3, 'a:b', http://host:80/path]}`,
		`v_number=1  v_bool=true v_none= v_equals=a=b v_spaces="two  words" v_single='say "hi"' v_inner=a"b c"d`,
		"v_escapes=a\\tb\\x41\\u00e9\\q v_quote=\"a\\\"b\" v_end=\"a\\\\\"b\" \\\n v_line=\"a\nb\"\nv_tab=a\tb v_number=2",
	}
	var plain, literal []string
	for _, argument := range arguments {
		set, err := ParseArgument(argument)
		if path, isFile := strings.CutPrefix(argument, "@"); isFile {
			text, readErr := os.ReadFile(path)
			require.NoError(t, readErr)
			set, err = Parse(string(text))
		}
		require.NoError(t, err, argument)
		plain = append(plain, fileArgument(t, mustParse(t, set.Text())))
		literal = append(literal, fileArgument(t, mustParse(t, set.Literal().Text())))
	}

	want := dump(t, "dump.yml", arguments...)
	// The dump tells types apart, and has reached the values that matter most.
	require.Subset(t, want, []string{
		`v_integers.3 int "420"`, `v_floats.6 str "1e3"`, `v_json_numbers.2 float "1000.0"`, `v_times.0 date "2001-12-14"`,
		`v_keys.key3 bool "False"`, `v_binary bytes ff00016869`, `v_unsafe str "{{ 7*7 }}"`, `v_number str "2"`,
	})
	require.Equal(t, 2, strings.Count(strings.Join(want, "\n"), `"open sesame"`))

	assert.Equal(t, want, dump(t, "dump.yml", plain...), "plain")
	assert.Equal(t, want, dump(t, "dump.yml", literal...), "literal")
}

func TestAnsibleEvaluatesAllButLiterals(t *testing.T) {
	t.Parallel()
	given := mustParse(t, `{
		"text": "{{ 7*7 }}", "nested": {"list": [{"deep": "{{ 7*7 }}"}]},
		"left": "{", "right": "{ 7*7 }}", "encoded": "e3sgNyo3IH19", "keyed": {"plain": 1}
	}`).Literal()
	// Jinja in a key calls for YAML, so this covers both forms of the file.
	keyed := given.Merge(mustParse(t, `{"keyed": {"{{ 7*7 }}": 1}, "v_binary": 0}`).Literal()).
		Merge(mustParse(t, `v_binary: !!binary e3sgNyo3IH19`).Literal())
	require.True(t, json.Valid(given.AnsibleFile()))
	require.False(t, json.Valid(keyed.AnsibleFile()))

	template := mustParse(t, `{"v_own": "is {{ 7*7 }}", "v_mixed": "is {{ text }}"}`)
	common := []string{
		`v_own str "is 49"`, `v_mixed str "is {{ 7*7 }}"`, `v_text str "<{{ 7*7 }}>"`,
		`v_nested str "{{ 7*7 }}"`, `v_joined str "{{ 7*7 }}"`, `v_decoded str "{{ 7*7 }}"`,
	}
	run := func(launch Set) []string {
		return dump(t, "relay.yml", fileArgument(t, mustParse(t, template.Merge(launch).Text())))
	}
	assert.ElementsMatch(t, append(common, `v_item str "plain"`, `v_key str "plain"`), run(given))
	assert.ElementsMatch(t, append(common, `v_item str "{{ 7*7 }}"`, `v_key str "{{ 7*7 }}"`, `v_binary str "{{ 7*7 }}"`), run(keyed))
}
