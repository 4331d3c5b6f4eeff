// Package launch creates jobs, for the four services that do, and pins them to their inputs.
package launch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Reads lists the tables that a service needs in order to launch, and some more.
func Reads(more ...journal.Kind) []journal.Kind {
	return append(more, record.Jobs, record.Specs, record.Counters, record.Definitions, record.Checkouts, record.Pins)
}

// Launcher creates pending jobs within its caller's transaction. A method that fails has written no job.
type Launcher struct {
	bus         *bus.Bus
	journal     *journal.Journal
	blobs       *blob.Store
	definitions *definition.Store
	keeper      *secret.Keeper
	jobLimit    JobLimit
	ids         ids
}

// NewLauncher needs a process that keeps the tables in Reads.
func NewLauncher(b *bus.Bus, j *journal.Journal, blobs *blob.Store, definitions *definition.Store, keeper *secret.Keeper, limit JobLimit) *Launcher {
	return &Launcher{bus: b, journal: j, blobs: blobs, definitions: definitions, keeper: keeper, jobLimit: limit, ids: ids{journal: j.As("job-ids")}}
}

// Origin says who launches a job, and when.
type Origin struct {
	Now time.Time
	// By is the caller, and RequestName the name of its request record, if any. Relaunches is the id of
	// the job that it asked for again.
	By, RequestName string
	Relaunches      int64
	// For is the job that needs this one: a workflow, with its Node, or a job that awaits an update.
	For  *storev1.Job
	Node string
	// Trigger is set if a schedule or a webhook launches it. Schedule and StartBy are as in the job.
	Trigger  outlastv1.LaunchType
	Schedule string
	StartBy  *timestamppb.Timestamp
}

// Refused tells an error that another try would meet again from one that may pass.
func Refused(err error) bool {
	code := status.Code(err)
	return code == codes.NotFound || code == codes.InvalidArgument
}

func refuse(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// draft is a job and its spec, in a transaction.
type draft struct {
	*Launcher
	tx   *journal.Tx
	job  *storev1.Job
	spec *storev1.JobSpec
}

func (l *Launcher) newDraft(tx *journal.Tx, kind outlastv1.JobKind, organization, template string, origin Origin) draft {
	j := &storev1.Job{
		Kind: kind, Status: job.Pending, Organization: organization, Template: template, Created: timestamppb.New(origin.Now),
		LaunchType: cmp.Or(origin.Trigger, outlastv1.LaunchType_manual), LaunchedBy: origin.By, Request: origin.RequestName, RelaunchOf: origin.Relaunches,
		Schedule: origin.Schedule, StartBy: origin.StartBy,
	}
	how := "by " + origin.By
	switch parent := origin.For; {
	case origin.Node != "":
		how = fmt.Sprintf("by workflow job %d, for its node %s", parent.Id, origin.Node)
		j.LaunchType, j.LaunchedBy, j.Priority = outlastv1.LaunchType_workflow, parent.LaunchedBy, parent.Priority
		j.WorkflowId, j.WorkflowNode, j.Depth = parent.Id, origin.Node, parent.Depth+1
		j.RootId, j.LockHolder = Root(parent), parent.LockHolder
		if len(parent.Locks) > 0 {
			j.LockHolder = parent.Id
		}
	case parent != nil:
		how = fmt.Sprintf("for job %d", parent.Id)
		j.LaunchType, j.LaunchedBy, j.Priority = outlastv1.LaunchType_dependency, parent.LaunchedBy, parent.Priority
	case origin.Relaunches != 0:
		how += fmt.Sprintf(", again after job %d", origin.Relaunches)
		j.LaunchType = outlastv1.LaunchType_relaunch
	}
	job.Note(j, job.EventLaunched, "launched "+how, origin.Now)
	return draft{l, tx, j, &storev1.JobSpec{}}
}

func (d draft) ref(kind outlastv1.DefinitionKind, name string) record.Ref {
	return definition.RefTo(kind, d.job.Organization, name)
}

// store gives the job its audience and the inputs that are at hand, and writes it.
func (d draft) store(ctx context.Context) (*storev1.Job, error) {
	organization, err := d.organization(ctx)
	if err == nil {
		d.job.PreventSharedNodeFallback = d.job.PreventSharedNodeFallback || organization.GetPreventSharedNodeFallback()
		d.job.Audience, err = d.audience(ctx, organization)
	}
	if err == nil {
		err = d.supply(ctx)
	}
	if err == nil {
		d.job.Id, err = d.ids.next(ctx)
	}
	if err != nil {
		return nil, err
	}
	record.Jobs.Put(d.tx, d.job.Id, d.job)
	record.Specs.Put(d.tx, d.job.Id, d.spec)
	return d.job, nil
}
