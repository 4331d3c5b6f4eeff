package main

import (
	"go/parser"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSurfaceHasAFunctionsTypesAndNotItsNames(t *testing.T) {
	kind, err := parser.ParseExpr("func(a, b int, each func(line string), more ...Option) (last *Job, err error)")
	require.NoError(t, err)
	assert.Equal(t, "func(int, int, func(string), ...Option) (*Job, error)", goType(kind))
}
