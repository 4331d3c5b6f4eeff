package jinja

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRender(f *testing.F) {
	for _, template := range []string{
		"plain", "{% if user %}a{% elif no %}b{% else %}{{ password }}{% endif %}", "a {%- raw -%} {{ {%- endraw -%} b {# note #}",
		"{{ absent | default(omit) }}", "{{ password | b64encode | b64decode }}", "{{ lines | indent(2, first=true) | tojson | quote }}",
		"{{ port | int + 1 > 2 }}", `{{ 'it\'s' ~ "\n" | urlencode }}`, "{{ odd" + strings.Repeat(doubled, 9) + "}}", "{{ (((", "{% endif %}",
	} {
		f.Add(template)
	}
	random := rand.New(rand.NewPCG(5, 6))
	for range 25 {
		f.Add("{{ " + randomExpression(random, 2) + " }}")
	}
	f.Fuzz(func(t *testing.T, template string) {
		rendered, _, err := newScope().Render(template)
		require.LessOrEqual(t, len(rendered), room)
		if err != nil && !strings.Contains(template, "hunter2") {
			require.NotContains(t, err.Error(), "hunter2", "no error quotes a value")
		}
		if !strings.ContainsAny(template, "{\r\n") {
			require.Equal(t, template, rendered, "text without a tag stays as it is")
		}

		holding := &Scope{Names: map[string]Value{"input": Text(template, false)}}
		rendered, _, err = holding.Render("{{ input }}")
		require.NoError(t, err)
		require.Equal(t, template, rendered, "a value is never evaluated")
	})
}
