package rules

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/prompt"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// An Outline is the little of a definition that bears on others. The zero value outlines nothing.
type Outline struct {
	// def lacks what is large and concerns no other definition. The rules between definitions give the
	// same verdict on it as on the whole.
	def *outlastv1.Definition
	// answering has what def lacks of the answers to surveys.
	answering answering

	// jobs counts a workflow's nodes, and the slices that they give themselves. runs counts the other nodes by their template.
	jobs int64
	runs map[Key]int

	uses []Key // each once
	asks prompt.Set
	// author last changed it. hidden says that the caller may not see it, so no message names it.
	author string
	hidden bool
}

// OutlineOf outlines a definition in its stored form.
func OutlineOf(def *outlastv1.Definition) Outline {
	o := Outline{def: proto.CloneOf(def), asks: prompt.Asked(def), answering: answeringOf(def)}
	if !isOutlinedWhole(def.Kind) {
		o.def.Description = ""
	}
	if inv := o.def.GetInventory(); inv != nil {
		inv.Content, inv.SourceVars, inv.Limit = "", "", ""
		for _, source := range inv.GetSources() {
			source.Env = nil
		}
	}
	if t := o.def.GetJobTemplate(); t != nil {
		t.Command, t.Env, t.Labels, t.ExtraVars, t.JobTags, t.SkipTags = nil, nil, nil, "", "", ""
		blur(&t.Limit, &t.Require)
	}
	if w := o.def.GetWorkflowTemplate(); w != nil {
		o.jobs, o.runs = int64(len(w.Nodes)), map[Key]int{}
		for _, node := range w.Nodes {
			if node.GetTemplateKind() != workflowTemplate && node.JobSliceCount != nil {
				o.jobs += int64(definition.Slices(*node.JobSliceCount))
			} else if node.GetTemplate() != "" {
				o.runs[keyOf(node.GetTemplateKind(), def.Organization, node.GetTemplate())]++
			}
		}
		w.Nodes, w.Labels, w.ExtraVars, w.JobTags, w.SkipTags = distinctNodes(w.GetNodes()), nil, "", "", ""
		blur(&w.Limit)
	}
	for _, input := range o.def.GetCredential().GetInputs() {
		if len(input.GetSealed()) > 0 {
			input.Sealed = []byte(blurred)
		}
	}
	for ref := range references(o.def) {
		o.uses = append(o.uses, ref.key)
	}
	slices.SortFunc(o.uses, Key.Compare)
	o.uses = slices.Clone(slices.Compact(o.uses))
	return o
}

// isOutlinedWhole holds for the kinds that have no secret, and that an organization's admin sees but cannot change.
func isOutlinedWhole(kind outlastv1.DefinitionKind) bool {
	return kind == outlastv1.DefinitionKind_organization || kind == credentialType
}

// distinctNodes keeps the first of the nodes that demand the same of other definitions, so that the
// outline of a large workflow is as small as its variety. It changes the nodes.
func distinctNodes(nodes []*outlastv1.WorkflowTemplateNode) (kept []*outlastv1.WorkflowTemplateNode) {
	seen := map[string]bool{}
	for _, node := range nodes {
		id := node.GetId()
		node.Id, node.When, node.Approval, node.Retries, node.RetryDelay = "", "", nil, nil, nil
		node.SuccessNodes, node.FailureNodes, node.AlwaysNodes, node.AllParentsMustConverge, node.FailsWorkflow = nil, nil, nil, false, false
		blur(&node.ExtraData, node.Limit, node.JobTags, node.SkipTags, node.ScmBranch)
		if len(node.GetLabels()) > 0 {
			node.Labels = []string{blurred}
		}
		for _, number := range []*int32{node.Verbosity, node.Forks, node.Timeout, node.Priority} {
			if number != nil {
				*number = 0
			}
		}
		if demands, err := proto.Marshal(node); err != nil || !seen[string(demands)] {
			node.Id, seen[string(demands)], kept = id, true, append(kept, node)
		}
	}
	return kept
}

const blurred = "some"

// blur keeps of each text only whether it is absent, empty or neither.
func blur(texts ...*string) {
	for _, text := range texts {
		if text != nil && *text != "" {
			*text = blurred
		}
	}
}

// archive returns the digest of what was uploaded for it.
func (o Outline) archive() string {
	return o.def.GetProject().GetArchive() + o.def.GetInventory().GetArchive()
}
