package launch

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (d draft) freezeWorkflow(ctx context.Context, template *outlastv1.Definition, request Request) (err error) {
	j, workflow, name := d.job, template.GetWorkflowTemplate(), definition.Describe(request.Of)
	j.Kind, j.AllowSimultaneous, j.Timeout = outlastv1.JobKind_workflow_job, workflow.AllowSimultaneous, workflow.Timeout
	j.Labels, j.Locks = prompt.AddLabels(workflow.Labels, d.spec.Prompts), slices.Clone(workflow.Locks)
	if given := d.spec.Prompts; given != nil && given.Priority != nil {
		j.Priority = cmp.Or(j.Priority, *given.Priority)
	} else {
		j.Priority = cmp.Or(j.Priority, workflow.Priority)
	}
	if j.Depth >= definition.MaxNesting {
		return refuse("workflows nest at most %d deep; flatten one of those around %s", definition.MaxNesting, name)
	}
	passed := prompt.Passed(workflow, d.spec.Prompts)
	if used := passed.GetInventory(); used != "" && record.Definitions.Get(d.tx, d.ref(inventory, used)) == nil {
		return refuse("there is no %s; `outlast get inventory` lists them", definition.Describe(d.ref(inventory, used)))
	}

	// Definitions can change under a run, so what `apply` found about nesting is not enough.
	enclosing := map[string]bool{}
	for outer := request.For; outer != nil; outer = record.Jobs.Get(d.journal, outer.WorkflowId) {
		enclosing[outer.Template] = true
	}
	recursion := refuse("%s would run within itself, by way of the workflows that it runs in; launch it by itself", name)
	if enclosing[j.Template] {
		return recursion
	}
	start := Branch{Nodes: workflow.Nodes, Passed: passed, lostLimit: request.Passed.GetLimit() != "" && !workflow.AskLimitOnLaunch}
	if len(enclosing)+len(j.Locks) == 0 && passed.GetLimit() == "" {
		return nil
	}
	err = d.walk(ctx, []Branch{start}, func(ref record.Ref, found *outlastv1.Definition, _ *storev1.Prompts, lostLimit bool) error {
		nested := found.GetWorkflowTemplate()
		switch {
		case nested != nil && enclosing[ref.Name]:
			return recursion
		case lostLimit && found.GetJobTemplate().GetPlaybook() != "":
			return refuse("the limit of %s would not reach %s, which would run on all its hosts; "+
				"set ask_limit_on_launch: true on that, and on each workflow between the two", name, definition.Describe(ref))
		case len(workflow.Locks) == 0:
			return nil
		case nested != nil && !nested.AllowSimultaneous:
			j.NestedWorkflows = append(j.NestedWorkflows, ref.Name)
		}
		j.Locks = slices.Concat(j.Locks, nested.GetLocks(), found.GetJobTemplate().GetLocks())
		return nil
	})
	j.Locks, j.NestedWorkflows = slices.Compact(slices.Sorted(slices.Values(j.Locks))), slices.Compact(slices.Sorted(slices.Values(j.NestedWorkflows)))
	return err
}

// checkHeldLocks refuses a job that needs more than the workflow around it took at its start. To wait for
// it while holding the rest could close a cycle.
func (d draft) checkHeldLocks(ref record.Ref) error {
	holder := record.Jobs.Get(d.journal, d.job.LockHolder)
	if holder == nil {
		return nil
	}
	turns := d.job.NestedWorkflows
	if ref.Kind == outlastv1.DefinitionKind_workflow_template && !d.job.AllowSimultaneous {
		turns = append(slices.Clip(turns), ref.Name)
	}
	lacks := func(held []string) func(string) bool {
		return func(name string) bool { return !slices.Contains(held, name) }
	}
	if slices.ContainsFunc(d.job.Locks, lacks(holder.Locks)) || slices.ContainsFunc(turns, lacks(holder.NestedWorkflows)) {
		return refuse("%s has changed since workflow job %d was launched, and needs a lock or a turn that this did not take; relaunch the workflow",
			definition.Describe(ref), holder.Id)
	}
	return nil
}

// Branch is some nodes of a workflow, and what that offers them, as from prompt.Passed.
type Branch struct {
	Nodes  []*outlastv1.WorkflowTemplateNode
	Passed *storev1.Prompts
	// lostLimit says that a workflow around them did not take the limit that it was offered.
	lostLimit bool
}

// walk visits the template of each node, through nested workflows, with the prompts that it would get.
// It passes over one that is gone, and a repeat.
func (d draft) walk(ctx context.Context, branches []Branch, visit func(ref record.Ref, found *outlastv1.Definition, prompts *storev1.Prompts, lostLimit bool) error) error {
	type visited struct {
		ref       record.Ref
		prompts   string
		lostLimit bool
	}
	seen, loaded := map[visited]bool{}, map[record.Ref]*outlastv1.Definition{}
	for ; len(branches) > 0; branches = branches[1:] {
		branch := branches[0]
		// Nodes that differ in their prompts multiply with each level.
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, node := range branch.Nodes {
			ref := d.ref(node.TemplateKind, node.Template)
			if node.Template == "" || record.Definitions.Get(d.tx, ref) == nil {
				continue
			}
			var err error
			if loaded[ref] == nil {
				if loaded[ref], _, err = d.definitions.Load(ctx, d.tx, ref); err != nil {
					return err
				}
			}
			found, asked := loaded[ref], prompt.Asked(loaded[ref])
			prompts := prompt.Add(prompt.Of(node), branch.Passed, asked)
			encoded, err := proto.Marshal(prompts)
			key := visited{ref, string(encoded), branch.lostLimit || branch.Passed.GetLimit() != "" && asked&prompt.Limit == 0}
			if err == nil && !seen[key] {
				err = visit(ref, found, prompts, key.lostLimit)
				if nested := found.GetWorkflowTemplate(); nested != nil {
					branches = append(branches, Branch{nested.Nodes, prompt.Passed(nested, prompts), key.lostLimit})
				}
			}
			if seen[key] = true; err != nil {
				return err
			}
		}
	}
	return nil
}

// Approval creates the job for a workflow's approval node. Its inputs are the projects of the nodes that
// may follow, so the run is pinned to their revisions before anyone decides. It has the artifacts that it inherits only to show them.
func (l *Launcher) Approval(
	ctx context.Context, tx *journal.Tx, step *outlastv1.ApprovalStep, following []Branch, inherited []*storev1.Artifacts, origin Origin,
) (*storev1.Job, error) {
	d := l.newDraft(tx, outlastv1.JobKind_workflow_approval, origin.For.Organization, origin.For.Template, origin)
	d.job.Approval = &outlastv1.Approval{Description: step.Description}
	if step.Timeout > 0 {
		d.job.Approval.Expires = timestamppb.New(origin.Now.Add(seconds(step.Timeout)))
	}
	if err := d.freezeVariables(ctx, nil, Request{Artifacts: inherited}); err != nil {
		return nil, err
	}
	err := d.walk(ctx, following, func(ref record.Ref, found *outlastv1.Definition, prompts *storev1.Prompts, _ bool) error {
		if found.GetJobTemplate() == nil {
			return nil
		}
		trial := l.newDraft(tx, outlastv1.JobKind_job, ref.Organization, ref.Name, origin)
		trial.spec.Prompts = prompts
		err := trial.freezeJob(ctx, prompt.Apply(found.GetJobTemplate(), prompts))
		if Refused(err) {
			return nil // That node fails when it is reached.
		}
		for _, input := range trial.job.Inputs {
			key := job.KeyOf(trial.job, input)
			if key.Kind == inventory && !job.Derived(key) {
				wanted, err := trial.needOf(ctx, key)
				if err != nil && !Refused(err) {
					return err
				}
				key = wanted.from
			}
			if key.Kind == project {
				d.use(project, key.Name, key.Part)
				d.job.InstanceGroups = distinct(slices.Concat(d.job.InstanceGroups, trial.job.InstanceGroups))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return d.store(ctx)
}
