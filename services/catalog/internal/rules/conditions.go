package rules

import (
	"fmt"

	"github.com/outlast-run/outlast/services/internal/condition"
)

// maxConditions bounds the distinct conditions of one apply, in bytes. Each byte takes microseconds to check.
const maxConditions = 2 << 20

// conditions compiles each distinct expression of an apply once.
type conditions struct {
	errors map[scoped]error
	size   int
}

type scoped struct {
	scope      *condition.Scope
	expression string
}

func (c *conditions) check(d *draft) {
	if err := c.compile(scoped{condition.Require, d.def.GetJobTemplate().GetRequire()}); err != nil {
		d.fail("require", "%v", err)
	}
	for i, node := range d.def.GetWorkflowTemplate().GetNodes() {
		if err := c.compile(scoped{condition.When, node.GetWhen()}); err != nil {
			d.fail(fmt.Sprintf("nodes[%d].when", i), "%v", err)
		}
	}
}

func (c *conditions) compile(s scoped) error {
	if s.expression == "" || c.size > maxConditions {
		return nil
	}
	err, known := c.errors[s]
	if !known {
		_, err = s.scope.Compile(s.expression)
		c.errors[s] = err
		if c.size += len(s.expression); c.size > maxConditions && err == nil {
			err = fmt.Errorf("the conditions of this apply take more than %d MiB together; shorten them, or apply it in parts", maxConditions>>20)
		}
	}
	return err
}
