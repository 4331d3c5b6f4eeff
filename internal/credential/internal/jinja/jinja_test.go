package jinja

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var texts = map[string]string{"user": "Ops", "port": "22", "odd": ` é "a'b" <&> {{ user }} \ +/%`, "lines": "one\n\ntwo\n"}

func newScope() *Scope {
	s := &Scope{Names: map[string]Value{"yes": Bool(true), "no": Bool(false), "absent": {}, "omit": Omit, "password": Text("hunter2", true)}}
	for name, text := range texts {
		s.Names[name] = Text(text, false)
	}
	return s
}

// byJinja renders templates as AWX does, under the Python that Ansible runs on.
func byJinja(t *testing.T, templates []string) (rendered []string) {
	const script = `
import json, sys
from jinja2.sandbox import ImmutableSandboxedEnvironment
texts, templates = json.load(sys.stdin)
environment = ImmutableSandboxedEnvironment()
json.dump([environment.from_string(t).render(yes=True, no=False, **texts) for t in templates], sys.stdout)`
	version := exec.CommandContext(t.Context(), "ansible-playbook", "--version")
	version.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_HOME="+t.TempDir())
	about, err := version.Output()
	require.NoError(t, err, "install ansible-core, or run `make test`")
	python := regexp.MustCompile(`python version = .* \((/.*)\)`).FindStringSubmatch(string(about))
	require.NotNil(t, python, "%s", about)
	input, err := json.Marshal([]any{texts, templates})
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), python[1], "-c", script)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
	output, err := cmd.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(output, &rendered))
	return rendered
}

// randomExpression leaves out brackets at random, so that precedence decides.
func randomExpression(random *rand.Rand, depth int) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	if depth == 0 {
		return pick("user", "port", "absent", "yes", "no", "''", "'22'", "none") +
			pick("", "", "|lower", "|default('d')", "|d('d', true)", "|string|length", "|string|int", " is defined", " is not none")
	}
	a, b, c := randomExpression(random, depth-1), randomExpression(random, depth-1), randomExpression(random, depth-1)
	return pick(a+" and "+b, a+" or "+b, "(not "+a+")", "("+a+") ~ ("+b+")", "(("+a+") if "+b+" else "+c+")", "(("+a+") if "+b+")",
		"(("+a+")|string == ("+b+")|string)", "(not ("+a+")|string in ("+b+")|string and "+c+")")
}

func TestJinjaRendersTheSame(t *testing.T) {
	templates := []string{
		"", "plain { text } %} }}", "{{user}}:{{ odd }}:{{ absent }}:{{ yes }}:{{ no }}:{{ none }}:{{ 7 }}", "a\r\nb\r\n", "a\n\n", "{{ lines }}\n",
		"{% if absent %}a{% elif no %}b{% elif user %}c{% else %}d{% endif %}", "{% if no %}a{% else %}{% if yes %}b{% endif %}c{% endif %}",
		"a \n {%- if yes -%} \n b {% endif %}\n c {{- user -}} \n d {#- note -#} e {# {{ #} f", "{%if yes%}x{%endif%}",
		"{% raw %}{{ a }} {% if %} {# {% endraw %}!", "a {%- raw -%} {{ {%- endraw -%} b", `{{ '}}' ~ "a\"b\n\\" ~ 'it\'s' }}`,
		"{{ odd | tojson }} {{ lines | tojson }} {{ yes | tojson }} {{ port | int | tojson }} {{ none | tojson }}", "{{ odd | urlencode }}",
		"{{ odd | trim | upper }} {{ odd | length }} {{ odd | replace(' ', '_') }} {{ user | replace(new='-', old='') }}",
		"{{ lines | indent }}|{{ lines | indent(2, true) }}|{{ lines | indent(width='> ') }}", "{{ '1.9' | int }} {{ user | int }} {{ yes | int }}",
		"{{ absent | default }}|{{ no | default('x') }}|{{ no | default('x', boolean=true) }}|{{ absent | default(8200) }}",
		"{{ port | int + 1 }} {{ user + '@' + port }} {{ user | length > 2 }} {{ port | int <= 21 }} {{ 'b' >= 'a' }} {{ 9 < 10 }} {{ '9' < '10' }}",
		"{{ 'p' in user }} {{ 'p' not in user }} {{ port == 22 }} {{ port != '22' }} {{ absent is undefined }} {{ 'a' if no else 'b' if no else 'c' }}",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		templates = append(templates, "{{ "+randomExpression(random, 2)+" }}")
	}
	for i, want := range byJinja(t, templates) {
		got, _, err := newScope().Render(templates[i])
		require.NoError(t, err, templates[i])
		assert.Equal(t, want, got, templates[i])
	}
}

func TestAnsiblesFiltersAndOmit(t *testing.T) {
	for template, want := range map[string]string{
		"{{ user | b64encode }} {{ 'T3\nBz' | b64decode }}": "T3Bz Ops",
		`{{ "it's" | quote }}`:                              `'it'"'"'s'`,
		"{{ 'Yes' | bool }} {{ user | bool }}":              "True False",
		"{{ '\u0085🔑' | to_json }}":                         `"\u0085🔑"`,
		"{{ user | default(omit) }}":                        "Ops",
		"a{{ absent | default(omit) | lower }}":             "omitted",
	} {
		got, omit, err := newScope().Render(template)
		require.NoError(t, err, template)
		assert.Equal(t, want, got+map[bool]string{true: "omitted"}[omit], template)
	}
}

func TestWhatAFilterMakesOfASecretIsOne(t *testing.T) {
	s := newScope()
	_, _, err := s.Render("{{ (user ~ ':' ~ password) | b64encode }} {{ password | upper | tojson }} {{ password | length }} {{ user | lower }}")
	require.NoError(t, err)
	assert.Equal(t, []string{"T3BzOmh1bnRlcjI=", "HUNTER2"}, s.Derived)
}

func TestRefused(t *testing.T) {
	for template, want := range map[string]string{
		"{% if no %}{{ usr }}{% endif %}":            `uses "usr", which is not defined; did you mean "user"?`,
		"a\n{% for x in user %}{% endfor %}":         `line 2 has the tag "for"`,
		"{% include 'other' %}":                      `has the tag "include"`,
		"{{ user.lower() }}":                         "calls user.lower, and injectors support no calls",
		"{{ user[0] }}":                              `has "[0] }}" where }} belongs`,
		"{{ user | hash }}":                          `has the filter "hash", which injectors do not support; use one of b64decode,`,
		"{{ user | replace('a', 'b', 1) }}":          "more than the 2 arguments",
		"{{ user is string }}":                       `has the test "string"`,
		"{{ user":                                    "ends too soon; add }}",
		"{{ }}":                                      "where a name or a value belongs",
		"{{ 'a }}":                                   "a quote that is not closed",
		`{{ '\x41' }}`:                               "has a backslash before",
		"${#list}":                                   "has {# without #}",
		"{% if yes %}a":                              "an `if` that does not end",
		"{% if yes %}{% else %}{% else %}":           "an `if` that does not end",
		"{% endif %}":                                "has `endif` without an `if`",
		"{% raw %}":                                  "a `raw` that does not end",
		"{{ password | b64decode }}":                 "not base64",
		"{{ " + strings.Repeat("(", 100) + "1":       "nested more than 50 deep",
		"{{ lines | indent(9999999999) }}":           "more than 4 MiB",
		"{{ odd" + strings.Repeat(doubled, 9) + "}}": "more than 4 MiB",
	} {
		_, _, err := newScope().Render(template)
		if assert.ErrorContains(t, err, want, template) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

const doubled = " | replace('', odd)"

func TestAnyTemplateRendersOrIsRefused(t *testing.T) {
	pieces := strings.Fields(`{{ }} {% %} {# #} - if elif else endif raw endraw user absent omit | default indent ( ) , = ' " \ not in is defined ~ + 1 é {`)
	random, rendered := rand.New(rand.NewPCG(3, 4)), 0
	for range 20000 {
		template := []string{"{{ ", "{% ", "{% if ", "{{ user | "}[random.IntN(4)]
		for range random.IntN(6) {
			template += pieces[random.IntN(len(pieces))] + " "
		}
		template += []string{"}}", "%}{% endif %}", ""}[random.IntN(3)]
		require.NotPanics(t, func() {
			if _, _, err := newScope().Render(template); err == nil {
				rendered++
			}
		}, template)
	}
	assert.Greater(t, rendered, 50)
}
