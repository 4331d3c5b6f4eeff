package taskmanager

import (
	"context"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/launch"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/vars"
)

// workOrder depends only on what was frozen into the job, so a repeated claim gets the same one.
func (s *claimServer) workOrder(ctx context.Context, j *storev1.Job, spec *storev1.JobSpec) (*clusterv1.WorkOrder, error) {
	frozen, err := s.definitions.Decode(ctx, spec.GetTemplate())
	if err != nil {
		return nil, err
	}
	if project := frozen.GetProject(); project != nil {
		update := &clusterv1.ProjectUpdate{ScmUrl: project.ScmUrl, ScmBranch: project.ScmBranch}
		return &clusterv1.WorkOrder{JobId: j.Id, Timeout: timeout(j.Timeout), Work: &clusterv1.WorkOrder_ProjectUpdate{ProjectUpdate: update}}, nil
	}

	template := frozen.GetJobTemplate()
	variables, err := launch.Variables(ctx, s.blobs, frozen, spec)
	if err != nil {
		return nil, err
	}
	order := &clusterv1.WorkOrder{
		JobId: j.Id, Env: template.GetEnv(), Timeout: timeout(j.Timeout), ProjectArchive: archiveOf(j, template.GetProject()),
	}
	if template.GetPlaybook() == "" {
		order.ExtraVars = variables.Text()
		order.Work = &clusterv1.WorkOrder_Command{Command: &clusterv1.Command{Argv: template.GetCommand()}}
		return order, nil
	}

	inventory, err := s.definitions.Decode(ctx, spec.Inventory)
	if err != nil {
		return nil, err
	}
	about, err := awxVariables(j, template, record.Jobs.Get(s.journal, j.WorkflowId))
	order.ExtraVars = about.Merge(variables).Text()
	order.Work = &clusterv1.WorkOrder_Playbook{Playbook: playbookOrder(template, spec, inventorySource(j, inventory.GetInventory()))}
	return order, err
}

func timeout(seconds int32) *durationpb.Duration {
	if seconds == 0 {
		return nil
	}
	return durationpb.New(time.Duration(seconds) * time.Second)
}

func archiveOf(j *storev1.Job, project string) string {
	for _, use := range j.Projects {
		if use.Name == project {
			return use.Archive
		}
	}
	return ""
}

func inventorySource(j *storev1.Job, inventory *outlastv1.Inventory) *clusterv1.InventorySource {
	switch {
	case inventory == nil:
		return nil
	case inventory.Project != "":
		return &clusterv1.InventorySource{Archive: archiveOf(j, inventory.Project), Path: inventory.Path}
	default:
		return &clusterv1.InventorySource{Content: inventory.Content, Archive: inventory.Archive, Path: inventory.ArchiveEntry}
	}
}

func playbookOrder(template *outlastv1.JobTemplate, spec *storev1.JobSpec, inventory *clusterv1.InventorySource) *clusterv1.Playbook {
	limit, tags, jobType := launch.Prompted(template, spec)
	return &clusterv1.Playbook{
		Path:      template.Playbook,
		Inventory: inventory,
		Limit:     limit,
		JobTags:   tags,
		SkipTags:  template.SkipTags,
		Forks:     template.Forks,
		Verbosity: template.Verbosity,
		Check:     jobType == outlastv1.JobType_check,
		Diff:      template.DiffMode,
		Become:    template.BecomeEnabled,
	}
}

// awxVariables tells a playbook about its job, under the names that AWX uses.
func awxVariables(j *storev1.Job, template *outlastv1.JobTemplate, workflow *storev1.Job) (vars.Set, error) {
	facts := map[string]any{
		"job_id":            j.Id,
		"job_launch_type":   j.LaunchType.String(),
		"job_template_name": j.Template,
		"user_name":         j.LaunchedBy,
		"execution_node":    j.Attempt.Node,
		"project_revision":  job.Summary(j).ScmRevision,
	}
	if template.Inventory != "" {
		facts["inventory_name"] = template.Inventory
	}
	if workflow != nil {
		facts["workflow_job_id"], facts["workflow_job_name"] = workflow.Id, workflow.Template
		facts["workflow_job_launch_type"] = workflow.LaunchType.String()
	}
	prefixed := map[string]any{}
	for name, value := range facts {
		prefixed["awx_"+name], prefixed["tower_"+name] = value, value
	}
	text, err := json.Marshal(prefixed)
	if err != nil {
		return vars.Set{}, err
	}
	set, err := vars.Parse(string(text))
	return set.Literal(), err
}
