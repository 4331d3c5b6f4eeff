package launch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/outlast-run/outlast/pkg/definition"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
)

// defaultForks is Ansible's.
const defaultForks = 5

// freezeJob gives a job the inventory, groups and projects that its template has now.
func (l *Launcher) freezeJob(ctx context.Context, tx *journal.Tx, template *outlastv1.JobTemplate, created *storev1.Job, spec *storev1.JobSpec) error {
	created.Kind = outlastv1.JobKind_job
	created.AllowSimultaneous = template.AllowSimultaneous
	created.Timeout = template.Timeout
	created.Impact = cmp.Or(template.Impact, 1)
	if template.Playbook != "" {
		created.Impact = cmp.Or(template.Impact, cmp.Or(template.Forks, defaultForks)+1)
	}

	var inventory *outlastv1.Inventory
	if template.Inventory != "" {
		loaded, body, err := l.definitions.Load(ctx, tx, definition.RefTo(outlastv1.DefinitionKind_inventory, created.Organization, template.Inventory))
		if err != nil {
			return err
		}
		inventory, spec.Inventory = loaded.GetInventory(), body
	}

	created.InstanceGroups = distinct(slices.Concat(template.InstanceGroups, inventory.GetInstanceGroups()))
	if len(created.InstanceGroups) == 0 {
		created.InstanceGroups = []string{definition.DefaultGroup}
	}

	for _, name := range distinct([]string{template.Project, inventory.GetProject()}) {
		use := &storev1.ProjectUse{Name: name}
		if err := l.Pin(ctx, tx, created, use); err != nil {
			return err
		}
		created.Projects = append(created.Projects, use)
	}
	return nil
}

func distinct(names []string) (kept []string) {
	for _, name := range names {
		if name != "" && !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// Pin gives a job's use of a project its content, unless the job must wait for an update.
func (l *Launcher) Pin(ctx context.Context, tx *journal.Tx, j *storev1.Job, use *storev1.ProjectUse) error {
	ref := definition.RefTo(outlastv1.DefinitionKind_project, j.Organization, use.Name)
	loaded, _, err := l.definitions.Load(ctx, tx, ref)
	if err != nil {
		return err
	}
	project := loaded.GetProject()
	if project.GetScmUrl() == "" {
		use.Archive = project.GetArchive()
	} else if checkout := record.Checkouts.Get(tx, ref); serves(checkout, project, j.Created.AsTime()) {
		use.Archive, use.Revision, use.UpdateId = checkout.Archive, checkout.Revision, checkout.LastUpdate
	}
	return nil
}

// serves reports whether what was last fetched will do for a job launched at some time.
func serves(checkout *storev1.Checkout, project *outlastv1.Project, launched time.Time) bool {
	if checkout.GetArchive() == "" || !Matches(checkout, project) {
		return false
	}
	if !project.ScmUpdateOnLaunch {
		return true
	}
	expires := checkout.Updated.AsTime().Add(time.Duration(project.ScmUpdateCacheTimeout) * time.Second)
	return checkout.ActiveUpdate == 0 && !expires.Before(launched)
}

// Matches reports whether a checkout is of the repository and branch that a project names now.
func Matches(checkout *storev1.Checkout, project *outlastv1.Project) bool {
	return checkout.GetScmUrl() == project.GetScmUrl() && checkout.GetScmBranch() == project.GetScmBranch()
}
