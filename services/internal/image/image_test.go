package image

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCheck(t *testing.T) {
	for _, name := range []string{"ee", "ops/ee:2.18", "localhost:5000/ee", "[::1]:5000/a/b_c:1@sha256:0f", strings.Repeat("x", 512)} {
		assert.NoError(t, Check(name))
	}
	for _, name := range []string{"", "--privileged", "two words", "a:b:c", "oci-archive:/x", "docker://ee", "/ee", "ee\n", strings.Repeat("x", 513)} {
		assert.ErrorContains(t, Check(name), "is not the name of an image", name)
	}
}
