package launch

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Update creates a job that fetches a project, updates a source, or derives an inventory. It becomes the
// latest update of that input. As that rewrites the input's checkout, two who each see none conflict.
func (l *Launcher) Update(ctx context.Context, tx *journal.Tx, key record.InputKey, origin Origin, retry Retry) (*storev1.Job, error) {
	d := l.newDraft(tx, outlastv1.JobKind_inventory_update, key.Organization, key.Name, origin)
	d.job.Impact, d.job.Part, d.job.Retry = 1, key.Part, retry.over(nil)
	var err error
	switch {
	case key.Kind == project:
		err = d.freezeProjectUpdate(ctx, key)
	case job.Derived(key) && d.job.LaunchType == outlastv1.LaunchType_dependency:
		err = d.deriveFor(ctx, origin.For)
	default:
		err = d.freezeInventoryUpdate(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	if key.Part = d.job.Part; !job.Derived(key) {
		wanted, err := d.needOf(ctx, key)
		if err != nil {
			return nil, err
		}
		d.job.Fingerprint = wanted.fingerprint
	}
	// Where the job that needs it may run is where its source is likely to be within reach. But that job's author must
	// not choose where credentials go that are not the job's own.
	if len(d.job.InstanceGroups) == 0 && (len(d.spec.Credentials) == 0 || job.Derived(key)) {
		d.job.BorrowsGroups, d.job.InstanceGroups = true, origin.For.GetInstanceGroups()
	}
	if len(d.job.InstanceGroups) == 0 {
		if d.job.InstanceGroups, err = d.orOrganization(ctx, nil, definition.DefaultGroup); err != nil {
			return nil, err
		}
	}
	checkout := &storev1.Checkout{}
	if root := cmp.Or(d.job.RootId, origin.For.GetRootId()); root != 0 && key.Kind == inventory && !job.Derived(key) {
		if checkout.Behind, err = d.pinSource(ctx, root); err != nil {
			return nil, err
		}
	}
	record.Checkouts.Get(tx, key) // The transaction then expects it, so two replicas cannot each create an update.
	created, err := d.store(ctx)
	if err == nil {
		checkout.UpdateId = created.Id
		record.Checkouts.Put(tx, key, checkout)
	}
	return created, err
}

func (d draft) freezeProjectUpdate(ctx context.Context, key record.InputKey) error {
	loaded, body, err := d.definitions.Load(ctx, d.tx, key.Ref)
	if err != nil {
		return err
	}
	frozen := loaded.GetProject()
	if frozen.ScmUrl == "" {
		return refuse("%s is not in git, so there is nothing to fetch; `outlast apply` uploads it", definition.Describe(key.Ref))
	}
	d.job.Kind, d.job.Project, d.spec.Template = outlastv1.JobKind_project_update, key.Name, body
	d.job.Timeout, d.job.InstanceGroups = frozen.Timeout, frozen.InstanceGroups
	if err := checkValues(&storev1.Prompts{ScmBranch: &key.Part}); err != nil {
		return err
	}
	settings, err := d.organization(ctx)
	if err != nil {
		return err
	}
	if d.spec.Credentials = settings.GetGalaxyCredentials(); frozen.Credential != "" {
		d.spec.Credentials = slices.Concat([]string{frozen.Credential}, d.spec.Credentials)
	}
	d.job.Part, err = d.branchOf(ctx, key.Name, key.Part)
	return err
}

func (d draft) freezeInventoryUpdate(ctx context.Context, key record.InputKey) error {
	loaded, body, err := d.definitions.Load(ctx, d.tx, key.Ref)
	if err != nil {
		return err
	}
	d.spec.Template = body
	if err := d.placeWith(ctx, loaded.GetInventory()); err != nil {
		return err
	}
	if job.Derived(key) {
		_, err := d.useInventory(ctx, key.Name, false)
		d.job.Inputs = withoutDerived(d.job)
		return err
	}
	source, err := mustHaveSource(loaded.GetInventory(), key)
	if err != nil {
		return err
	}
	d.job.Project, d.job.Timeout, d.spec.Credentials = source.SourceProject, source.Timeout, source.Credentials
	return d.useProject(ctx, source.SourceProject, source.ScmBranch)
}

// deriveFor makes the update from just what a job has, so that its result fits that job.
func (d draft) deriveFor(ctx context.Context, j *storev1.Job) error {
	its := record.Specs.Get(d.tx, j.Id)
	d.spec.Inventories, d.job.Inputs = its.GetInventories(), withoutDerived(j)
	d.spec.Template = d.spec.Inventories[0]
	frozen, err := d.definitions.Decode(ctx, d.spec.Template)
	if err == nil {
		d.spec.Credentials, err = d.listingCredentials(ctx, its.GetCredentials())
	}
	if err != nil {
		return err
	}
	return d.placeWith(ctx, frozen.GetInventory())
}

func withoutDerived(j *storev1.Job) []*storev1.Input {
	return slices.DeleteFunc(slices.Clone(j.Inputs), func(input *storev1.Input) bool { return job.Derived(job.KeyOf(j, input)) })
}

func (d draft) placeWith(ctx context.Context, frozen *outlastv1.Inventory) (err error) {
	d.job.Inventory, d.job.InstanceGroups = d.job.Template, frozen.InstanceGroups
	if !frozen.PreventInstanceGroupFallback {
		d.job.InstanceGroups, err = d.orOrganization(ctx, frozen.InstanceGroups)
	}
	return err
}

// UpdatesOf names what an update of a whole inventory consists of: its sources, or else its derived input.
func (l *Launcher) UpdatesOf(ctx context.Context, tx *journal.Tx, ref record.Ref) (keys []record.InputKey, err error) {
	loaded, _, err := l.definitions.Load(ctx, tx, ref)
	for _, source := range loaded.GetInventory().GetSources() {
		keys = append(keys, record.InputKey{Ref: ref, Part: source.Name})
	}
	if len(keys) == 0 {
		keys = []record.InputKey{{Ref: ref}}
	}
	return keys, err
}

// QueuedUpdate returns an input's latest update if that has yet to start and is just what Update would
// create now, or else nil.
func (l *Launcher) QueuedUpdate(ctx context.Context, tx *journal.Tx, key record.InputKey) (*storev1.Job, error) {
	_, active := Latest(tx, key)
	if active.GetStatus() != job.Pending || active.LaunchType != outlastv1.LaunchType_manual {
		return nil, nil
	}
	_, body, err := l.definitions.Load(ctx, tx, key.Ref)
	if err != nil || !proto.Equal(body, record.Specs.Get(tx, active.Id).GetTemplate()) {
		return nil, err
	}
	return active, nil
}
