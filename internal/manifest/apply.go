package manifest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/archive"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	uploadPiece = 512 << 10
	// maxRequest is the most that the API takes in one message.
	maxRequest = 64 << 20
)

// Apply uploads what the definitions' paths name, unless the catalog has it already, and then stores
// the definitions: all of them, or none. A definition that gives its `archive` keeps that one.
// A dry run uploads nothing.
func (b *Bundle) Apply(ctx context.Context, client outlastv1.CatalogServiceClient) (*outlastv1.ApplyResponse, error) {
	request := &outlastv1.ApplyRequest{
		DryRun: b.DryRun, Prune: b.Prune, PruneOrganizations: b.PruneOrganizations, Listings: map[string]*outlastv1.ArchiveListing{},
	}
	var problems Problems
	if b.Prune {
		b.checkSubfolders(&problems)
	}
	all := uploads{screen: b.secrets.screen}
	for _, original := range b.documents {
		doc := proto.CloneOf(original.Document)
		request.Documents = append(request.Documents, doc)
		fillValues(doc, original.dir, &problems)
		if err := all.plan(ctx, doc.GetDefinition(), original.dir); err != nil {
			problems.Add(doc, "path", "%v", err)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	for _, u := range all.list {
		known, err := client.FindBlob(ctx, &outlastv1.FindBlobRequest{Digest: u.digest})
		switch {
		case err != nil || known.GetFound():
		case b.DryRun:
			request.Listings[u.digest], err = u.describe(ctx)
		default:
			err = u.send(ctx, client)
		}
		if err != nil {
			return nil, err
		}
		for _, field := range u.fields {
			*field = u.digest
		}
	}
	if err := fit(request, maxRequest); err != nil {
		return nil, err
	}
	return client.Apply(ctx, request)
}

// fit gives up the lines of fields if it must. They can take several times what the manifests do, and a problem then
// still has its document's line.
func fit(request *outlastv1.ApplyRequest, limit int) error {
	if proto.Size(request) <= limit {
		return nil
	}
	for _, doc := range request.Documents {
		doc.FieldLines = nil
	}
	switch {
	case proto.Size(request) <= limit:
		return nil
	case proto.Size(&outlastv1.ApplyRequest{Documents: request.Documents}) <= limit && len(request.Listings) > 0:
		return fmt.Errorf("with the list of the files to upload, this dry run is past the limit of %d MiB; try fewer projects at once, or apply with no dry run", limit>>20)
	}
	return fmt.Errorf("with their secrets, these definitions are past the limit of %d MiB for one apply; apply them in parts", limit>>20)
}

type uploads struct {
	list   []*upload
	byPath map[string]*upload
	screen archive.Screen
}

// An upload is packed once to learn its digest, and again only if it has to be sent.
type upload struct {
	reach, dir string
	names      []string
	screen     archive.Screen
	digest     string
	fields     []*string // the `archive` of each definition that names it
}

// plan adds what def needs uploaded. It leaves a definition with two sources for the catalog to refuse.
func (all *uploads) plan(ctx context.Context, def *outlastv1.Definition, base string) error {
	project, inventory := def.GetProject(), def.GetInventory()
	var path string
	var field *string
	switch {
	case project.GetPath() != "" && project.GetArchive()+project.GetScmUrl() == "":
		path, field = project.Path, &project.Archive
	case inventory.GetPath() != "" && inventory.GetArchive()+inventory.GetProject()+inventory.GetContent() == "":
		path, field = inventory.Path, &inventory.Archive
	default:
		return nil
	}
	path = within(base, path)
	u := &upload{dir: path, screen: all.screen}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		absolute, _ := filepath.Abs(path)
		return fmt.Errorf("%s does not exist; give a path that is absolute, or relative to the manifest", absolute)
	case err != nil:
		return err
	case !info.IsDir() && project != nil:
		return fmt.Errorf("%s is a file; give the folder that holds the playbooks", filepath.Clean(path))
	case !info.IsDir():
		u.dir, inventory.ArchiveEntry = filepath.Split(path)
		u.names = append(variableFolders(u.dir), inventory.ArchiveEntry)
	case inventory != nil:
		inventory.ArchiveEntry = "."
	}
	if all.byPath[path] == nil {
		u.reach = reach(u.dir, base)
		hash := sha256.New()
		if err := u.pack(ctx, hash); err != nil {
			return err
		}
		u.digest = fmt.Sprintf("sha256:%x", hash.Sum(nil))
		if all.byPath == nil {
			all.byPath = map[string]*upload{}
		}
		all.byPath[path], all.list = u, append(all.list, u)
	}
	all.byPath[path].fields = append(all.byPath[path].fields, field)
	return nil
}

// variableFolders returns those of dir's entries that Ansible reads along with an inventory file.
func variableFolders(dir string) []string {
	var names []string
	for _, name := range []string{"group_vars", "host_vars"} {
		if _, err := os.Stat(dir + name); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// reach returns the folder within which dir's links may be followed: the repository that holds dir,
// or else the manifest's folder if that holds it, or else dir itself.
func reach(dir, base string) string {
	dir, base = realPath(dir), realPath(base)
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, err := os.Lstat(filepath.Join(above, ".git")); err == nil {
			return above
		}
	}
	if strings.HasPrefix(dir, base+string(filepath.Separator)) {
		return base
	}
	return dir
}

func realPath(dir string) string {
	dir, _ = filepath.EvalSymlinks(dir)
	dir, _ = filepath.Abs(dir)
	dir, _ = filepath.EvalSymlinks(dir)
	return dir
}

func (u *upload) pack(ctx context.Context, w io.Writer) error {
	return archive.PackSelfContained(writerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return w.Write(p)
	}), u.screen, u.reach, u.dir, u.names...)
}

func (u *upload) describe(ctx context.Context) (*outlastv1.ArchiveListing, error) {
	packed, packing := io.Pipe()
	defer packed.Close()
	go func() { packing.CloseWithError(u.pack(ctx, packing)) }()
	return archive.Describe(packed)
}

func (u *upload) send(ctx context.Context, client outlastv1.CatalogServiceClient) error {
	// A stream that is canceled, and not closed, stores nothing.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.UploadBlob(ctx)
	if err != nil {
		return err
	}
	pieces := bufio.NewWriterSize(writerFunc(func(p []byte) (int, error) {
		return len(p), stream.Send(&outlastv1.UploadBlobRequest{Data: bytes.Clone(p)})
	}), uploadPiece)
	if err = u.pack(ctx, pieces); err == nil {
		err = pieces.Flush()
	}
	// io.EOF means that the server ended the call, and its answer says why.
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	stored, err := stream.CloseAndRecv()
	u.digest = stored.GetDigest()
	return err
}

type writerFunc func(p []byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
