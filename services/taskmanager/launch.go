package taskmanager

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/bus"
	"github.com/outlast-run/outlast/pkg/cluster"
	"github.com/outlast-run/outlast/pkg/definition"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/launch"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/rpc"
	"github.com/outlast-run/outlast/pkg/vars"
)

const maxRequestID = 200

type jobServer struct {
	outlastv1.UnimplementedJobServiceServer
	bus      *bus.Bus
	journal  *journal.Journal
	launcher *launch.Launcher
	backlog  *backlog
	history  clusterv1.HistoryServiceClient
}

func newJobServer(b *bus.Bus, j *journal.Journal, launcher *launch.Launcher, backlog *backlog, network *rpc.Network) *jobServer {
	return &jobServer{bus: b, journal: j, launcher: launcher, backlog: backlog, history: clusterv1.NewHistoryServiceClient(network.Conn(cluster.History))}
}

func (s *jobServer) LaunchJob(ctx context.Context, request *outlastv1.LaunchJobRequest) (*outlastv1.LaunchJobResponse, error) {
	wanted, kinds, err := readLaunch(request, rpc.Caller(ctx))
	if err != nil {
		return nil, err
	}
	fingerprint := fingerprintOf(request, wanted.Prompts.ExtraVars)

	var id int64
	var launched *storev1.Job
	err = s.journal.Update(ctx, func(tx *journal.Tx) (err error) {
		if earlier := earlierRequest(tx, wanted.RequestName); earlier != nil {
			if !bytes.Equal(earlier.Fingerprint, fingerprint) {
				return status.Errorf(codes.AlreadyExists,
					"request id %q already launched job %d, with another request; use a new id for a new launch", request.RequestId, earlier.JobId)
			}
			id, launched = earlier.JobId, record.Jobs.Get(s.journal, earlier.JobId)
			return nil
		}
		if err := s.backlog.checkRoom(); err != nil {
			return err
		}
		if err := s.bus.CheckRoom(ctx); err != nil {
			return err
		}
		if wanted.Of, err = definition.Find(tx, request.Template, request.Organization, kinds...); err != nil {
			return definition.Suggest(err, s.journal, request.Template, kinds...)
		}
		if launched, err = s.launcher.Create(ctx, tx, wanted, time.Now()); err != nil {
			return err
		}
		if wanted.RequestName != "" {
			record.Requests.Put(tx, wanted.RequestName, &storev1.Request{JobId: launched.Id, Fingerprint: fingerprint})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	summary, err := s.summarize(ctx, id, launched)
	return &outlastv1.LaunchJobResponse{Job: summary}, err
}

func readLaunch(request *outlastv1.LaunchJobRequest, caller string) (wanted launch.Request, kinds []outlastv1.DefinitionKind, err error) {
	switch request.Kind {
	case outlastv1.DefinitionKind_definition_kind_unspecified:
		kinds = []outlastv1.DefinitionKind{outlastv1.DefinitionKind_job_template, outlastv1.DefinitionKind_workflow_template}
	case outlastv1.DefinitionKind_job_template, outlastv1.DefinitionKind_workflow_template:
		kinds = []outlastv1.DefinitionKind{request.Kind}
	default:
		return wanted, nil, status.Errorf(codes.InvalidArgument, "the kind %s cannot be launched; give job_template or workflow_template", request.Kind)
	}
	if request.Template == "" {
		return wanted, nil, status.Error(codes.InvalidArgument, "template is missing; give the name of a job template or workflow template")
	}
	if len(request.RequestId) > maxRequestID {
		return wanted, nil, status.Errorf(codes.InvalidArgument, "request_id has %d bytes; give at most %d", len(request.RequestId), maxRequestID)
	}
	variables, err := vars.Parse(request.ExtraVars)
	if err != nil {
		return wanted, nil, status.Errorf(codes.InvalidArgument, "extra_vars: %v", err)
	}
	wanted = launch.Request{
		By:      caller,
		Prompts: launch.Prompts{ExtraVars: variables, Limit: request.Limit, JobTags: request.JobTags, JobType: request.JobType},
	}
	if request.RequestId != "" {
		wanted.RequestName = url.PathEscape(caller) + "/" + request.RequestId
	}
	return wanted, kinds, nil
}

func earlierRequest(tx *journal.Tx, name string) *storev1.Request {
	if name == "" {
		return nil
	}
	return record.Requests.Get(tx, name)
}

// fingerprintOf is stored, so it must not change between releases: a field that is added later is
// written only when it is given. Variables count by their meaning, not their spelling.
func fingerprintOf(request *outlastv1.LaunchJobRequest, variables vars.Set) []byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%d:%s %d:%s %d %d", len(request.Template), request.Template, len(request.Organization), request.Organization, request.Kind, request.JobType)
	for i, given := range []*string{new(variables.Text()), request.Limit, request.JobTags} {
		if given != nil {
			fmt.Fprintf(hash, " %d=%d:%s", i, len(*given), *given)
		}
	}
	return hash.Sum(nil)
}

func (s *jobServer) CancelJob(ctx context.Context, request *outlastv1.CancelJobRequest) (*outlastv1.CancelJobResponse, error) {
	cancel := job.Cancel
	if request.Force {
		cancel = job.ForceCancel
	}
	var canceled *storev1.Job
	err := s.journal.Update(ctx, func(tx *journal.Tx) error {
		if canceled = record.Jobs.Edit(tx, request.Id); canceled != nil && cancel(canceled, rpc.Caller(ctx), time.Now()) {
			record.Jobs.Put(tx, canceled.Id, canceled)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	summary, err := s.summarize(ctx, request.Id, canceled)
	return &outlastv1.CancelJobResponse{Job: summary}, err
}

// summarize asks history for a job that has no live record.
func (s *jobServer) summarize(ctx context.Context, id int64, live *storev1.Job) (*outlastv1.Job, error) {
	if live != nil {
		return job.Summary(live), nil
	}
	recalled, err := s.history.Recall(ctx, &clusterv1.RecallRequest{JobId: id})
	if err != nil {
		return nil, err
	}
	return job.Summary(recalled.Job), nil
}
