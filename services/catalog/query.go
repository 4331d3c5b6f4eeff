package catalog

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/rules"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// maxPageBytes keeps a page of several definitions within what gRPC clients take by default.
	maxPageBytes = 3 << 20
)

// resolve finds a definition among those that the caller may see.
func (s *server) resolve(ctx context.Context, from journal.Reader, kind outlastv1.DefinitionKind, organization, name string) (record.Ref, error) {
	if kind == 0 {
		return record.Ref{}, status.Error(codes.InvalidArgument, "the kind is missing; give one, such as job_template")
	}
	if err := refuseBuiltIn(kind, name); err != nil {
		return record.Ref{}, err
	}
	return access.Of(ctx).Find(from, s.journal, name, organization, kind)
}

func (s *server) GetDefinition(ctx context.Context, request *outlastv1.GetDefinitionRequest) (*outlastv1.GetDefinitionResponse, error) {
	if def := builtIn(request.GetKind(), request.GetName()); def != nil {
		return &outlastv1.GetDefinitionResponse{Definition: def}, nil
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	ref, err := s.resolve(ctx, s.journal, request.GetKind(), request.GetOrganization(), request.GetName())
	if err != nil {
		return nil, err
	}
	def, _, err := s.definitions.Load(ctx, s.journal, ref)
	return &outlastv1.GetDefinitionResponse{Definition: secret.Shown(def)}, err
}

func (s *server) GetManifest(ctx context.Context, request *outlastv1.GetManifestRequest) (*outlastv1.GetManifestResponse, error) {
	found, err := s.GetDefinition(ctx, &outlastv1.GetDefinitionRequest{Kind: request.Kind, Name: request.Name, Organization: request.Organization})
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	err = manifest.Format(&text, []*outlastv1.Definition{found.Definition})
	return &outlastv1.GetManifestResponse{Manifest: text.String()}, err
}

func (s *server) ListDefinitions(ctx context.Context, request *outlastv1.ListDefinitionsRequest) (*outlastv1.ListDefinitionsResponse, error) {
	size, err := rpc.PageSize(request.GetPageSize(), defaultPageSize, maxPageSize)
	if err != nil {
		return nil, err
	}
	start, err := parsePageToken(request.GetPageToken())
	if err != nil {
		return nil, err
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	records, rights := maps.Collect(record.Definitions.All(s.journal)), access.Of(ctx)
	addBuiltIns(records, request.GetKind())
	var refs []record.Ref
	for ref := range records {
		wanted := definition.RefTo(cmp.Or(request.GetKind(), ref.Kind), cmp.Or(request.GetOrganization(), ref.Organization), ref.Name)
		if ref.Kind == outlastv1.DefinitionKind_organization {
			wanted.Name = cmp.Or(request.GetOrganization(), ref.Name)
		}
		if ref == wanted && compareRefs(ref, start) >= 0 && rights.Sees(ref) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, compareRefs)

	page, bytes := &outlastv1.ListDefinitionsResponse{}, 0
	for i, ref := range refs {
		def, err := s.definitions.Decode(ctx, records[ref].GetBody())
		if err != nil {
			return nil, err
		}
		if bytes += proto.Size(def); i == size || i > 0 && bytes > maxPageBytes {
			page.NextPageToken, err = pageToken(ref)
			return page, err
		}
		page.Definitions = append(page.Definitions, secret.Shown(def))
	}
	return page, nil
}

func compareRefs(a, b record.Ref) int { return rules.Key(a).Compare(rules.Key(b)) }

// A page token names the page's first definition, so it holds good when others come and go.
func pageToken(first record.Ref) (string, error) {
	data, err := proto.Marshal(&outlastv1.Definition{Kind: first.Kind, Organization: first.Organization, Name: first.Name})
	return base64.RawURLEncoding.EncodeToString(data), err
}

func parsePageToken(token string) (record.Ref, error) {
	var first outlastv1.Definition
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || proto.Unmarshal(data, &first) != nil || token != "" && first.Kind == 0 {
		return record.Ref{}, status.Error(codes.InvalidArgument, "page_token is not one that this call gave; pass the last page's next_page_token as it is")
	}
	return record.Ref{Kind: first.Kind, Organization: first.Organization, Name: first.Name}, nil
}
