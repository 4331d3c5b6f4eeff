// Package definition finds and reads what the catalog has stored.
package definition

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/blob"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/suggest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// DefaultOrganization holds the definitions that name none.
	DefaultOrganization = "default"
	// DefaultGroup is the instance group that exists without a definition.
	DefaultGroup = "default"
	// InstallationName is that of the only definition of its kind.
	InstallationName = "default"
	// MaxNameBytes bounds the name of a definition or an organization.
	MaxNameBytes = 512
	// MaxNesting is how deep workflows may be inside each other.
	MaxNesting = 32
	// Guard is the key of the guard record that every change of a definition rewrites.
	Guard = "catalog"
)

// shared are the kinds whose names hold across organizations.
var shared = []outlastv1.DefinitionKind{
	outlastv1.DefinitionKind_instance_group, outlastv1.DefinitionKind_organization, outlastv1.DefinitionKind_credential_type, outlastv1.DefinitionKind_user,
}

// RefTo names a definition.
func RefTo(kind outlastv1.DefinitionKind, organization, name string) record.Ref {
	if slices.Contains(shared, kind) {
		return record.Ref{Kind: kind, Name: name}
	}
	return record.Ref{Kind: kind, Organization: cmp.Or(organization, DefaultOrganization), Name: name}
}

// Describe names a definition in a sentence: job template "deploy" in organization "ops".
func Describe(ref record.Ref) string {
	described := fmt.Sprintf("%s %q", KindWords(ref.Kind), ref.Name)
	if ref.Organization != "" && ref.Organization != DefaultOrganization {
		described += fmt.Sprintf(" in organization %q", ref.Organization)
	}
	return described
}

// KindWords names a kind in a sentence.
func KindWords(kind outlastv1.DefinitionKind) string {
	return strings.ReplaceAll(kind.String(), "_", " ")
}

// FindAmong returns the one definition that counts, is of some kinds and has a name, in the organization if one is
// given. Otherwise the error is NOT_FOUND, or INVALID_ARGUMENT with the candidates.
func FindAmong(counts func(record.Ref) bool, from journal.Reader, name, organization string, kinds ...outlastv1.DefinitionKind) (record.Ref, error) {
	if len(name) > MaxNameBytes || len(organization) > MaxNameBytes {
		return record.Ref{}, status.Errorf(codes.InvalidArgument, "a name has at most %d bytes", MaxNameBytes)
	}
	var found []record.Ref
	for _, use := range record.Names.Get(from, name).GetUses() {
		ref := RefTo(use.Kind, use.Organization, name)
		if slices.Contains(kinds, use.Kind) && (organization == "" || ref == RefTo(use.Kind, organization, name)) && counts(ref) {
			found = append(found, ref)
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	var list []string
	if len(found) == 0 {
		for _, kind := range kinds {
			list = append(list, KindWords(kind))
		}
		where := ""
		if organization != "" {
			where = fmt.Sprintf(" in organization %q", organization)
		}
		return record.Ref{}, status.Errorf(codes.NotFound, "there is no %s named %q%s", strings.Join(list, " or "), name, where)
	}
	for _, ref := range found {
		list = append(list, fmt.Sprintf("the %s in organization %q", KindWords(ref.Kind), ref.Organization))
	}
	return record.Ref{}, status.Errorf(codes.InvalidArgument, "%q could mean %s; choose with --organization or --kind", name, strings.Join(list, ", or "))
}

// SuggestAmong adds a remedy to a NOT_FOUND from FindAmong: the nearest name of those kinds, or how to list them.
func SuggestAmong(counts func(record.Ref) bool, err error, j *journal.Journal, name string, kinds ...outlastv1.DefinitionKind) error {
	if status.Code(err) != codes.NotFound {
		return err
	}
	names := func(yield func(string) bool) {
		for other, stored := range record.Names.All(j) {
			fits := slices.ContainsFunc(stored.Uses, func(use *storev1.NameUse) bool {
				return slices.Contains(kinds, use.Kind) && counts(RefTo(use.Kind, use.Organization, other))
			})
			if fits && other != name && !yield(other) {
				return
			}
		}
	}
	return status.Errorf(codes.NotFound, "%s; %s", status.Convert(err).Message(), suggest.Or("`outlast get all` lists what there is", name, names))
}

// Store decodes definitions. Those that it returns are shared, and must not be changed.
type Store struct {
	blobs *blob.Store
	// large holds those that are blobs, by digest.
	large *lru.Cache[string, *outlastv1.Definition]
}

// NewStore needs a process that keeps record.Definitions and record.Blobs.
func NewStore(blobs *blob.Store) (*Store, error) {
	large, err := lru.New[string, *outlastv1.Definition](32)
	return &Store{blobs, large}, err
}

// Load returns a definition and its stored body. If there is none, the error is NOT_FOUND.
func (s *Store) Load(ctx context.Context, from journal.Reader, ref record.Ref) (*outlastv1.Definition, *storev1.Content, error) {
	stored := record.Definitions.Get(from, ref)
	if stored == nil {
		return nil, nil, status.Errorf(codes.NotFound, "there is no %s", Describe(ref))
	}
	definition, err := s.Decode(ctx, stored.Body)
	return definition, stored.Body, err
}

// Get is Load for one that may be missing, and then gives an empty definition.
func (s *Store) Get(ctx context.Context, from journal.Reader, ref record.Ref) (*outlastv1.Definition, error) {
	return s.Decode(ctx, record.Definitions.Get(from, ref).GetBody())
}

// Installation returns the installation's settings, or nil if none have been applied.
func (s *Store) Installation(ctx context.Context, from journal.Reader) (*outlastv1.Installation, error) {
	defined, err := s.Get(ctx, from, RefTo(outlastv1.DefinitionKind_installation, "", InstallationName))
	return defined.GetInstallation(), err
}

// Decode reads a body, such as one that a job froze at its launch. No body gives an empty definition.
func (s *Store) Decode(ctx context.Context, body *storev1.Content) (*outlastv1.Definition, error) {
	if cached, ok := s.large.Get(body.GetDigest()); ok {
		return cached, nil
	}
	data, err := s.blobs.Get(ctx, body)
	if err != nil {
		return nil, err
	}
	definition := &outlastv1.Definition{}
	if err := proto.Unmarshal(data, definition); err != nil {
		return nil, fmt.Errorf("decode a definition: %w", err)
	}
	if body.GetDigest() != "" {
		s.large.Add(body.GetDigest(), definition)
	}
	return definition, nil
}
