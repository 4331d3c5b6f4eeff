package catalog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/archive"
	"github.com/outlast-run/outlast/pkg/blob"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/rpc"
)

const downloadPiece = 128 << 10

func (s *server) FindBlob(ctx context.Context, request *outlastv1.FindBlobRequest) (*outlastv1.FindBlobResponse, error) {
	err := s.journal.Sync(ctx)
	return &outlastv1.FindBlobResponse{Found: record.Blobs.Get(s.journal, request.GetDigest()) != nil}, err
}

func (s *server) UploadBlob(stream outlastv1.CatalogService_UploadBlobServer) error {
	digest, err := s.blobs.Upload(stream.Context(), &upload{receive: stream.Recv, room: archive.MaxSize})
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
	journal *journal.Journal
	blobs   *blob.Store
}

// permit keeps a pod or a node to the blobs of its work orders.
func (d downloads) permit(ctx context.Context, request *clusterv1.DownloadBlobRequest) error {
	pod, isPod := rpc.CallingPod(ctx)
	node := rpc.CallingNode(ctx)
	if !isPod && node == "" {
		return nil
	}
	if err := d.journal.Sync(ctx); err != nil {
		return err
	}
	pass := record.Passes.Get(d.journal, cmp.Or(pod.Job, request.JobId))
	switch named := slices.Contains(pass.GetBlobs(), request.Digest); {
	case isPod && (!named || pass.AttemptId != pod.Attempt):
		return rpc.ErrBeyondPod
	case !isPod && (!named || pass.Node != node):
		// An honest node meets this if its job was given up, and must not take it for a refusal of its token.
		return status.Errorf(codes.FailedPrecondition, "node %s has no job %d that needs this", node, request.JobId)
	}
	return nil
}

func (d downloads) DownloadBlob(request *clusterv1.DownloadBlobRequest, stream clusterv1.AgentService_DownloadBlobServer) error {
	if err := d.permit(stream.Context(), request); err != nil {
		return err
	}
	object, err := d.blobs.Open(stream.Context(), request.GetDigest())
	if err != nil {
		return err
	}
	defer object.Close()
	for {
		// gRPC may still read a message after Send has returned, so each has its own bytes.
		piece := make([]byte, downloadPiece)
		n, err := object.Read(piece)
		if n > 0 {
			if err := stream.Send(&clusterv1.DownloadBlobResponse{Data: piece[:n]}); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
