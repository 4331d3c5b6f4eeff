package catalog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/archive"
	"github.com/outlast-run/outlast/internal/blob"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	downloadPiece  = 128 << 10
	maxUploadPiece = 1 << 20
	// keptUploaders bounds a blob's record. One who has dropped out uploads it again.
	keptUploaders = 16
)

func (s *server) FindBlob(ctx context.Context, request *outlastv1.FindBlobRequest) (*outlastv1.FindBlobResponse, error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	digest, response := request.GetDigest(), &outlastv1.FindBlobResponse{}
	if record.Blobs.Get(s.journal, digest) == nil {
		return response, nil
	}
	stored, err := s.readCatalog(ctx, s.journal.Begin())
	response.Found = err == nil && stored.MayAttach(callerOf(ctx, s.journal), digest)
	if response.Found && !stored.Holds(digest) && s.bus.Stalled() == nil {
		// Retention could otherwise collect it before the apply that relies on this answer.
		err = s.journal.Update(ctx, func(tx *journal.Tx) error {
			response.Found = blob.Keep(tx, digest) == nil
			return nil
		})
	}
	return response, err
}

func (s *server) UploadBlob(stream outlastv1.CatalogService_UploadBlobServer) error {
	digest, err := s.blobs.Upload(stream.Context(), &upload{receive: stream.Recv, room: archive.MaxSize})
	if err == nil {
		err = s.noteUploader(stream.Context(), digest)
	}
	if err != nil {
		return err
	}
	return stream.SendAndClose(&outlastv1.UploadBlobResponse{Digest: digest})
}

// noteUploader writes nothing for an agent, which names no upload in a definition, or a superuser, who may name any.
func (s *server) noteUploader(ctx context.Context, digest string) error {
	if len(access.Of(ctx).Organizations(access.Admin)) == 0 {
		return nil
	}
	return s.journal.Update(ctx, func(tx *journal.Tx) error {
		if kept := record.Blobs.Edit(tx, digest); kept != nil && !slices.Contains(kept.UploadedBy, rpc.Caller(ctx)) {
			kept.UploadedBy = append(kept.UploadedBy[max(0, len(kept.UploadedBy)+1-keptUploaders):], rpc.Caller(ctx))
			record.Blobs.Put(tx, digest, kept)
		}
		return nil
	})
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
		if len(piece.GetData()) > maxUploadPiece {
			return 0, status.Error(codes.InvalidArgument, "a piece of an upload is limited to 1 MiB; send it in more pieces")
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
