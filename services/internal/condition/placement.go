package condition

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/reflect/protoreflect"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/vars"
)

const (
	nodeNames  = "read node.labels.NAME, node.attributes.NAME, node.name, node.groups, node.capacity or node.organization"
	jobNames   = "job.template, job.organization, job.kind, job.project, job.inventory, job.impact, job.priority or job.labels"
	labelsText = "a label is text"
	askAHook   = "have a hook work it out and print an attribute"
)

// Require is the scope of a template, and Start that of an agent. Evaluate their conditions with Admits.
var (
	Require = newScope(wording{`node.labels.zone == "eu" && node.attributes.FreeGB > 10`, nodeNames, labelsText, askAHook}, nodeVariables)
	Start   = newScope(wording{`node.attributes.Load < 8 || job.priority > 0`, nodeNames + ", and " + jobNames, labelsText, askAHook},
		func() []cel.EnvOption { return append(nodeVariables(), jobVariables()...) })
)

// Each field is a variable of its own, so that a misspelt one is refused when it is compiled.
func nodeVariables() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Variable("node.name", cel.StringType),
		cel.Variable("node.organization", cel.StringType),
		cel.Variable("node.capacity", cel.IntType),
		cel.Variable("node.groups", cel.ListType(cel.StringType)),
		cel.Variable("node.labels", cel.MapType(cel.StringType, cel.StringType)),
		cel.Variable("node.attributes", cel.MapType(cel.StringType, cel.DynType)),
	}
}

// These have the names of a Demand's fields.
func jobVariables() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Variable("job.template", cel.StringType),
		cel.Variable("job.organization", cel.StringType),
		cel.Variable("job.kind", cel.StringType),
		cel.Variable("job.project", cel.StringType),
		cel.Variable("job.inventory", cel.StringType),
		cel.Variable("job.impact", cel.IntType),
		cel.Variable("job.priority", cel.IntType),
		cel.Variable("job.labels", cel.ListType(cel.StringType)),
	}
}

// Admits reports whether the condition lets a job onto a node.
func (c *Condition) Admits(node *storev1.Node, job *clusterv1.Demand) (bool, error) {
	return c.evaluate(valuesOf(node, job, func() ref.Val {
		attributes, err := vars.Parse(node.Profile.GetAttributes())
		if err != nil {
			return types.WrapErr(err)
		}
		return lazily(attributes)()
	}))
}

// IsSettledWithoutAttributes reports whether Admits gives one answer whatever the node's attributes are. It rests on
// CEL's && and ||, which pass over an error on one side if the other decides.
func (c *Condition) IsSettledWithoutAttributes(node *storev1.Node, job *clusterv1.Demand) bool {
	_, err := c.evaluate(valuesOf(node, job, func() ref.Val { return types.NewErr("unknown") }))
	return err == nil
}

func valuesOf(node *storev1.Node, job *clusterv1.Demand, attributes func() ref.Val) values {
	return values{
		"node.name": node.Name, "node.organization": node.Profile.GetOrganization(), "node.capacity": node.Capacity,
		"node.groups": node.Groups, "node.labels": node.Profile.GetLabels(), "node.attributes": attributes,
		"job.template": job.Template, "job.organization": job.Organization, "job.kind": job.Kind.String(), "job.project": job.Project,
		"job.inventory": job.Inventory, "job.impact": job.Impact, "job.priority": job.Priority, "job.labels": job.Labels,
	}
}

// JobFields returns, in order, the fields of a Demand that the condition reads.
func (c *Condition) JobFields() (fields []protoreflect.Name) {
	for _, reference := range c.ast.NativeRep().ReferenceMap() {
		if name, ok := strings.CutPrefix(reference.Name, "job."); ok {
			fields = append(fields, protoreflect.Name(name))
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}
