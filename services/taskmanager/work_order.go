package taskmanager

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// workOrder depends only on what was frozen into the job, and on its fact cache, so a repeated claim
// gets the same work.
func (s *claimServer) workOrder(ctx context.Context, j *storev1.Job, spec *storev1.JobSpec) (*clusterv1.WorkOrder, error) {
	frozen, err := s.definitions.Decode(ctx, spec.GetTemplate())
	if err != nil {
		return nil, err
	}
	order := &clusterv1.WorkOrder{JobId: j.Id, ProjectArchive: launch.ProjectArchive(j, j.Project), Image: j.Attempt.GetImage()}
	if j.Timeout > 0 {
		order.Timeout = durationpb.New(time.Duration(j.Timeout) * time.Second)
	}
	switch project := frozen.GetProject(); {
	case project != nil:
		order.Work = &clusterv1.WorkOrder_ProjectUpdate{ProjectUpdate: &clusterv1.ProjectUpdate{
			ScmUrl: project.ScmUrl, ScmBranch: cmp.Or(j.Part, project.ScmBranch), ScmRefspec: project.ScmRefspec, ScmTrackSubmodules: project.ScmTrackSubmodules,
		}}
	case frozen.GetInventory() != nil:
		err = s.orderInventoryUpdate(ctx, order, j, spec, frozen.GetInventory())
	default:
		err = s.orderRun(ctx, order, j, spec, frozen)
	}
	return order, err
}

func (s *claimServer) orderInventoryUpdate(ctx context.Context, order *clusterv1.WorkOrder, j *storev1.Job, spec *storev1.JobSpec, frozen *outlastv1.Inventory) error {
	if source := launch.SourceOf(frozen, j.Part); source != nil {
		order.Env = source.Env
		order.Work = &clusterv1.WorkOrder_InventoryUpdate{InventoryUpdate: &clusterv1.InventoryUpdate{
			Inventory: []*clusterv1.InventoryPart{{Archive: order.ProjectArchive, Path: source.SourcePath}}, Export: true,
		}}
		return nil
	}
	inventory, err := launch.InventoryOf(ctx, s.definitions, j, spec)
	if err == nil {
		order.ProjectArchive = launch.ProjectArchive(j, frozen.Project)
		order.Work = &clusterv1.WorkOrder_InventoryUpdate{InventoryUpdate: inventory.Derivation()}
	}
	return err
}

func (s *claimServer) orderRun(ctx context.Context, order *clusterv1.WorkOrder, j *storev1.Job, spec *storev1.JobSpec, frozen *outlastv1.Definition) error {
	template := prompt.Apply(frozen.GetJobTemplate(), spec.Prompts)
	variables, err := launch.Variables(ctx, s.blobs, frozen, spec)
	if err != nil {
		return err
	}
	order.Env = template.GetEnv()
	if len(template.GetCommand()) > 0 {
		order.ExtraVars, order.Work = variables.Text(), &clusterv1.WorkOrder_Command{Command: &clusterv1.Command{Argv: template.Command}}
		return nil
	}
	playbook, err := s.playbookOrder(ctx, j, spec, template)
	if err != nil {
		return err
	}
	about, err := awxVariables(j, record.Jobs.Get(s.journal, j.WorkflowId))
	order.ExtraVars, order.Work = about.Merge(variables).Text(), &clusterv1.WorkOrder_Playbook{Playbook: playbook}
	return err
}

func (s *claimServer) playbookOrder(ctx context.Context, j *storev1.Job, spec *storev1.JobSpec, template *outlastv1.JobTemplate) (*clusterv1.Playbook, error) {
	inventory, err := launch.InventoryOf(ctx, s.definitions, j, spec)
	if err != nil {
		return nil, err
	}
	only, sliced := &storev1.HostList{}, &storev1.HostList{}
	if err := cmp.Or(s.blobs.Read(ctx, spec.OnlyHosts, only), s.blobs.Read(ctx, spec.SlicedHosts, sliced)); err != nil {
		return nil, err
	}
	playbook := &clusterv1.Playbook{
		Path:         template.GetPlaybook(),
		Inventory:    inventory.Parts(),
		Limit:        template.GetLimit(),
		JobTags:      template.GetJobTags(),
		SkipTags:     template.GetSkipTags(),
		Forks:        template.GetForks(),
		Verbosity:    template.GetVerbosity(),
		Check:        template.GetJobType() == outlastv1.JobType_check,
		Diff:         template.GetDiffMode(),
		Become:       template.GetBecomeEnabled(),
		UseFactCache: template.GetUseFactCache(),
		OnlyHosts:    only.Names,
		SliceNumber:  j.SliceNumber,
		SliceCount:   j.SliceCount,
		SlicedHosts:  sliced.Names,
		ListHosts:    j.Fingerprint != nil,
	}
	if playbook.UseFactCache {
		playbook.Facts = record.Facts.Get(s.journal, definition.RefTo(outlastv1.DefinitionKind_inventory, j.Organization, j.Inventory)).GetDigest()
	}
	if j.Kind == outlastv1.JobKind_ad_hoc_command {
		args, err := s.blobs.Get(ctx, spec.ModuleArgs)
		playbook.ModuleName, playbook.ModuleArgs = j.Template, string(args)
		return playbook, err
	}
	return playbook, nil
}

// awxVariables tells a playbook about its job, under the names that AWX uses.
func awxVariables(j, workflow *storev1.Job) (vars.Set, error) {
	facts := map[string]any{
		"job_id":            j.Id,
		"job_launch_type":   j.LaunchType.String(),
		"job_template_name": j.Template,
		"user_name":         j.LaunchedBy,
		"execution_node":    j.Attempt.Node,
		"project_revision":  job.Summary(j).ScmRevision,
	}
	if j.Inventory != "" {
		facts["inventory_name"] = j.Inventory
	}
	if j.Schedule != "" {
		facts["schedule_name"] = j.Schedule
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
