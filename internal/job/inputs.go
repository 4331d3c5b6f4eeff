package job

import (
	"fmt"
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// AwaitsUpdates reports whether a pending job still lacks an input. It takes nil.
func AwaitsUpdates(j *storev1.Job) bool {
	return j.GetStatus() == Pending && slices.ContainsFunc(j.Inputs, func(input *storev1.Input) bool { return input.Fetched == nil })
}

// Awaited returns the inputs that a job lacks and that can be looked for now. A derived one must wait
// for all the others. Within a workflow, sources wait for the projects, whose revisions they are to read. It takes nil.
func Awaited(j *storev1.Job) (awaited []*storev1.Input) {
	if j.GetStatus() != Pending {
		return nil
	}
	isProject := func(input *storev1.Input) bool { return input.Kind == outlastv1.DefinitionKind_project }
	projectsFirst := j.RootId != 0 && slices.ContainsFunc(j.Inputs, func(input *storev1.Input) bool { return input.Fetched == nil && isProject(input) })
	for _, input := range j.Inputs {
		if input.Fetched == nil && (!Derived(KeyOf(j, input)) || len(awaited) == 0) && (isProject(input) || !projectsFirst) {
			awaited = append(awaited, input)
		}
	}
	return awaited
}

// Derived reports whether an input is made from a job's others. It is the last of them.
func Derived(key record.InputKey) bool {
	return key.Kind == outlastv1.DefinitionKind_inventory && key.Part == ""
}

// KeyOf names one of a job's inputs.
func KeyOf(j *storev1.Job, input *storev1.Input) record.InputKey {
	return record.InputKey{Ref: record.Ref{Kind: input.Kind, Organization: j.Organization, Name: input.Name}, Part: input.Part}
}

// Updates names the input that a job brings, if it is an update. It takes nil.
func Updates(j *storev1.Job) (key record.InputKey, ok bool) {
	switch j.GetKind() {
	case outlastv1.JobKind_project_update:
		return KeyOf(j, &storev1.Input{Kind: outlastv1.DefinitionKind_project, Name: j.Template, Part: j.Part}), true
	case outlastv1.JobKind_inventory_update:
		return KeyOf(j, &storev1.Input{Kind: outlastv1.DefinitionKind_inventory, Name: j.Template, Part: j.Part}), true
	default:
		return key, false
	}
}

// DescribeInput names an input in a sentence: source aws of inventory cloud.
func DescribeInput(key record.InputKey) string {
	switch {
	case key.Part == "":
		return fmt.Sprintf("%s %s", key.Kind, key.Name)
	case key.Kind == outlastv1.DefinitionKind_project:
		return fmt.Sprintf("project %s at %s", key.Name, key.Part)
	default:
		return fmt.Sprintf("source %s of inventory %s", key.Part, key.Name)
	}
}
