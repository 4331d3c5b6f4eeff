package condition

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"
)

var (
	undeclared = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	// The parser's list of every token that could have followed helps nobody.
	expecting = regexp.MustCompile(` expecting \{.*`)
	jinja     = regexp.MustCompile(`\{\{|\b(and|or|not|is)\b`)
)

func (s *Scope) notBoolean(typeName string) error {
	return fmt.Errorf("gives a value of type %s, not true or false; compare it with something, as in %s", typeName, s.example)
}

func (s *Scope) explainIssue(expression string, issue *cel.Error) error {
	cause, remedy := expecting.ReplaceAllString(oneLine(issue.Message), ""), "write CEL, such as "+s.example
	if name := undeclared.FindStringSubmatch(cause); name != nil {
		cause = fmt.Sprintf("%.60q is not known", name[1])
		remedy = s.names + ", put text in quotes, write true and false in lower case, and call only CEL's standard functions"
	} else if strings.HasPrefix(cause, "Syntax error") && jinja.MatchString(expression) {
		remedy = "this is CEL, not Jinja: leave out {{ }}, and write &&, ||, ! and has() for and, or, not and is defined"
	} else if strings.Contains(cause, "recursion") {
		return fmt.Errorf("nests more than %d deep; %s", maxDepth, s.tooMuch)
	}
	return fmt.Errorf("at %s: %.200s; %s", place(issue.Location), cause, remedy)
}

func place(at common.Location) string {
	column := fmt.Sprintf("column %d", max(at.Column(), 0)+1)
	if at.Line() > 1 {
		return fmt.Sprintf("its line %d, %s", at.Line(), column)
	}
	return column
}

func (c *Condition) explainFailure(err error) error {
	if _, costly := errors.AsType[interpreter.EvalCancelledError](err); costly {
		return fmt.Errorf("takes more than %d steps; %s", maxCost, c.scope.tooMuch)
	}
	cause := oneLine(err.Error())
	if key, missing := strings.CutPrefix(cause, "no such key: "); missing {
		if parent := c.parentOf(key, err); parent != "" {
			return fmt.Errorf("%[1]s.%[2]s is not set; test for it with has(%[1]s.%[2]s), or give a default with %[1]s.?%[2]s.orValue(DEFAULT)", parent, key)
		}
		return fmt.Errorf(`the key %.80q is not set; test for it with "KEY" in MAP, or give a default with MAP[?"KEY"].orValue(DEFAULT)`, key)
	}
	if strings.HasPrefix(cause, "no such overload") {
		return errors.New("uses a value as a type that it does not have; convert it with int(), double(), bool() or string(), and mind that " + c.scope.whyText)
	}
	return fmt.Errorf("%.200s; correct the condition, or the value that it reads", cause)
}

// parentOf returns the dotted path in which a key was missed, or "" if it was not written as one.
func (c *Condition) parentOf(key string, err error) string {
	failure, ok := errors.AsType[*types.Err](err)
	if !ok {
		return ""
	}
	failed := ast.MatchDescendants(ast.NavigateAST(c.ast.NativeRep()), func(e ast.NavigableExpr) bool { return e.ID() == failure.NodeID() })
	if len(failed) == 0 {
		return ""
	}
	var path []string
	e := ast.Expr(failed[0])
	for ; e.Kind() == ast.SelectKind; e = e.AsSelect().Operand() {
		path = append(path, e.AsSelect().FieldName())
	}
	slices.Reverse(path)
	at := slices.Index(path, key)
	if e.Kind() != ast.IdentKind || at < 0 || slices.Contains(path[at+1:], key) {
		return ""
	}
	return strings.Join(append([]string{e.AsIdent()}, path[:at]...), ".")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
