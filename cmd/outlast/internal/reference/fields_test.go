package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outlast-run/outlast/internal/manifest"
)

// enumWord finds a row that goes straight to an enum's words, which are no meaning of the field.
var enumWord = regexp.MustCompile("\\| `\\w+`: ")

func TestEveryFieldHasAMeaning(t *testing.T) {
	for name, messages := range map[string][]message{
		"manifests.md":    withParts(append(kinds(), definition)...),
		"agent-config.md": withParts(agentConfig),
	} {
		page := read(t, repository+"docs/reference/"+name)
		for _, m := range messages {
			_, section, _ := strings.Cut(page, "\n## "+string(m.Name())+"\n")
			section, _, _ = strings.Cut(section, "\n## ")
			for _, f := range manifest.FieldsOf(m) {
				_, row, _ := strings.Cut(section, "\n| `"+string(f.Name())+"` |")
				row, _, _ = strings.Cut(row, " |\n")
				meaning, _, _ := strings.Cut(row, "<br>")
				assert.True(t, strings.HasSuffix(meaning, ".") && !enumWord.MatchString(meaning), "%s has no meaning in %s: give it a comment, and run make generate", f.FullName(), name)
			}
		}
	}
}
