package condition

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/reflect/protoreflect"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/vars"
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
	return c.evaluate(&pairing{node: node, job: job})
}

// ReadsAttributes reports whether the condition names them at all.
func (c *Condition) ReadsAttributes() bool { return slices.Contains(c.reads, "node.attributes") }

// IsSettledWithoutAttributes reports whether Admits gives one answer whatever the node's attributes are. It rests on
// CEL's && and ||, which pass over an error on one side if the other decides.
func (c *Condition) IsSettledWithoutAttributes(node *storev1.Node, job *clusterv1.Demand) bool {
	_, err := c.evaluate(&pairing{node, job, types.NewErr("unknown")})
	return err == nil
}

// pairing gives CEL only the values that it asks for, as a condition may meet every node of a fleet.
type pairing struct {
	node *storev1.Node
	job  *clusterv1.Demand
	// attributes is nil until they are read.
	attributes ref.Val
}

func (*pairing) Parent() cel.Activation { return nil }

func (p *pairing) ResolveName(name string) (any, bool) {
	switch name {
	case "node.name":
		return p.node.Name, true
	case "node.organization":
		return p.node.Profile.GetOrganization(), true
	case "node.capacity":
		return p.node.Capacity, true
	case "node.groups":
		return p.node.Groups, true
	case "node.labels":
		return p.node.Profile.GetLabels(), true
	case "node.attributes":
		return p.readAttributes(), true
	case "job.template":
		return p.job.Template, true
	case "job.organization":
		return p.job.Organization, true
	case "job.kind":
		return p.job.Kind.String(), true
	case "job.project":
		return p.job.Project, true
	case "job.inventory":
		return p.job.Inventory, true
	case "job.impact":
		return p.job.Impact, true
	case "job.priority":
		return p.job.Priority, true
	case "job.labels":
		return p.job.Labels, true
	}
	return nil, false
}

func (p *pairing) readAttributes() ref.Val {
	if p.attributes == nil {
		attributes, err := vars.Parse(p.node.Profile.GetAttributes())
		if err != nil {
			return types.WrapErr(err)
		}
		p.attributes = lazily(attributes)()
	}
	return p.attributes
}

// JobFields returns, in order, the fields of a Demand that the condition reads.
func (c *Condition) JobFields() (fields []protoreflect.Name) {
	for _, variable := range c.reads {
		if name, ok := strings.CutPrefix(variable, "job."); ok {
			fields = append(fields, protoreflect.Name(name))
		}
	}
	return fields
}
