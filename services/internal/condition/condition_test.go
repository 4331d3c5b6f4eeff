package condition

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/vars"
)

func evaluate(t *testing.T, expression string) (bool, error) {
	t.Helper()
	variables, err := vars.Parse(`
stage: prod
enabled: yes
given: "5"
jinja: "{{ x }}"
nothing: null
db: {ports: [5432, 5433]}
many: [` + strings.Repeat("1, ", 2000) + `1]`)
	require.NoError(t, err)
	artifacts, err := vars.Parse(`{"count": 3, "ratio": 0.5, "whole": 2.0, "id": 9007199254740993, "top": 18446744073709551615, "huge": 18446744073709551616}`)
	require.NoError(t, err)
	c, err := When.Compile(expression)
	require.NoError(t, err, expression)
	return c.Holds(variables, artifacts.Literal())
}

func TestHolds(t *testing.T) {
	for expression, want := range map[string]bool{
		`vars.stage == "prod" && artifacts.count > 2`:          true,
		`vars.stage != "prod"`:                                 false,
		`vars.enabled`:                                         true,
		`vars.jinja == "{{ x }}"`:                              true,
		`vars.nothing == null && has(vars.nothing)`:            true,
		`int(vars.given) > 4`:                                  true,
		`5433 in vars.db.ports`:                                true,
		`vars.db.ports.all(p, p % 2 == 0)`:                     false,
		`vars.many.all(n, n == 1)`:                             true,
		`artifacts.id == 9007199254740993`:                     true,
		`artifacts.id == 9007199254740992`:                     false,
		`artifacts.top == 18446744073709551615u`:               true,
		`artifacts.count > 2.5 && artifacts.ratio < 1`:         true,
		`artifacts.whole == 2 && size(vars.db) < 1.5`:          true,
		`{"prod": true, "test": false}[vars.stage]`:            true,
		strings.Repeat("vars.stage == 'a' || ", 100) + "false": false,
		`has(artifacts.x)`:                                     false,
		`"stage" in vars`:                                      true,
		`artifacts.?x.orValue(0) == 0`:                         true,
		`artifacts.?count.orValue(0) == 3`:                     true,
		`vars.stage.matches("^pr")`:                            true,
	} {
		got, err := evaluate(t, expression)
		require.NoError(t, err, expression)
		assert.Equal(t, want, got, expression)
	}
}

func TestEvaluationErrors(t *testing.T) {
	for expression, want := range map[string]string{
		`has(vars.stage) && artifacts.stage == "a"`:  "artifacts.stage is not set; test for it with has(artifacts.stage), or give a default with artifacts.?stage.orValue(DEFAULT)",
		`vars.db.host.name == "a"`:                   "vars.db.host is not set",
		`vars["a\nb"] == 1`:                          `the key "a b" is not set`,
		`vars.stage`:                                 "gives a value of type string, not true or false",
		`vars.given > 4`:                             "-e KEY=VALUE gives text",
		`artifacts.huge > 1`:                         "18446744073709551616 does not fit in 64 bits",
		`artifacts.count / 0 == 1`:                   "division by zero; correct",
		`vars.many.all(a, vars.many.all(b, a == b))`: "takes more than 100000 steps",
		`vars.many.all(a, !(0 in vars.many))`:        "takes more than 100000 steps",
		`size([vars.stage]` + strings.Repeat(".map(x, x+x+x+x+x+x)", 8) + `) > 0`: "takes more than 100000 steps",
	} {
		_, err := evaluate(t, expression)
		assert.ErrorContains(t, err, want, expression)
	}
}

func TestCompileErrors(t *testing.T) {
	for expression, want := range map[string]string{
		` `:                            "is blank",
		`vars.a == `:                   "at column 11: Syntax error",
		`vars.a == prod`:               `at column 11: "prod" is not known; read a variable as vars.NAME`,
		"true &&\n  stage":             "at its line 2, column 3",
		`vars.a and vars.b`:            "not Jinja",
		`{{ vars.a }}`:                 "Jinja",
		`size(vars)`:                   "gives a value of type int",
		`vars.?a`:                      "not true or false",
		`1 == "a"`:                     "at column 3",
		`vars.a.matches("(")`:          "at column 16",
		strings.Repeat("(", 4000):      "nests more than 32 deep",
		`size([0].map(x, {x: x})) > 0`: "at column 18: the key of a map is not a constant",
		"size([0]" + strings.Repeat(".map(x, x)", 9) + ") > 0": "has 9 loops",
		strings.Repeat("true", 1e4):                            "the limit is 4096",
	} {
		_, err := When.Compile(expression)
		require.ErrorContains(t, err, want, "%.40s", expression)
		assert.NotContains(t, err.Error(), "\n")
	}
}

func BenchmarkCompile(b *testing.B) {
	for i := 0; b.Loop(); i++ {
		_, err := When.Compile(fmt.Sprint(When.example, i))
		require.NoError(b, err)
	}
}
