package condition

import (
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	maxBytes = 4096
	maxDepth = 32
	maxLoops = 8
	// maxCost is in CEL's units: about one for each operation, or for ten characters that one reads.
	maxCost = 100_000
	// maxRegexSize bounds the instructions of a pattern, which may come from a variable.
	maxRegexSize = 10_000
)

// checkShape refuses what would keep the type checker busy for hours: each .map(x, {x: x}) doubles a type.
func (s *Scope) checkShape(parsed *cel.Ast) error {
	root := ast.NavigateAST(parsed.NativeRep())
	if loops := len(ast.MatchDescendants(root, ast.KindMatcher(ast.ComprehensionKind))); loops > maxLoops {
		return fmt.Errorf("has %d loops such as all() and map(), and the limit is %d; %s", loops, maxLoops, s.tooMuch)
	}
	for _, written := range ast.MatchDescendants(root, ast.KindMatcher(ast.MapKind)) {
		for _, entry := range written.AsMap().Entries() {
			if key := entry.AsMapEntry().Key(); key.Kind() != ast.LiteralKind {
				return fmt.Errorf("at %s: the key of a map is not a constant; put text in quotes, and leave out Jinja's {{ }}",
					place(parsed.NativeRep().SourceInfo().GetStartLocation(key.ID())))
			}
		}
	}
	return nil
}

// sizeCosts charges + and `in` by size. CEL does so only where it knew the types beforehand, and it
// knows no variable's.
type sizeCosts struct{}

func (sizeCosts) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	switch {
	case function == operators.Add && args[0].Type() != types.ListType:
		return new(1 + (sizeOf(args[0])+sizeOf(args[1]))/10)
	case function == operators.Add, function == operators.In && args[1].Type() == types.ListType:
		return new(1 + sizeOf(args[1])/10)
	}
	return nil
}

func sizeOf(value ref.Val) uint64 {
	if sized, ok := value.(traits.Sizer); ok {
		return uint64(sized.Size().(types.Int))
	}
	return 0
}
