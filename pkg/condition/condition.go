// Package condition compiles and evaluates the `when` of a workflow's node: a CEL expression over
// the maps `vars` and `artifacts`.
package condition

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/outlast-run/outlast/pkg/vars"
)

const example = `vars.stage == "prod" && artifacts.changed > 0`

// Every supervisor is this binary too, so only a process that meets a condition builds this.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("vars", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("artifacts", cel.MapType(cel.StringType, cel.DynType)),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserRecursionLimit(maxDepth),
		cel.RegexProgramSizeLimit(maxRegexSize),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)
})

// Condition is a compiled expression. It is safe for concurrent use.
type Condition struct {
	ast     *cel.Ast
	program cel.Program
}

// Compile checks an expression. Its error is one line, with the place and the remedy.
func Compile(expression string) (*Condition, error) {
	if len(expression) > maxBytes {
		return nil, fmt.Errorf("takes %d bytes, and the limit is %d; %s", len(expression), maxBytes, tooMuchRemedy)
	}
	if strings.TrimSpace(expression) == "" {
		return nil, errors.New("is blank; write a condition such as " + example)
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(expression)
	if issues.Err() == nil {
		if err := checkShape(ast); err != nil {
			return nil, err
		}
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		return nil, explainIssue(expression, issues.Errors()[0])
	}
	if result := ast.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, notBoolean(result.String())
	}
	program, err := env.Program(ast, cel.CostTracking(sizeCosts{}), cel.CostLimit(maxCost))
	if err != nil {
		return nil, err
	}
	return &Condition{ast, program}, nil
}

// Holds evaluates the condition. Values are as in vars.Set.JSON: Jinja in them is plain text.
func (c *Condition) Holds(variables, artifacts vars.Set) (bool, error) {
	result, _, err := c.program.Eval(map[string]any{"vars": lazily(variables), "artifacts": lazily(artifacts)})
	if err != nil {
		return false, c.explainFailure(err)
	}
	holds, ok := result.(types.Bool)
	if !ok {
		return false, notBoolean(result.Type().TypeName())
	}
	return bool(holds), nil
}
