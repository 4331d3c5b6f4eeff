//go:build linux

package agent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/cache"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// fakeServer keeps the promises of AgentService in memory, and checks the agent's.
type fakeServer struct {
	clusterv1.UnimplementedAgentServiceServer
	outlastv1.UnimplementedCatalogServiceServer

	t       testing.TB
	address string
	network *network

	mu        sync.Mutex
	jobs      map[string]*fakeJob
	blobs     map[string][]byte
	downloads int
	position  uint64
	answers   chan *clusterv1.SynchronizeResponse // to the connected agent, if there is one
	hello     *clusterv1.Hello
	report    *clusterv1.Report
	refusal   error // the answer to every Hello
	blobsAway bool  // every download fails for now
	linkBytes int   // if set, a larger AppendFrames times out
}

// A fakeJob's fields are guarded by the server's mutex.
type fakeJob struct {
	server     *fakeServer
	assignment *clusterv1.Assignment
	order      *clusterv1.WorkOrder
	claim      *storev1.Claim
	frames     []*storev1.Frame
	removed    bool
	ended      chan struct{}
	claims     int
	appends    int // that carried frames

	lagsOnce bool // the first question is answered as if nothing were stored
	keep     bool // do not remove it when it ends
	// While these are set, calls take effect and then fail.
	loseClaimAnswers, loseAppendAnswers bool
}

// A network is a listener that can drop its connections, and those that follow.
type network struct {
	net.Listener
	mu     sync.Mutex
	conns  []net.Conn
	toDrop int
}

func (n *network) Accept() (net.Conn, error) {
	conn, err := n.Listener.Accept()
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.conns = append(n.conns, conn); n.toDrop > 0 {
		n.toDrop--
		conn.Close()
	}
	return conn, nil
}

func (n *network) cut(tries int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.toDrop = tries
	for _, conn := range n.conns {
		conn.Close()
	}
}

func newFakeServer(t testing.TB) *fakeServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &fakeServer{
		t: t, address: listener.Addr().String(), network: &network{Listener: listener},
		jobs: map[string]*fakeJob{}, blobs: map[string][]byte{},
	}
	server := grpc.NewServer(grpc.WaitForHandlers(true), grpc.UnaryInterceptor(s.gateUnary))
	clusterv1.RegisterAgentServiceServer(server, s)
	outlastv1.RegisterCatalogServiceServer(server, s)
	go server.Serve(s.network) //nolint:errcheck // it ends when the test does
	t.Cleanup(server.Stop)
	return s
}

func (s *fakeServer) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *fakeServer) await(what string, condition func() bool) {
	s.t.Helper()
	await(s.t, what, func() (met bool) {
		s.locked(func() { met = condition() })
		return met
	})
}

var errAway = status.Error(codes.Unavailable, "the server is away")

// refuse fails every call from now on, or with nil, none.
func (s *fakeServer) refuse(err error) {
	s.locked(func() {
		if s.refusal = err; s.answers != nil {
			close(s.answers)
			s.answers = nil
		}
	})
}

func (s *fakeServer) gateUnary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal != nil {
		return nil, s.refusal
	}
	return handler(ctx, request)
}

func (s *fakeServer) announce(answer *clusterv1.SynchronizeResponse) {
	s.position++
	if answer.Position = s.position; s.answers != nil {
		s.answers <- proto.CloneOf(answer)
	}
}

func (s *fakeServer) Synchronize(stream clusterv1.AgentService_SynchronizeServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	answers := make(chan *clusterv1.SynchronizeResponse, 4096)
	s.locked(func() {
		if err = s.refusal; err != nil {
			return
		}
		s.hello, s.answers = first.GetHello(), answers
		whole := &clusterv1.SynchronizeResponse{ReportInterval: durationpb.New(50 * time.Millisecond)}
		for _, job := range s.jobs {
			if !job.removed {
				whole.Assignments = append(whole.Assignments, job.assignment)
			}
		}
		s.announce(whole)
	})
	if err != nil {
		return err
	}
	go func() {
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			s.locked(func() { s.report = request.GetReport() })
		}
	}()
	for {
		select {
		case answer, open := <-answers:
			if !open {
				return errAway
			}
			if err := stream.Send(answer); err != nil {
				return err
			}
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (s *fakeServer) Claim(_ context.Context, request *clusterv1.ClaimRequest) (*clusterv1.ClaimResponse, error) {
	job := s.jobs[request.GetAttemptId()]
	job.claims++
	if job.removed || job.claim != nil && !proto.Equal(job.claim, request.GetClaim()) {
		return nil, status.Error(codes.FailedPrecondition, "not yours")
	}
	if job.claim == nil {
		job.claim, job.assignment.Claimed = request.GetClaim(), true
		job.announce()
	}
	if job.loseClaimAnswers {
		return nil, errAway
	}
	return &clusterv1.ClaimResponse{Order: job.order}, nil
}

func (s *fakeServer) AppendFrames(_ context.Context, request *clusterv1.AppendFramesRequest) (*clusterv1.AppendFramesResponse, error) {
	job := s.jobs[request.GetAttemptId()]
	if job == nil {
		return nil, status.Error(codes.NotFound, "no such attempt")
	}
	assert.NotNil(s.t, job.claim, "frames came for an attempt that is not claimed")
	assert.Equal(s.t, job.assignment.GetJobId(), request.GetJobId())
	assert.LessOrEqual(s.t, proto.Size(&clusterv1.AppendFramesRequest{Frames: request.GetFrames()}), maxBatch)
	if s.linkBytes > 0 && proto.Size(request) > s.linkBytes {
		return nil, status.Error(codes.DeadlineExceeded, "the link is too slow")
	}
	if len(request.GetFrames()) > 0 {
		job.appends++
	}
	if request.GetFirst() == int64(len(job.frames))+1 {
		for _, frame := range request.GetFrames() {
			job.store(frame)
		}
	}
	if job.loseAppendAnswers {
		return nil, errAway
	}
	stored := len(job.frames)
	if job.lagsOnce && len(request.GetFrames()) == 0 && request.GetInterruption() == nil {
		stored, job.lagsOnce = 0, false
	}
	return &clusterv1.AppendFramesResponse{Stored: int64(stored), Complete: stored > 0 && job.frames[stored-1].GetEnding() != nil}, nil
}

func (j *fakeJob) store(frame *storev1.Frame) {
	t := j.server.t
	assert.LessOrEqual(t, proto.Size(frame), spool.MaxFrame)
	if n := len(j.frames); n > 0 {
		assert.Nil(t, j.frames[n-1].GetEnding(), "a frame followed the ending")
	}
	j.frames = append(j.frames, frame)
	ending := frame.GetEnding()
	if ending == nil {
		return
	}
	for _, digest := range []string{ending.GetFetched().GetArchive(), ending.GetFetched().GetHosts().GetDigest(), ending.GetArtifacts().GetDigest(),
		ending.GetHostResults().GetDigest(), ending.GetFacts()} {
		assert.True(t, digest == "" || j.server.blobs[digest] != nil, "an ending came before its blob")
	}
	close(j.ended)
	if !j.keep {
		j.removeLocked()
	}
}

func (s *fakeServer) DownloadBlob(request *clusterv1.DownloadBlobRequest, stream clusterv1.AgentService_DownloadBlobServer) error {
	var blob []byte
	var away bool
	s.locked(func() { blob, away, s.downloads = s.blobs[request.GetDigest()], s.blobsAway, s.downloads+1 })
	if away {
		return errAway
	}
	if blob == nil {
		return status.Error(codes.NotFound, "no such blob")
	}
	for piece := range slices.Chunk(blob, 100) {
		if err := stream.Send(&clusterv1.DownloadBlobResponse{Data: piece}); err != nil {
			return err
		}
	}
	return nil
}

func (s *fakeServer) UploadBlob(stream outlastv1.CatalogService_UploadBlobServer) error {
	var blob []byte
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&outlastv1.UploadBlobResponse{Digest: s.put(blob)})
		} else if err != nil {
			return err
		}
		assert.LessOrEqual(s.t, len(piece.GetData()), 1<<20)
		blob = append(blob, piece.GetData()...)
	}
}

func (s *fakeServer) put(blob []byte) string {
	digest, err := cache.Digest(bytes.NewReader(blob))
	assert.NoError(s.t, err)
	s.locked(func() { s.blobs[digest] = blob })
	return digest
}

func (s *fakeServer) blob(digest string) (blob []byte) {
	s.locked(func() { blob = s.blobs[digest] })
	return blob
}

// nextReport returns one that the agent made after reading all that it has been told so far.
func (s *fakeServer) nextReport() (attempts []string) {
	s.t.Helper()
	var position uint64
	s.locked(func() { position, s.report = s.position, nil })
	s.await("a report", func() bool {
		attempts = s.report.GetAttemptIds()
		return s.report != nil && s.report.GetPosition() >= position
	})
	return attempts
}

func (j *fakeJob) announce() {
	j.server.announce(&clusterv1.SynchronizeResponse{Assignments: []*clusterv1.Assignment{j.assignment}})
}

func (j *fakeJob) removeLocked() {
	j.removed = true
	j.server.announce(&clusterv1.SynchronizeResponse{Removed: []string{j.id()}})
}
