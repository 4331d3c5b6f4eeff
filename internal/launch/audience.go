package launch

import (
	"context"
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A notifying definition names notification templates.
type notifying interface {
	GetNotificationTemplatesStarted() []string
	GetNotificationTemplatesSuccess() []string
	GetNotificationTemplatesError() []string
}

// audience returns whom the job is to be told to, or nil if that is nobody.
func (d draft) audience(ctx context.Context, organization *outlastv1.Organization) (*storev1.Audience, error) {
	j := d.job
	if j.SliceNumber > 0 && j.WorkflowId != 0 {
		return nil, nil // The sliced job speaks for its slices.
	}
	audience := &storev1.Audience{}
	own, err := d.definitions.Decode(ctx, d.spec.Template)
	if err != nil {
		return nil, err
	}
	if j.Approval != nil || own.GetWorkflowTemplate() != nil {
		audience.Approvals = slices.Concat(own.GetWorkflowTemplate().GetNotificationTemplatesApprovals(),
			record.Jobs.Get(d.journal, j.WorkflowId).GetAudience().GetApprovals(), organization.GetNotificationTemplatesApprovals())
	}
	sources := []notifying{organization, own.GetJobTemplate(), own.GetWorkflowTemplate(), own.GetProject(), own.GetInventory()}
	if j.Approval != nil || onlyListsHosts(j, own.GetInventory()) {
		sources = nil
	} else if name := own.GetJobTemplate().GetProject(); name != "" {
		used, err := d.definitions.Get(ctx, d.journal, d.ref(project, name))
		if err != nil {
			return nil, err
		}
		sources = append(sources, used.GetProject())
	}
	for _, source := range sources {
		audience.Started = append(audience.Started, source.GetNotificationTemplatesStarted()...)
		audience.Success = append(audience.Success, source.GetNotificationTemplatesSuccess()...)
		audience.Error = append(audience.Error, source.GetNotificationTemplatesError()...)
	}

	listeners := 0
	for _, names := range []*[]string{&audience.Started, &audience.Success, &audience.Error, &audience.Approvals} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
		listeners += len(*names)
	}
	if listeners == 0 {
		return nil, nil
	}
	return audience, nil
}

// onlyListsHosts reports whether a job is an update that another needs for its slices or host locks, and that changes no inventory.
func onlyListsHosts(j *storev1.Job, updated *outlastv1.Inventory) bool {
	key, isUpdate := job.Updates(j)
	return isUpdate && job.Derived(key) && j.LaunchType == outlastv1.LaunchType_dependency && len(updated.GetInputInventories()) == 0
}
