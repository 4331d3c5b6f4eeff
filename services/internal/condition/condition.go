// Package condition compiles and evaluates CEL expressions: the `when` of a workflow's node, the `require`
// of a template, and the `start` of an agent.
package condition

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	lru "github.com/hashicorp/golang-lru/v2"
)

const cachedConditions = 1024

// Scope is a place where a condition may stand, with the names that it knows there.
type Scope struct {
	wording
	// Every supervisor is this binary too, so only a process that meets a condition builds this.
	environment func() (*cel.Env, error)
	compiled    *lru.Cache[string, *Condition]
}

// wording is for errors.
type wording struct {
	// names tells how to read values, whyText why one may be text, and tooMuch what to do past a limit.
	example, names, whyText, tooMuch string
}

func newScope(w wording, variables func() []cel.EnvOption) *Scope {
	compiled, _ := lru.New[string, *Condition](cachedConditions) // Only the size can be wrong.
	return &Scope{w, sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(variables(),
			cel.OptionalTypes(),
			cel.CrossTypeNumericComparisons(true),
			cel.ParserRecursionLimit(maxDepth),
			cel.RegexProgramSizeLimit(maxRegexSize),
			cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		)...)
	}), compiled}
}

// Condition is a compiled expression. It is safe for concurrent use.
type Condition struct {
	scope   *Scope
	ast     *cel.Ast
	program cel.Program
	// reads has the names of the variables in it, sorted.
	reads []string
}

// Compile checks an expression. Its error is one line, with the place and the remedy.
func (s *Scope) Compile(expression string) (*Condition, error) {
	if cached, ok := s.compiled.Get(expression); ok {
		return cached, nil
	}
	if len(expression) > maxBytes {
		return nil, fmt.Errorf("takes %d bytes, and the limit is %d; %s", len(expression), maxBytes, s.tooMuch)
	}
	if strings.TrimSpace(expression) == "" {
		return nil, errors.New("is blank; write a condition such as " + s.example)
	}
	env, err := s.environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(expression)
	if issues.Err() == nil {
		if err := s.checkShape(ast); err != nil {
			return nil, err
		}
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		return nil, s.explainIssue(expression, issues.Errors()[0])
	}
	if result := ast.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, s.notBoolean(result.String())
	}
	program, err := env.Program(ast, cel.CostTracking(sizeCosts{}), cel.CostLimit(maxCost))
	if err != nil {
		return nil, err
	}
	var reads []string
	for _, reference := range ast.NativeRep().ReferenceMap() {
		reads = append(reads, reference.Name)
	}
	slices.Sort(reads)
	c := &Condition{s, ast, program, slices.Compact(reads)}
	s.compiled.Add(expression, c)
	return c, nil
}

func (c *Condition) evaluate(given cel.Activation) (bool, error) {
	result, _, err := c.program.Eval(given)
	if err != nil {
		return false, c.explainFailure(err)
	}
	holds, ok := result.(types.Bool)
	if !ok {
		return false, c.scope.notBoolean(result.Type().TypeName())
	}
	return bool(holds), nil
}
