package manifest

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheReferenceNamesEveryField(t *testing.T) {
	page, err := os.ReadFile("../../docs/manifests.md")
	require.NoError(t, err)
	agentPage, err := os.ReadFile("../../docs/hooks.md")
	require.NoError(t, err)
	page = append(page, agentPage...)
	for message, fields := range fieldIndex() {
		for _, field := range fields {
			if !field.ContainingMessage().IsMapEntry() {
				assert.True(t, regexp.MustCompile("`"+string(field.Name())+"[`:]").Match(page), "%s.%s", message, field.Name())
			}
		}
	}
}
