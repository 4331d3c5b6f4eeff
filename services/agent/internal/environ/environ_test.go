package environ

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLastEntryCounts(t *testing.T) {
	env := []string{"A=1", "AB=x=y", "EMPTY=", "A=2"}
	assert.Equal(t, "2", Get(env, "A"))
	assert.Equal(t, "x=y", Get(env, "AB"))
	for name, want := range map[string]bool{"EMPTY": true, "B": false} {
		_, found := Lookup(env, name)
		assert.Equal(t, want, found, name)
	}

	assert.Equal(t, []string{"EMPTY=", "A=2", "AB=z", "B=4"}, With(env, "B=3", "AB=z", "B=4"))
	assert.Equal(t, []string{"A=1", "AB=x=y", "EMPTY=", "A=2"}, env)
}
