package condition

import (
	"cel.dev/cel-go/cel"

	"github.com/outlast-run/outlast/internal/vars"
)

// When is the scope of a workflow's node. Evaluate its conditions with Holds.
var When = newScope(wording{
	example: `vars.stage == "prod" && artifacts.changed > 0`,
	names:   `read a variable as vars.NAME or vars["NAME"] and an artifact as artifacts.NAME`,
	whyText: "-e KEY=VALUE gives text",
	tooMuch: "have a job work it out and leave an artifact",
}, func() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Variable("vars", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("artifacts", cel.MapType(cel.StringType, cel.DynType)),
	}
})

// Holds takes values as in vars.Set.JSON: Jinja in them is plain text.
func (c *Condition) Holds(variables, artifacts vars.Set) (bool, error) {
	given, err := cel.NewActivation(map[string]any{"vars": lazily(variables), "artifacts": lazily(artifacts)})
	if err != nil {
		return false, err
	}
	return c.evaluate(given)
}
