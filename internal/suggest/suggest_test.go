package suggest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	candidates := []string{"deploy", "deploy2", "job_tags", "skip_tags", "playbooks/site.yml", "a", "web2", "web1"}
	for word, want := range map[string]string{
		"depoly":                  "deploy",
		"DEPLOY":                  "deploy",
		"tags":                    "job_tags",
		"site.yml":                "playbooks/site.yml",
		"web":                     "web1",
		"A":                       "a",
		"b":                       "",
		"":                        "",
		"rollback":                "",
		strings.Repeat("x", 1000): "",
	} {
		assert.Equal(t, want, nearestTo(word, slices.Values(candidates)), word)
	}
}

func TestOr(t *testing.T) {
	candidates := slices.Values([]string{"deploy"})
	assert.Equal(t, `did you mean "deploy"?`, Or("define it", "deplyo", candidates).String())
	assert.Equal(t, "define it", Or("define it", "other", candidates).String())
}
