package manifest

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDocsNameEveryField(t *testing.T) {
	paths, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	var pages []byte
	for _, path := range paths {
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		pages = append(pages, page...)
	}
	for message, fields := range fieldIndex() {
		for _, field := range fields {
			if !field.ContainingMessage().IsMapEntry() {
				assert.True(t, regexp.MustCompile("`"+string(field.Name())+"[`:]").Match(pages), "%s.%s", message, field.Name())
			}
		}
	}
}
