package catalog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/archive"
	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func (f *fixture) upload(data []byte) string {
	stream, err := f.UploadBlob(f.t.Context())
	require.NoError(f.t, err)
	for piece := range slices.Chunk(data, 1<<20) {
		require.NoError(f.t, stream.Send(&outlastv1.UploadBlobRequest{Data: piece}))
	}
	response, err := stream.CloseAndRecv()
	require.NoError(f.t, err)
	return response.GetDigest()
}

// download acts as an agent that stalls for a time before it reads.
func (f *fixture) download(digest string, stall time.Duration) (data []byte, err error) {
	stream, err := clusterv1.NewAgentServiceClient(f.Network.Conn(cluster.Catalog)).DownloadBlob(f.t.Context(), &clusterv1.DownloadBlobRequest{Digest: digest})
	require.NoError(f.t, err)
	time.Sleep(stall)
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return data, nil
		} else if err != nil {
			return nil, err
		}
		data = append(data, piece.GetData()...)
	}
}

func (f *fixture) paths(digest string) []string {
	data, err := f.download(digest, 0)
	require.NoError(f.t, err)
	files, err := archive.List(bytes.NewReader(data))
	require.NoError(f.t, err)
	return slices.DeleteFunc(slices.Sorted(files.Paths()), func(name string) bool { return !files.IsFile(name) })
}

func TestSlowAgentGetsTheWholeBlob(t *testing.T) {
	f := start(t, nil)
	data := noise(12 << 20) // more than gRPC buffers
	digest := f.upload(data)
	assert.Equal(t, fmt.Sprintf("sha256:%x", sha256.Sum256(data)), digest)
	got, err := f.download(digest, f.Bus.JetStream.Options().DefaultTimeout+time.Second)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(data, got))

	_, err = f.download("sha256:00", 0)
	assert.Equal(t, codes.NotFound, status.Code(err))
}

func TestAbandonedUploadLeavesNothing(t *testing.T) {
	f := start(t, nil)
	objects, err := f.Bus.JetStream.Stream(t.Context(), "OBJ_OUTLAST_BLOBS")
	require.NoError(t, err)
	waitUntilEmpty := func(want bool) {
		require.Eventually(t, func() bool {
			info, err := objects.Info(t.Context())
			return err == nil && (info.State.Msgs == 0) == want
		}, time.Minute, 10*time.Millisecond)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := f.UploadBlob(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&outlastv1.UploadBlobRequest{Data: noise(1 << 20)}))
	waitUntilEmpty(false)
	cancel()
	waitUntilEmpty(true)
}

func TestUploadStopsAtItsLimit(t *testing.T) {
	data, err := io.ReadAll(&upload{room: 8, receive: func() (*outlastv1.UploadBlobRequest, error) {
		return &outlastv1.UploadBlobRequest{Data: []byte("abcd")}, nil
	}})
	assert.Equal(t, "abcdabcd", string(data))
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
}

func TestAPieceOfAnUploadHasALimit(t *testing.T) {
	for size, want := range map[int]codes.Code{1 << 20: codes.OK, 1<<20 + 1: codes.InvalidArgument} {
		_, err := (&upload{room: archive.MaxSize, receive: func() (*outlastv1.UploadBlobRequest, error) {
			return &outlastv1.UploadBlobRequest{Data: make([]byte, size)}, nil
		}}).Read(make([]byte, 1))
		assert.Equal(t, want, status.Code(err), size)
	}
}

func TestWhatIsFoundIsNotCollectedBeforeItsApply(t *testing.T) {
	f := start(t, nil)
	wanted, unwanted := f.upload([]byte("wanted")), f.upload([]byte("unwanted"))
	isFound := func(digest string) bool {
		response, err := f.FindBlob(t.Context(), &outlastv1.FindBlobRequest{Digest: digest})
		require.NoError(t, err)
		return response.Found
	}
	front := &storev1.Cut{Time: timestamppb.Now()}
	require.True(t, isFound(wanted))
	blobs, err := blob.NewStore(t.Context(), f.Bus, f.Journal)
	require.NoError(t, err)
	require.NoError(t, blobs.Collect(t.Context(), f.Journal, front, func(*journal.Tx) error { return nil }))
	assert.True(t, isFound(wanted))
	assert.False(t, isFound(unwanted))
}

func TestArchiveMustExistAndBeOne(t *testing.T) {
	f := start(t, nil)
	for digest, want := range map[string]string{
		"sha256:00":                   "archive: nothing has been uploaded with the digest sha256:00",
		f.upload([]byte("not a tar")): "archive: cannot read the archive as a tar file",
		f.upload(nil):                 "archive: cannot read the archive as a tar file",
	} {
		_, err := f.apply(fmt.Sprintf("{kind: Project, name: p, archive: %q}", digest))
		assert.Equal(t, codes.InvalidArgument, status.Code(err))
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatApplyUploads(t *testing.T) {
	f := start(t, map[string]string{
		"repo/.git/HEAD": "", "repo/shared/common.yml": "", "repo/big/data": string(noise(2 << 20)),
		"repo/prod/hosts": "web1", "repo/prod/notes": "", "repo/prod/host_vars/web1": "", "repo/prod/group_vars/all.yml": "-> ../../shared/common.yml",
		"repo/defs/all.yaml": `[{kind: Inventory, name: file, path: ../prod/hosts}, {kind: Inventory, name: folder, path: ../prod},
			{kind: Project, name: big, path: ../big}, {kind: Project, name: again, path: ../big/}]`,
	})
	f.mustApply("repo/defs/all.yaml")
	file, folder := f.mustGet(inventory, "file").GetInventory(), f.mustGet(inventory, "folder").GetInventory()
	assert.Equal(t, "hosts", file.GetArchiveEntry())
	assert.Equal(t, []string{"group_vars/all.yml", "host_vars/web1", "hosts"}, f.paths(file.GetArchive()))
	assert.Equal(t, ".", folder.GetArchiveEntry())
	assert.Equal(t, []string{"group_vars/all.yml", "host_vars/web1", "hosts", "notes"}, f.paths(folder.GetArchive()))
	assert.Equal(t, []string{"data"}, f.paths(f.mustGet(project, "again").GetProject().GetArchive()))
	assert.Equal(t, 3, f.uploads)
}

func TestNothingIsUploadedUnlessEveryPathIsSound(t *testing.T) {
	f := start(t, map[string]string{
		"password": "", "repo/.git/HEAD": "", "repo/good/site.yml": "", "repo/leaky/.vault_pass": "-> ../../password",
		"repo/all.yaml": `- {kind: Project, name: a, path: good}
- {kind: Project, name: b, path: leaky}
- {kind: Project, name: c, path: good/site.yml}
- {kind: Inventory, name: d, path: absent}`,
	})
	_, err := f.apply("repo/all.yaml")
	assert.Regexp(t, `all.yaml:2: Project "b": path: .*vault_pass is a link to .*\n.*:3: .*site.yml is a file; .*\n.*:4: .*absent does not exist; `, err)
	assert.Zero(t, f.uploads)
}
