package rules

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func surveyed(fields string, questions ...string) string {
	return `name: "asks" job_template {command: "x" ` + fields + ` survey_spec {spec {` + strings.Join(questions, `} spec {`) + `}}}`
}

// expectVerdicts takes "" for definitions that are accepted.
func expectVerdicts(t *testing.T, stored Catalog, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if _, err := review(t, stored, documents(t, c[0])); c[1] == "" {
			assert.NoError(t, err, c[0])
		} else if assert.ErrorContains(t, err, c[1], c[0]) {
			assert.NotContains(t, err.Error(), "hush")
		}
	}
}

func TestQuestions(t *testing.T) {
	one := func(fields string) string { return surveyed("", `variable: "v" `+fields) }
	expectVerdicts(t, nil, [][2]string{
		{one(`type: multiplechoice choices: "a\nb" default {value: ""} min: 5 max: 0`), ``},
		{one(`choices: "" min: 0 max: 1024 default {value: ""} required: true`), ``},
		{surveyed(`webhook_service: github webhook_key {value: "0123456789abcdef0123"}`, `variable: "v" required: true`), `webhook_service: a webhook cannot answer the required question "v"`},
		{surveyed("", `type: text`), `spec[0].variable: missing`},
		{surveyed("", `variable: "two words"`), `has a space in it`},
		{surveyed(`survey_enabled: false`, `variable: "v"`, `variable: "v"`), `spec[1].variable: spec[0] already asks`},
		{one(`type: multiselect choices: " \n"`), `choices: missing`},
		{one(`choices: "a"`), `choices: only a multiplechoice`},
		{one(`type: integer min: 0.2 max: 0.8`), `max: leaves no answer`},
		{one(`max: -1`), `max: leaves no answer`},
		{one(`type: float max: nan`), `must be a finite number`},
		{one(`type: integer max: 3 default {value: "4"}`), `default: is too large`},
		{one(`type: multiplechoice choices: ["a", "b"] default {value: "a\nb"}`), `default: is not among the choices`},
		{one(`type: password min: 8 default {value: "hush"}`), `default: is too short`},
		{one(`default {value: "$encrypted$"}`), `only a password has one`},
	})
}

func TestStoredFormOfASurvey(t *testing.T) {
	plan := Check(documents(t, surveyed("", `variable: "a" type: multiselect choices: "x\r\n\r\n y \r\nx" default {value: "x"}`,
		`variable: "b" type: password default {value: "hush"}`, `variable: "c" type: password default {value: ""}`)), nil)
	defs, err := plan.Result()
	require.NoError(t, err)
	assert.Equal(t, []string{"x", "y"}, defs[0].GetJobTemplate().SurveySpec.Spec[0].Choices)
	assert.Len(t, plan.drafts[0].secrets, 1)
	assert.Contains(t, plan.drafts[0].secrets, "survey_spec.spec[1].default")
}

func TestAnswersOfNodesAndSchedules(t *testing.T) {
	const count, password = `variable: "count" type: integer max: 5 required: true`, `variable: "pw" type: password min: 6`
	stored := after(t, Catalog{}, lines(surveyed("", count, password), `name: "plain" job_template {command: "x"}`, `name: "git" project {scm_url: "/r"}`))
	flow := func(fields, node string) string {
		return fmt.Sprintf(`name: "w" workflow_template {%s nodes {id: "n" template: "asks" %s}}`, fields, node)
	}
	schedule := func(fields string) string { return `name: "s" schedule {cron: "@daily" ` + fields + `}` }
	answered := `extra_data: "count: 5" `
	giving := func(name, text string) string {
		return fmt.Sprintf(`survey_passwords {key: %q value {value: %q}}`, name, text)
	}
	expectVerdicts(t, stored, [][2]string{
		{flow(``, answered+giving("pw", "long enough")), ``},
		{flow(`extra_vars: "count: 1"`, ``), ``},
		{flow(`survey_spec {spec {variable: "count"}}`, ``), ``},
		{flow(`ask_variables_on_launch: true`, ``), ``},
		{flow(`nodes {id: "a" template: "plain" success_nodes: "b"} nodes {id: "b" approval {} always_nodes: "n"}`, ``), ``},
		{flow(`nodes {id: "b" approval {} always_nodes: "n"}`, ``), `nodes[1].extra_data: the survey of JobTemplate "asks": "count" is required`},
		{flow(``, `extra_data: "count: 6"`), `"count" is too large`},
		{flow(`extra_vars: "count: 6"`, ``), `"w": extra_vars: the survey of JobTemplate "asks": "count" is too large`},
		{flow(``, `extra_data: "{count: 1, cuont: 1}"`), `"cuont" answers no question of JobTemplate "asks"; did you mean "count"?`},
		{flow(``, `extra_data: "{count: 1, pw: hush-hush}"`), `move it to survey_passwords`},
		{flow(`extra_vars: "pw: hush-hush"`, answered), `extra_vars keeps in clear`},
		{flow(`survey_spec {spec {variable: "pw"}}`, answered), "`type: password` too"},
		{flow(``, answered+giving("pw", "hush")), `survey_passwords.pw: the survey of JobTemplate "asks": "pw" is too short`},
		{flow(``, answered+giving("count", "1")), `has no password question for this`},

		{schedule(`template: "asks" ` + answered + giving("pw", "long enough")), ``},
		{schedule(`template: "asks"`), `"s": extra_data: the survey of JobTemplate "asks": "count" is required`},
		{schedule(`template: "plain" ` + answered), `remove extra_data from the schedule`},
		{schedule(`template: "plain" timeout: 5`), `"s": timeout: JobTemplate "plain" does not ask for a timeout`},
		{schedule(`update_project: "git" ` + giving("pw", "x")), `survey_passwords: applies only to a schedule with a`},
		{schedule(`update_project: "git" template: "plain"`), `a schedule launches one thing`},
	})

	large := `extra_data: "{count: 5, note: ` + strings.Repeat("x", maxOutlinedVariables) + `}"`
	for user, broken := range map[string]string{flow(``, answered): `node "n" of the stored WorkflowTemplate "w"`, schedule(`template: "asks" ` + answered): `the stored Schedule "s"`} {
		expectVerdicts(t, after(t, stored, user), [][2]string{
			{surveyed("", count, `variable: "more" required: true default {value: "x"}`), ``},
			{surveyed("", count, `variable: "more" required: true`), `survey_spec: would break ` + broken + `: extra_data`},
			{surveyed("", `variable: "count" type: integer max: 4`), `survey_spec: would break ` + broken},
			{surveyed("", password), `survey_spec: would break ` + broken},
			{surveyed(`survey_enabled: false`, count), `would break ` + broken},
		})
	}
	expectVerdicts(t, stored, [][2]string{{flow(``, large), `"note" answers no question`}})
}

func TestPasswordsOfTemplatesWithinAWorkflow(t *testing.T) {
	const password = `variable: "pw" type: password`
	flow := func(name, fields, node string) string {
		return fmt.Sprintf(`name: %q workflow_template {ask_variables_on_launch: true %s nodes {id: "n" %s}}`, name, fields, node)
	}
	schedule := func(fields string) string { return `name: "s" schedule {cron: "@daily" template: "w" ` + fields + `}` }
	flows := lines(flow("inner", ``, `template: "asks"`), flow("w", ``, `template: "inner"`))
	const inClear, refusal = `extra_data: "pw: hush"`, `"pw" is a password for a template within WorkflowTemplate "w"`
	expectVerdicts(t, after(t, Catalog{}, lines(surveyed("", password), flows)), [][2]string{
		{schedule(`extra_data: "other: 1"`), ``},
		{schedule(inClear), `extra_data: ` + refusal},
		{flow("outer", ``, `template: "w" `+inClear), `nodes[0].extra_data: ` + refusal},
		{flow("outer", `extra_vars: "pw: hush"`, `template: "w"`), `extra_vars: ` + refusal},
		{flow("outer", `survey_spec {spec {variable: "pw"}}`, `template: "w"`), `survey_spec: ` + refusal},
		{flow("outer", `survey_spec {spec {`+password+`}}`, `template: "w"`), ``},
		{lines(flow("w", `survey_spec {spec {`+password+`}}`, `template: "inner"`), schedule(`survey_passwords {key: "pw" value {value: "hush"}}`)), ``},
	})
	stored := after(t, Catalog{}, lines(surveyed("", `variable: "pw"`), flows, schedule(inClear)))
	expectVerdicts(t, stored, [][2]string{
		{surveyed("", password), `survey_spec: would break the stored Schedule "s"`},
		{lines(strings.Replace(surveyed("", password), "asks", "new", 1), flow("inner", ``, `template: "new"`)), `nodes: would break the stored Schedule "s"`},
	})
}

func TestASharedWorkflowIsSearchedOnceForPasswords(t *testing.T) {
	allocated := func(n int) uint64 {
		many := func(definition string) string { return strings.TrimSpace(each(n, definition+"\n")) }
		all := documents(t, lines(
			surveyed("", `variable: "pw" type: password`),
			many(`name: "j#" job_template {command: "true"}`),
			`name: "shared" workflow_template {nodes {id: "asks" template: "asks"} `+each(n, `nodes {id: "n#" template: "j#"}`)+`}`,
			many(`name: "mid#" workflow_template {nodes {id: "n" template: "shared"}}`),
			many(`name: "top#" workflow_template {extra_vars: "v#: 1" nodes {id: "n" template: "mid#"}}`),
		))
		var start, end runtime.MemStats
		runtime.ReadMemStats(&start)
		_, err := Check(all, Catalog{}).Result()
		runtime.ReadMemStats(&end)
		assert.NoError(t, err)
		return end.TotalAlloc - start.TotalAlloc
	}
	assert.Less(t, allocated(800), 6*allocated(200), "bytes, for four times the definitions")
}
