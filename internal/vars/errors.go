package vars

import (
	"fmt"
	"strings"
)

// SyntaxError says why variables cannot be read.
type SyntaxError struct {
	// Line counts from 1: in the text given to Parse, or in the file of the node given to FromNode.
	Line   int
	Cause  string
	Remedy string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d: %s; %s", e.Line, e.Cause, e.Remedy)
}

// at gives the error a line, unless a more exact one is known.
func (e *SyntaxError) at(line int) *SyntaxError {
	if e.Line == 0 {
		e.Line = line
	}
	return e
}

var errTooLarge = fmt.Errorf("the variables take more than %d MiB; keep large data in a file of the project", MaxBytes>>20)

func tooDeep() *SyntaxError {
	return &SyntaxError{
		Cause:  fmt.Sprintf("lists and mappings are nested more than %d deep", maxDepth),
		Remedy: "flatten them",
	}
}

func lineOf(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }
