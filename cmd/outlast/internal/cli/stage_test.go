package cli

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	patience = 2 * time.Minute
	glance   = 2 * time.Millisecond
)

func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OUTLAST_") {
			os.Unsetenv(name)
		}
	}
	time.Local = time.UTC
	os.Exit(m.Run())
}

// stage is a server whose jobs move only when the test moves them, which a real one cannot offer.
type stage struct {
	outlastv1.UnimplementedJobServiceServer
	outlastv1.UnimplementedQueueServiceServer
	outlastv1.UnimplementedJournalServiceServer
	t       *testing.T
	address string
	server  *grpc.Server

	mu           sync.Mutex
	jobs         map[int64]*outlastv1.Job
	output       map[int64]string
	transactions []*outlastv1.DumpJournalResponse
	hosts        []*outlastv1.HostResult
	launches     []proto.Message
	// explained counts the calls to ExplainJob.
	explained int
	// lostAnswers is how many launches are still to be taken and not answered.
	lostAnswers int
	// brittle ends each stream of output after one message.
	brittle bool
}

func newStage(t *testing.T, jobs ...*outlastv1.Job) *stage {
	s := &stage{t: t, address: "127.0.0.1:0", jobs: map[int64]*outlastv1.Job{}, output: map[int64]string{}}
	for _, job := range jobs {
		s.jobs[job.Id] = job
	}
	s.start()
	t.Setenv("OUTLAST_SERVER", "http://"+s.address)
	t.Setenv("OUTLAST_TOKEN", "token")
	return s
}

func (s *stage) start() {
	listener, err := net.Listen("tcp", s.address)
	require.NoError(s.t, err)
	server := grpc.NewServer()
	s.address, s.server = listener.Addr().String(), server
	outlastv1.RegisterJobServiceServer(server, s)
	outlastv1.RegisterQueueServiceServer(server, s)
	outlastv1.RegisterJournalServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(server.Stop)
}

func (s *stage) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *stage) look(id int64) (*outlastv1.Job, string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs[id] == nil {
		return nil, "", status.Errorf(codes.NotFound, "there is no job %d", id)
	}
	return proto.CloneOf(s.jobs[id]), s.output[id], nil
}

// launch answers with job 1.
func (s *stage) launch(request proto.Message) (*outlastv1.Job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.launches = append(s.launches, request); len(s.launches) <= s.lostAnswers {
		return nil, status.Error(codes.Unavailable, "the task-manager is away")
	}
	return proto.CloneOf(s.jobs[1]), nil
}

func (s *stage) LaunchJob(_ context.Context, request *outlastv1.LaunchJobRequest) (*outlastv1.LaunchJobResponse, error) {
	job, err := s.launch(request)
	return &outlastv1.LaunchJobResponse{Job: job}, err
}

func (s *stage) LaunchAdHocCommand(_ context.Context, request *outlastv1.LaunchAdHocCommandRequest) (*outlastv1.LaunchAdHocCommandResponse, error) {
	job, err := s.launch(request)
	return &outlastv1.LaunchAdHocCommandResponse{Job: job}, err
}

func (s *stage) RelaunchJob(_ context.Context, request *outlastv1.RelaunchJobRequest) (*outlastv1.RelaunchJobResponse, error) {
	job, err := s.launch(request)
	return &outlastv1.RelaunchJobResponse{Job: job}, err
}

func (s *stage) UpdateProject(_ context.Context, request *outlastv1.UpdateProjectRequest) (*outlastv1.UpdateProjectResponse, error) {
	job, err := s.launch(request)
	return &outlastv1.UpdateProjectResponse{Job: job}, err
}

// UpdateInventory answers with job 2 as well, if there is one.
func (s *stage) UpdateInventory(_ context.Context, request *outlastv1.UpdateInventoryRequest) (*outlastv1.UpdateInventoryResponse, error) {
	job, err := s.launch(request)
	response := &outlastv1.UpdateInventoryResponse{Jobs: []*outlastv1.Job{job}}
	if second, _, _ := s.look(2); second != nil {
		response.Jobs = append(response.Jobs, second)
	}
	return response, err
}

func (s *stage) launched() []proto.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.launches)
}

func (s *stage) ExplainJob(_ context.Context, request *outlastv1.ExplainJobRequest) (*outlastv1.ExplainJobResponse, error) {
	job, _, err := s.look(request.Id)
	s.change(func() { s.explained++ })
	return &outlastv1.ExplainJobResponse{Wait: job.GetWait()}, err
}

// awaitQuestions returns once ExplainJob has been called so many more times.
func (s *stage) awaitQuestions(more int) {
	s.change(func() { s.explained = 0 })
	require.Eventually(s.t, func() (enough bool) {
		s.change(func() { enough = s.explained >= more })
		return enough
	}, patience, glance)
}

// ListHostResults has two hosts to a page.
func (s *stage) ListHostResults(_ context.Context, request *outlastv1.ListHostResultsRequest) (*outlastv1.ListHostResultsResponse, error) {
	page := &outlastv1.ListHostResultsResponse{}
	for _, host := range s.hosts {
		switch {
		case host.HostName <= request.PageToken || request.Unfinished && !host.Unfinished:
		case len(page.Hosts) < 2:
			page.Hosts = append(page.Hosts, host)
		default:
			page.NextPageToken = page.Hosts[1].HostName
		}
	}
	return page, nil
}

func (s *stage) GetJob(_ context.Context, request *outlastv1.GetJobRequest) (*outlastv1.GetJobResponse, error) {
	job, _, err := s.look(request.Id)
	return &outlastv1.GetJobResponse{Job: job}, err
}

func (s *stage) WatchJob(request *outlastv1.WatchJobRequest, stream outlastv1.JobService_WatchJobServer) error {
	for sent := (*outlastv1.Job)(nil); stream.Context().Err() == nil; time.Sleep(glance) {
		job, _, err := s.look(request.Id)
		if err == nil {
			job.Wait = nil
		}
		if err == nil && !proto.Equal(job, sent) {
			sent, err = job, stream.Send(&outlastv1.WatchJobResponse{Job: job})
		}
		if err != nil || lifecycle.Ended(job.Status) {
			return err
		}
	}
	return stream.Context().Err()
}

// ReadOutput sends three bytes to a message, to cut lines and colour sequences apart.
func (s *stage) ReadOutput(request *outlastv1.ReadOutputRequest, stream outlastv1.JobService_ReadOutputServer) error {
	for offset := int(request.Offset); stream.Context().Err() == nil; time.Sleep(glance) {
		job, output, err := s.look(request.Id)
		if err != nil {
			return err
		}
		if request.Attempt > 0 {
			// Each attempt wrote one line.
			output = strings.SplitAfter(output, "\n")[request.Attempt-1]
		}
		for piece := range slices.Chunk([]byte(output[offset:]), 3) {
			if err := stream.Send(&outlastv1.ReadOutputResponse{Data: piece}); err != nil {
				return err
			}
			if offset += len(piece); s.brittle {
				return status.Error(codes.Unavailable, "event-ingest is away")
			}
		}
		if !request.Follow || lifecycle.Ended(job.Status) {
			return nil
		}
	}
	return stream.Context().Err()
}

func (s *stage) DumpJournal(_ *outlastv1.DumpJournalRequest, stream outlastv1.JournalService_DumpJournalServer) error {
	for _, transaction := range s.transactions {
		if err := stream.Send(transaction); err != nil {
			return err
		}
	}
	return nil
}

func at(seconds float64) *timestamppb.Timestamp {
	return timestamppb.New(time.Date(2030, 1, 2, 3, 4, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second))))
}

func newJob(id int64, template string, status outlastv1.JobStatus) *outlastv1.Job {
	job := &outlastv1.Job{Id: id, Kind: outlastv1.JobKind_job, Template: template, Status: status, Created: at(0)}
	if status != lifecycle.Pending {
		job.Started = at(1)
	}
	if lifecycle.Ended(status) {
		job.Finished = at(3.5)
	}
	return job
}

// transcript is what a command has written so far.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (t *transcript) await(test *testing.T, text string) {
	test.Helper()
	require.Eventually(test, func() bool { return strings.Contains(t.String(), text) }, patience, glance, "waiting for %q in %q", text, t)
}

type invocation struct {
	stdout, stderr *transcript
	interrupt      context.CancelFunc
	exit           func() int
}

func start(t *testing.T, stdout, stderr *transcript, args ...string) invocation {
	ctx, interrupt := context.WithTimeout(t.Context(), patience)
	root := Root("1.2.3")
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	exited := make(chan int, 1)
	go func() { exited <- Execute(ctx, root) }()
	return invocation{stdout, stderr, interrupt, sync.OnceValue(func() int { return <-exited })}
}

func begin(t *testing.T, args ...string) invocation {
	return start(t, &transcript{}, &transcript{}, args...)
}

// run runs a command to its end, which must be with the status given.
func run(t *testing.T, wantExit int, args ...string) (stdout, stderr string) {
	t.Helper()
	command := begin(t, args...)
	require.Equal(t, wantExit, command.exit(), "outlast %q: %s", args, command.stderr)
	return command.stdout.String(), command.stderr.String()
}
