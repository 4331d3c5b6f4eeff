// Package prompt holds the rules for what a launch or a workflow may give a template in place of its
// own fields. A prompt has one name in every message that carries it.
package prompt

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Set is some prompts.
type Set uint32

// The prompts, in the order of their table.
const (
	Variables Set = 1 << iota
	Limit
	JobTags
	SkipTags
	JobType
	DiffMode
	Verbosity
	Forks
	SCMBranch
	Inventory
	Labels
	Timeout
	JobSliceCount
	InstanceGroups
	Priority
	Credentials

	// forPlaybooks are those that mean nothing to a command.
	forPlaybooks = Limit | JobTags | SkipTags | JobType | DiffMode | Verbosity | Forks | Inventory | JobSliceCount
	// passedDown are those that a workflow gives its nodes.
	passedDown = Inventory | Limit | SCMBranch | JobTags | SkipTags
)

// Prompt is one thing that a template can ask for.
type Prompt struct {
	// Field carries it, and Ask is the template's field that allows it.
	Field, Ask protoreflect.Name
	// What names it in a sentence.
	What string
}

var table = []Prompt{
	{"extra_vars", "ask_variables_on_launch", "variables"},
	{"limit", "ask_limit_on_launch", "a limit"},
	{"job_tags", "ask_tags_on_launch", "tags"},
	{"skip_tags", "ask_skip_tags_on_launch", "tags to skip"},
	{"job_type", "ask_job_type_on_launch", "a job type such as check"},
	{"diff_mode", "ask_diff_mode_on_launch", "diff mode"},
	{"verbosity", "ask_verbosity_on_launch", "a verbosity"},
	{"forks", "ask_forks_on_launch", "forks"},
	{"scm_branch", "ask_scm_branch_on_launch", "a branch"},
	{"inventory", "ask_inventory_on_launch", "an inventory"},
	{"labels", "ask_labels_on_launch", "labels"},
	{"timeout", "ask_timeout_on_launch", "a timeout"},
	{"job_slice_count", "ask_job_slice_count_on_launch", "a slice count"},
	{"instance_groups", "ask_instance_groups_on_launch", "instance groups"},
	{"priority", "ask_priority_on_launch", "a priority"},
	{"credentials", "ask_credential_on_launch", "credentials"},
}

// All yields each prompt of the set, and the set that has only that one.
func (s Set) All() iter.Seq2[Set, Prompt] {
	return func(yield func(Set, Prompt) bool) {
		for i, p := range table {
			if s&(1<<i) != 0 && !yield(1<<i, p) {
				return
			}
		}
	}
}

func fieldOf(m protoreflect.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName(name)
}

func setIn(message proto.Message, name func(Prompt) protoreflect.Name) (set Set) {
	m := message.ProtoReflect()
	for one, p := range (^Set(0)).All() {
		if field := fieldOf(m, name(p)); field != nil && m.Has(field) {
			set |= one
		}
	}
	return set
}

// Asked returns what a template asks for. Any other definition asks for nothing.
func Asked(definition *outlastv1.Definition) Set {
	ask := func(p Prompt) protoreflect.Name { return p.Ask }
	return setIn(definition.GetJobTemplate(), ask) | setIn(definition.GetWorkflowTemplate(), ask)
}

// Given returns the prompts that have a value. Variables travel apart, and are never among them.
func Given(prompts *storev1.Prompts) Set {
	return setIn(prompts, func(p Prompt) protoreflect.Name { return p.Field })
}

// carry copies some prompts between two messages, where both have the field. One that only shares the name, such
// as a strategy's `limit`, is of another type.
func carry(to, from proto.Message, which Set) {
	target, source := to.ProtoReflect(), from.ProtoReflect()
	for _, p := range (which &^ Variables).All() {
		if into, field := fieldOf(target, p.Field), fieldOf(source, p.Field); into != nil && field != nil && into.Kind() == field.Kind() && source.Has(field) {
			target.Set(into, source.Get(field))
		}
	}
}

// Copy gives a message the prompts of another.
func Copy(to, from proto.Message) { carry(to, from, ^Set(0)) }

func pick(from proto.Message, which Set) *storev1.Prompts {
	picked := &storev1.Prompts{}
	if carry(picked, from, which); Given(picked) == 0 {
		return nil
	}
	return picked
}

// Of returns the prompts of a launch request or a workflow's node, or nil if it has none. Of a template,
// it returns the template's own values.
func Of(message proto.Message) *storev1.Prompts { return pick(message, ^Set(0)) }

// Add returns a node's own prompts, under those of its workflow that its template asks for.
func Add(own, passed *storev1.Prompts, asked Set) *storev1.Prompts {
	both := &storev1.Prompts{}
	carry(both, own, ^Set(0))
	carry(both, passed, asked)
	return Of(both)
}

// Apply returns a template as it runs with some prompts, but with its own credentials, as merging those takes their
// types. The result must not be changed.
func Apply(template *outlastv1.JobTemplate, prompts *storev1.Prompts) *outlastv1.JobTemplate {
	if prompts == nil || template == nil {
		return template
	}
	applied := proto.CloneOf(template)
	carry(applied, prompts, ^(Labels | Credentials))
	applied.Labels = AddLabels(template.Labels, prompts)
	return applied
}

// AddLabels returns a template's labels and those that it was given, sorted, each once.
func AddLabels(own []string, prompts *storev1.Prompts) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(own, prompts.GetLabels()))))
}

// Passed returns what a workflow that was given some prompts offers its nodes.
func Passed(workflow *outlastv1.WorkflowTemplate, prompts *storev1.Prompts) *storev1.Prompts {
	// Through the template's own fields, where an empty value is none.
	applied := &outlastv1.WorkflowTemplate{}
	carry(applied, workflow, passedDown)
	carry(applied, prompts, passedDown)
	return pick(applied, passedDown)
}

// Askable returns what a template of this sort could ask for: a playbook's, a command's or a workflow's.
func Askable(definition *outlastv1.Definition) Set {
	switch {
	case definition.GetWorkflowTemplate() != nil:
		return passedDown | Variables | Labels | Priority
	case definition.GetJobTemplate().GetPlaybook() == "":
		return ^forPlaybooks
	default:
		return ^Set(0)
	}
}
