package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/history/internal/store"
)

const (
	defaultPageSize, maxPageSize = 50, 1000
	pageToken                    = "%d-%d"
	// watchPause is the least time between two of a watcher's answers, but for the last. A short job then costs two.
	watchPause = 50 * time.Millisecond
	// watchPausePerNode keeps the watcher of a large workflow from taking all of a core.
	watchPausePerNode = 200 * time.Microsecond
)

type jobServer struct {
	outlastv1.UnimplementedJobServiceServer
	journal     *journal.Journal
	projection  *projection
	blobs       *blob.Store
	definitions *definition.Store
	leader      clusterv1.LeaderServiceClient
	traced      bool
	census      census
}

func newJobServer(j *journal.Journal, p *projection, blobs *blob.Store, definitions *definition.Store, network *rpc.Network, replica service.Replica) *jobServer {
	return &jobServer{journal: j, projection: p, blobs: blobs, definitions: definitions, traced: replica.Traces != nil, leader: clusterv1.NewLeaderServiceClient(network.Conn(cluster.TaskManager))}
}

func (s *jobServer) GetJob(ctx context.Context, request *outlastv1.GetJobRequest) (*outlastv1.GetJobResponse, error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	described, err := s.get(ctx, s.journal.Begin(), request.Id)
	if err == nil {
		s.addWaits(ctx, described)
	}
	return &outlastv1.GetJobResponse{Job: described}, err
}

// get reads through tx, which is then outdated when the answer is.
func (s *jobServer) get(ctx context.Context, tx *journal.Tx, id int64) (*outlastv1.Job, error) {
	if found, live := liveRecords(tx, id); live && access.Of(ctx).SeesJob(found.job) {
		described, err := s.describe(ctx, tx, found)
		// If it has retired meanwhile, some of its steps may have been missed.
		if record.Jobs.Get(s.journal, id) != nil {
			return described, err
		}
	}
	found, err := s.stored(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.describe(ctx, tx, found)
}

func (s *jobServer) WatchJob(request *outlastv1.WatchJobRequest, stream outlastv1.JobService_WatchJobServer) error {
	ctx := stream.Context()
	if err := s.journal.Sync(ctx); err != nil {
		return err
	}
	for sent := (*outlastv1.Job)(nil); ctx.Err() == nil; {
		tx := s.journal.Begin()
		described, err := s.get(ctx, tx, request.Id)
		if err == nil && !proto.Equal(described, sent) {
			sent, err = described, stream.Send(&outlastv1.WatchJobResponse{Job: described})
		}
		if err != nil || job.Ended(described.Status) {
			return err
		}
		s.awaitEnd(ctx, request.Id, watchPause+time.Duration(len(described.Nodes))*watchPausePerNode)
		tx.AwaitChange(ctx, nil)
	}
	return ctx.Err()
}

// awaitEnd returns when a job has ended, or else after some time.
func (s *jobServer) awaitEnd(ctx context.Context, id int64, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ctx.Err() == nil {
		tx := s.journal.Begin()
		if j := record.Jobs.Get(tx, id); j == nil || job.Ended(j.Status) {
			return
		}
		tx.AwaitChange(ctx, nil)
	}
}

func (s *jobServer) ListJobs(ctx context.Context, request *outlastv1.ListJobsRequest) (*outlastv1.ListJobsResponse, error) {
	filter := store.Filter{
		Statuses: slices.Compact(slices.Sorted(slices.Values(request.Status))), Organization: request.Organization, Template: request.Template,
		Kind: request.Kind, Subject: request.TemplateKind, Label: request.Label, OldestFirst: request.OldestFirst, Skip: int(request.Skip),
	}
	if request.Skip < 0 {
		return nil, status.Error(codes.InvalidArgument, "skip is negative; give 0 or more")
	}
	if rights := access.Of(ctx); !rights.SeesAll() {
		filter.Within = &store.Scope{}
		filter.Within.Kinds, filter.Within.Named = rights.Subjects()
	}
	token := cmp.Or(request.PageToken, "0-0")
	if _, err := fmt.Sscanf(token, pageToken, &filter.Past.Created, &filter.Past.ID); err != nil || token != fmt.Sprintf(pageToken, filter.Past.Created, filter.Past.ID) {
		return nil, status.Error(codes.InvalidArgument, "page_token is not valid; give the next_page_token of the page before")
	}
	size, err := rpc.PageSize(request.PageSize, defaultPageSize, maxPageSize)
	if err != nil {
		return nil, err
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	stored, err := s.projection.current(ctx)
	if err != nil {
		return nil, err
	}
	jobs, places, err := stored.List(ctx, filter, size+1)
	if err != nil {
		return nil, err
	}
	response := &outlastv1.ListJobsResponse{}
	if request.WithTotal {
		total, err := stored.Total(ctx, filter)
		if err != nil {
			return nil, err
		}
		response.Total = &total
	}
	if len(jobs) > size {
		jobs, response.NextPageToken = jobs[:size], fmt.Sprintf(pageToken, places[size-1].Created, places[size-1].ID)
	}
	for _, j := range jobs {
		response.Jobs = append(response.Jobs, summarize(s.journal, j))
	}
	s.addWaits(ctx, response.Jobs...)
	return response, nil
}
