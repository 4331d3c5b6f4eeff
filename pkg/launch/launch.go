// Package launch creates jobs, for the three services that do.
package launch

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/pkg/blob"
	"github.com/outlast-run/outlast/pkg/definition"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/vars"
)

const maxNesting = 32

// Reads lists the tables that a service needs in order to launch, and some more.
func Reads(more ...journal.Kind) []journal.Kind {
	return append(more, record.Jobs, record.Specs, record.Counters, record.Definitions, record.Checkouts)
}

// Launcher creates jobs within its caller's transaction.
type Launcher struct {
	blobs       *blob.Store
	definitions *definition.Store
	ids         ids
}

// NewLauncher needs a process that keeps the tables in Reads.
func NewLauncher(j *journal.Journal, blobs *blob.Store, definitions *definition.Store) *Launcher {
	return &Launcher{blobs: blobs, definitions: definitions, ids: ids{journal: j.As("job-ids")}}
}

// Request says what to launch, and for whom.
type Request struct {
	// Of is a job template, a workflow template, or a project to update.
	Of record.Ref
	// Prompts must be ones that the template asks for.
	Prompts Prompts
	// Inherited are a workflow's variables, which its nodes get without asking.
	Inherited vars.Set

	// By is the caller of a manual launch, and RequestName the name of its request record, if any.
	By, RequestName string
	// For is the job that needs this one: a workflow, with its Node, or a job that awaits an update.
	For  *storev1.Job
	Node string
}

// Create freezes a definition into a pending job, and writes it in tx. If it fails, it has written
// no job.
func (l *Launcher) Create(ctx context.Context, tx *journal.Tx, request Request, now time.Time) (*storev1.Job, error) {
	template, body, err := l.definitions.Load(ctx, tx, request.Of)
	if err != nil {
		return nil, err
	}
	if err := request.Prompts.check(request.Of, template); err != nil {
		return nil, err
	}
	created := &storev1.Job{
		Status:       job.Pending,
		Organization: request.Of.Organization,
		Template:     request.Of.Name,
		Created:      timestamppb.New(now),
		Request:      request.RequestName,
	}
	spec := &storev1.JobSpec{Template: body, Limit: request.Prompts.Limit, JobTags: request.Prompts.JobTags, JobType: request.Prompts.JobType}
	if err := noteOrigin(created, request, now); err != nil {
		return nil, err
	}

	switch {
	case template.GetJobTemplate() != nil:
		err = l.freezeJob(ctx, tx, template.GetJobTemplate(), created, spec)
	case template.GetWorkflowTemplate() != nil:
		created.Kind = outlastv1.JobKind_workflow_job
		created.AllowSimultaneous = template.GetWorkflowTemplate().AllowSimultaneous
	default:
		// An update runs where the job that needs it may, as that is where the repository can be reached.
		created.Kind, created.Impact, created.InstanceGroups = outlastv1.JobKind_project_update, 1, request.For.InstanceGroups
		created.Timeout = template.GetProject().GetTimeout()
	}
	if err != nil {
		return nil, err
	}
	variables := request.Inherited.Merge(request.Prompts.ExtraVars.Literal())
	if variables.Len() > 0 {
		if all, err := overOwn(template, variables); err != nil || all.CheckSize() != nil {
			return nil, refuse("with those of %s, the variables exceed 4 MiB; keep large data in the project", definition.Describe(request.Of))
		}
	}
	if spec.ExtraVars, err = l.blobs.Put(ctx, tx, []byte(variables.Text())); err != nil {
		return nil, err
	}
	if created.Id, err = l.ids.next(ctx); err != nil {
		return nil, err
	}
	record.Jobs.Put(tx, created.Id, created)
	record.Specs.Put(tx, created.Id, spec)
	return created, nil
}

// Refused tells an error of Create that another try would meet again from one that may pass.
func Refused(err error) bool {
	code := status.Code(err)
	return code == codes.NotFound || code == codes.InvalidArgument
}

func noteOrigin(created *storev1.Job, request Request, now time.Time) error {
	origin := "by " + request.By
	created.LaunchType, created.LaunchedBy = outlastv1.LaunchType_manual, request.By
	if parent := request.For; parent != nil {
		origin = fmt.Sprintf("for job %d", parent.Id)
		created.LaunchType, created.LaunchedBy = outlastv1.LaunchType_dependency, parent.LaunchedBy
		if parent.Kind == outlastv1.JobKind_workflow_job {
			origin = fmt.Sprintf("by workflow job %d, for its node %s", parent.Id, request.Node)
			created.LaunchType = outlastv1.LaunchType_workflow
			created.WorkflowId, created.WorkflowNode, created.Depth = parent.Id, request.Node, parent.Depth+1
		}
	}
	if created.Depth > maxNesting {
		return status.Errorf(codes.InvalidArgument, "workflows nest at most %d deep; flatten one of those around %s", maxNesting, definition.Describe(request.Of))
	}
	job.Note(created, job.EventLaunched, "launched "+origin, now)
	return nil
}
