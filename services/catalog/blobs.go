package catalog

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/archive"
	"github.com/outlast-run/outlast/pkg/blob"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/record"
)

const (
	downloadPiece = 128 << 10
	// maxSilence is how long a download waits for NATS, before it leaves the agent to try again.
	maxSilence = 30 * time.Second
)

func (s *server) FindBlob(ctx context.Context, request *outlastv1.FindBlobRequest) (*outlastv1.FindBlobResponse, error) {
	err := s.journal.Sync(ctx)
	return &outlastv1.FindBlobResponse{Found: record.Blobs.Get(s.journal, request.GetDigest()) != nil}, err
}

func (s *server) UploadBlob(stream outlastv1.CatalogService_UploadBlobServer) error {
	// Receiving fails when the caller goes. The context must outlive that, to remove what was stored so far.
	digest, err := s.blobs.Upload(context.WithoutCancel(stream.Context()), &upload{receive: stream.Recv, room: archive.MaxSize})
	if err != nil {
		return err
	}
	return stream.SendAndClose(&outlastv1.UploadBlobResponse{Digest: digest})
}

// An upload reads a stream's pieces as one run of bytes.
type upload struct {
	receive func() (*outlastv1.UploadBlobRequest, error)
	room    int
	rest    []byte
}

func (u *upload) Read(p []byte) (int, error) {
	for len(u.rest) == 0 {
		piece, err := u.receive()
		if err != nil {
			return 0, err
		}
		if u.room -= len(piece.GetData()); u.room < 0 {
			return 0, status.Error(codes.InvalidArgument, "an upload is limited to 1 GiB; leave out what jobs do not need")
		}
		u.rest = piece.GetData()
	}
	n := copy(p, u.rest)
	u.rest = u.rest[n:]
	return n, nil
}

// downloads is the catalog's part of the agents' service.
type downloads struct {
	clusterv1.UnimplementedAgentServiceServer
	blobs *blob.Store
}

func (d downloads) DownloadBlob(request *clusterv1.DownloadBlobRequest, stream clusterv1.AgentService_DownloadBlobServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	silence := time.AfterFunc(maxSilence, cancel)
	defer silence.Stop()
	object, err := d.blobs.Open(openEnded{ctx}, request.GetDigest())
	if err != nil {
		return err
	}
	defer object.Close()
	for {
		// gRPC may still read a message after Send has returned, so each has its own bytes.
		piece := make([]byte, downloadPiece)
		n, err := object.Read(piece)
		if n > 0 {
			silence.Stop()
			if err := stream.Send(&clusterv1.DownloadBlobResponse{Data: piece[:n]}); err != nil {
				return err
			}
			silence.Reset(maxSilence)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// openEnded lets a download take as long as its agent needs. The object store gives a context with
// no deadline five seconds for the whole object, and notices that it was canceled only at a deadline.
type openEnded struct{ context.Context }

func (openEnded) Deadline() (time.Time, bool) { return time.Now().Add(5 * time.Second), true }
