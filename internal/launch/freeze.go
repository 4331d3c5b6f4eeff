package launch

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	project   = outlastv1.DefinitionKind_project
	inventory = outlastv1.DefinitionKind_inventory
)

// freezeJob gives a job what its template, with its prompts applied, has and refers to now.
func (d draft) freezeJob(ctx context.Context, template *outlastv1.JobTemplate) error {
	j := d.job
	j.AllowSimultaneous, j.Timeout, j.Labels, j.Locks = template.AllowSimultaneous, template.Timeout, template.Labels, template.Locks
	j.Project, j.Inventory, j.Priority = template.Project, template.Inventory, cmp.Or(j.Priority, template.Priority)
	j.Impact = cmp.Or(template.Impact, 1)
	j.Require, j.PreventSharedNodeFallback, j.MaxWait = template.Require, template.PreventSharedNodeFallback, template.MaxWait
	j.ExecutionEnvironment, j.PodResources = template.ExecutionEnvironment, template.PodResources
	if usesAnsible(j, template) {
		j.Impact = cmp.Or(template.Impact, impactOf(template.Forks, unknownHosts))
	}
	if count := definition.Slices(template.JobSliceCount); count > 0 {
		j.Kind, j.SliceCount, j.Impact = outlastv1.JobKind_workflow_job, count, 0
	}

	needsHosts := template.LockHosts || j.SliceCount > 0
	if template.Inventory == "" && (needsHosts || template.UseFactCache) {
		return refuse("job template %q needs an inventory for its slices, host locks or fact cache; give it one", j.Template)
	}
	if template.Project == "" && template.ScmBranch != "" {
		return refuse("job template %q has no project, so it cannot have a branch; launch it without", j.Template)
	}
	own, given := template.Credentials, d.spec.Prompts.GetCredentials()
	if j.Kind == outlastv1.JobKind_ad_hoc_command {
		own, given = nil, own // No apply has checked them.
	}
	if err := d.freezeCredentials(ctx, own, given); err != nil {
		return err
	}
	if err := d.useProject(ctx, template.Project, template.ScmBranch); err != nil {
		return err
	}
	used, err := d.useInventory(ctx, template.Inventory, needsHosts)
	if j.Kind == outlastv1.JobKind_ad_hoc_command {
		// Having no project of its own, it runs under the ansible.cfg that its inventory was written for.
		j.Project = used.GetProject()
	}
	if err == nil {
		j.InstanceGroups, err = d.groupsOf(ctx, template, used)
	}
	return err
}

func usesAnsible(j *storev1.Job, template *outlastv1.JobTemplate) bool {
	return template.GetPlaybook() != "" || j.Kind == outlastv1.JobKind_ad_hoc_command
}

// use adds an input, unless the job has it.
func (d draft) use(kind outlastv1.DefinitionKind, name, part string) {
	if !slices.ContainsFunc(d.job.Inputs, func(input *storev1.Input) bool { return input.Kind == kind && input.Name == name && input.Part == part }) {
		d.job.Inputs = append(d.job.Inputs, &storev1.Input{Kind: kind, Name: name, Part: part})
	}
}

func (d draft) useProject(ctx context.Context, name, branch string) (err error) {
	if name == "" {
		return nil
	}
	if branch, err = d.branchOf(ctx, name, branch); err == nil {
		d.use(project, name, branch)
	}
	return err
}

// branchOf checks a branch that is given for a project. It returns "" for the project's own.
func (d draft) branchOf(ctx context.Context, name, branch string) (string, error) {
	if branch == "" {
		return "", nil
	}
	ref := d.ref(project, name)
	loaded, _, err := d.definitions.Load(ctx, d.tx, ref)
	switch {
	case err != nil || branch == loaded.GetProject().ScmBranch:
		return "", err
	case loaded.GetProject().ScmUrl == "":
		return "", refuse("%s is not in git, so it has no branch %.80q; give none", definition.Describe(ref), branch)
	case !loaded.GetProject().AllowOverride:
		return "", refuse("%s does not allow another branch, such as %.80q; give none, or set allow_override: true on it", definition.Describe(ref), branch)
	}
	return branch, nil
}

// useInventory freezes an inventory and those that it is constructed from, and adds what they need.
func (d draft) useInventory(ctx context.Context, name string, needsHosts bool) (*outlastv1.Inventory, error) {
	if name == "" {
		return nil, nil
	}
	used, err := d.freezeInventory(ctx, name)
	for _, input := range used.GetInputInventories() {
		if err == nil {
			_, err = d.freezeInventory(ctx, input)
		}
	}
	if len(used.GetInputInventories()) > 0 || needsHosts && hasOwnPart(used) {
		d.use(inventory, name, "")
	}
	return used, err
}

func (d draft) freezeInventory(ctx context.Context, name string) (*outlastv1.Inventory, error) {
	loaded, body, err := d.definitions.Load(ctx, d.tx, d.ref(inventory, name))
	if status.Code(err) == codes.NotFound {
		return nil, status.Errorf(codes.NotFound, "%s; `outlast get inventory` lists them", status.Convert(err).Message())
	} else if err != nil {
		return nil, err
	}
	d.spec.Inventories = append(d.spec.Inventories, body)
	frozen := loaded.GetInventory()
	// One that lies in the job's own project is read from the same branch.
	if frozen.Project != "" && frozen.Project != d.job.Project {
		d.use(project, frozen.Project, "")
	}
	for _, source := range frozen.Sources {
		d.use(inventory, name, source.Name)
	}
	return frozen, nil
}

// groupsOf lists where a job may run. A job that is confined never falls back to the default group.
func (d draft) groupsOf(ctx context.Context, template *outlastv1.JobTemplate, used *outlastv1.Inventory) ([]string, error) {
	groups := template.InstanceGroups
	if given := d.spec.Prompts.GetInstanceGroups(); len(given) > 0 {
		for _, name := range given {
			if ref := d.ref(outlastv1.DefinitionKind_instance_group, name); name != definition.DefaultGroup && record.Definitions.Get(d.tx, ref) == nil {
				return nil, refuse("there is no %s; `outlast get instance-group` lists them", definition.Describe(ref))
			}
		}
		return distinct(given), nil
	}
	confined := template.PreventInstanceGroupFallback
	if !confined {
		groups, confined = slices.Concat(groups, used.GetInstanceGroups()), used.GetPreventInstanceGroupFallback()
	}
	if !confined {
		return d.orOrganization(ctx, groups, definition.DefaultGroup)
	}
	if len(groups) == 0 {
		return nil, refuse("prevent_instance_group_fallback leaves %q no group to run in; give it instance_groups", d.job.Template)
	}
	return distinct(groups), nil
}

// orOrganization adds the organization's groups to some, and gives the last resort if there are none.
func (d draft) orOrganization(ctx context.Context, groups []string, lastResort ...string) ([]string, error) {
	settings, err := d.organization(ctx)
	if groups = distinct(slices.Concat(groups, settings.GetInstanceGroups())); len(groups) == 0 {
		groups = lastResort
	}
	return groups, err
}

func (d draft) organization(ctx context.Context) (*outlastv1.Organization, error) {
	defined, err := d.definitions.Get(ctx, d.tx, d.ref(outlastv1.DefinitionKind_organization, d.job.Organization))
	return defined.GetOrganizationSettings(), err
}

func distinct(names []string) (kept []string) {
	for _, name := range names {
		if !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}
