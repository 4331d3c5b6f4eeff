//go:build linux

package agent

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// callPatience bounds a call, or one step of a transfer, on a connection that has gone silent.
	callPatience = time.Minute
	// Retries begin quickly, and slow down to this.
	longestPause = 500 * time.Millisecond
	// fullPause follows a refusal for lack of room.
	fullPause   = 2 * time.Second
	uploadPiece = 512 << 10
)

// A work order holds variables and an inventory, which together can pass gRPC's default of 4 MiB.
var largeAnswer = grpc.MaxCallRecvMsgSize(64 << 20)

// An uplink is the agent's side of the calls to a gateway.
type uplink struct {
	clusterv1.AgentServiceClient
	catalog    outlastv1.CatalogServiceClient
	gateway    Gateway
	log        *slog.Logger
	shutdowner fx.Shutdowner
	quitOnce   sync.Once
	exited     latch
	// refused is set if it exits as the server will not have it.
	refused atomic.Bool
}

func newUplink(gateway Gateway, log *slog.Logger, shutdowner fx.Shutdowner) *uplink {
	s := &uplink{gateway: gateway, log: log, shutdowner: shutdowner, exited: newLatch()}
	s.callThrough(gateway)
	return s
}

func (s *uplink) callThrough(conn grpc.ClientConnInterface) {
	s.AgentServiceClient, s.catalog = clusterv1.NewAgentServiceClient(conn), outlastv1.NewCatalogServiceClient(conn)
}

func refusesToken(err error) bool {
	return status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.PermissionDenied
}

// quit shuts the app down, as the server will not have this agent.
func (s *uplink) quit(err error) {
	s.exit(2, func() {
		s.refused.Store(true)
		message := "the server refused this agent's token: to enrol it, set OUTLAST_TOKEN to a join token"
		if status.Code(err) == codes.PermissionDenied {
			message = "the server refused this agent" // The reason has the remedy.
		} else if !refusesToken(err) {
			message = "another agent is connected under this name: stop it, or give this one another name"
		}
		s.log.Error(message, "reason", status.Convert(err).Message())
	})
}

// exit shuts the app down. Only the first call says why.
func (s *uplink) exit(code int, say func()) {
	s.quitOnce.Do(func() {
		say()
		s.exited.set()
		if err := s.shutdowner.Shutdown(fx.ExitCode(code)); err != nil {
			s.log.Error("could not shut down", "error", err)
		}
	})
}

// greet opens the stream, and returns its first answer. It calls hangUp, which must end ctx, if that does not come.
func (s *uplink) greet(ctx context.Context, hangUp func(), hello *clusterv1.Hello) (clusterv1.AgentService_SynchronizeClient, *clusterv1.SynchronizeResponse, error) {
	defer time.AfterFunc(callPatience, hangUp).Stop()
	stream, err := s.Synchronize(ctx, largeAnswer)
	if err != nil {
		return nil, nil, err
	}
	// When Send fails, Recv has the reason.
	_ = stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Hello{Hello: hello}})
	first, err := stream.Recv()
	return stream, first, err
}

// redial keeps gRPC from waiting up to two minutes before it next tries to connect.
func (s *uplink) redial() {
	if conn, ok := s.gateway.ClientConnInterface.(interface{ ResetConnectBackoff() }); ok {
		conn.ResetConnectBackoff()
	}
}

// pause waits after so many failures in a row.
func pause(ctx context.Context, failures int) error {
	return sleep(ctx, min(longestPause, 10*time.Millisecond<<min(failures, 10)))
}

// sleep is uneven, so that a fleet does not call as one.
func sleep(ctx context.Context, longest time.Duration) error {
	select {
	case <-time.After(longest/2 + rand.N(longest/2)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// untilSilent returns a context that ends unless progress is called every so often.
func untilSilent(ctx context.Context) (_ context.Context, progress, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(callPatience, cancel)
	return ctx, func() { timer.Reset(callPatience) }, func() { timer.Stop(); cancel() }
}

func (s *uplink) download(ctx context.Context, job int64, digest string, w io.Writer) error {
	ctx, progress, release := untilSilent(ctx)
	defer release()
	stream, err := s.DownloadBlob(ctx, &clusterv1.DownloadBlobRequest{Digest: digest, JobId: job}, largeAnswer)
	if err != nil {
		return err
	}
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := w.Write(piece.GetData()); err != nil {
			return localError{err}
		}
		progress()
	}
}

func (s *uplink) upload(ctx context.Context, r io.Reader) error {
	ctx, progress, release := untilSilent(ctx)
	defer release()
	stream, err := s.catalog.UploadBlob(ctx)
	if err != nil {
		return err
	}
	for {
		piece := make([]byte, uploadPiece)
		n, err := r.Read(piece)
		if err != nil && !errors.Is(err, io.EOF) {
			return localError{err}
		}
		// When Send fails, the reason comes with the answer.
		if n == 0 || stream.Send(&outlastv1.UploadBlobRequest{Data: piece[:n]}) != nil {
			_, err := stream.CloseAndRecv()
			return err
		}
		progress()
	}
}

// A localError is this machine's failure in the middle of a call, which a retry would not mend.
type localError struct{ error }

func (e localError) Unwrap() error { return e.error }
