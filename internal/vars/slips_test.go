package vars

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASlipIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\na: 1\n```\n":            "line 1: this line is a Markdown fence",
		"a: 1\nb:\u00a02\nc: 3\n":         "line 2: this line has a no-break space",
		"\n// exported\n{\n\"a\": 1\n}\n": "line 2: this line is a comment",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want)
	}
}
