package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxLostSecrets = 1000

type keyServer struct {
	outlastv1.UnimplementedKeyServiceServer
	journal     *journal.Journal
	definitions *definition.Store
	keeper      *secret.Keeper
	members     *cluster.Membership
	checkups    *service.Checkups
	replica     service.Replica
}

func newKeyServer(j *journal.Journal, definitions *definition.Store, keeper *secret.Keeper, members *cluster.Membership,
	checkups *service.Checkups, replica service.Replica,
) *keyServer {
	return &keyServer{journal: j, definitions: definitions, keeper: keeper, members: members, checkups: checkups, replica: replica}
}

func (s *keyServer) GetKey(ctx context.Context, _ *outlastv1.GetKeyRequest) (*outlastv1.GetKeyResponse, error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	key, err := s.describe(ctx)
	return &outlastv1.GetKeyResponse{Key: key}, err
}

func (s *keyServer) describe(ctx context.Context) (*outlastv1.Key, error) {
	ring := secret.Keyring(s.journal)
	held, err := s.keeper.FileKeyIDs()
	if err != nil {
		return nil, refusedKey("%v; give the catalog its --key-file", err)
	}
	key := &outlastv1.Key{Id: secret.KeyID(ring), Since: ring.GetSince()}
	if key.NextId, err = s.keeper.NextKeyID(ring); err != nil {
		return nil, refusedKey("%v", err)
	}
	if slices.ContainsFunc(ring.GetKeys(), func(dataKey *storev1.DataKey) bool { return !slices.Contains(held, dataKey.KeyId) }) {
		key.LostSecrets, err = s.lostSecrets(ctx, ring, held)
	}
	return key, err
}

func (s *keyServer) lostSecrets(ctx context.Context, ring *storev1.Keyring, held []string) (lost []*outlastv1.LostSecret, err error) {
	records := maps.Collect(record.Definitions.All(s.journal))
	for _, ref := range slices.SortedFunc(maps.Keys(records), compareRefs) {
		if ref.Kind == outlastv1.DefinitionKind_user { // Its password is a hash.
			continue
		}
		def, err := s.definitions.Decode(ctx, records[ref].GetBody())
		if err != nil {
			return nil, err
		}
		for path, value := range secret.Values(def) {
			if id := secret.KeyIDFor(ring, value); id != "" && !slices.Contains(held, id) && len(lost) < maxLostSecrets {
				lost = append(lost, &outlastv1.LostSecret{Kind: def.Kind, Name: def.Name, Organization: def.Organization, Field: path, KeyId: id})
			}
		}
	}
	return lost, nil
}

func (s *keyServer) RotateKey(ctx context.Context, _ *outlastv1.RotateKeyRequest) (*outlastv1.RotateKeyResponse, error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	next, err := s.nextKey(secret.Keyring(s.journal))
	if err == nil {
		err = s.checkEveryReplicaHas(ctx, next)
	}
	if err == nil {
		err = s.journal.Update(ctx, func(tx *journal.Tx) error { return s.keeper.Rotate(tx, next) })
	}
	if err != nil {
		return nil, err
	}
	key, err := s.describe(ctx)
	return &outlastv1.RotateKeyResponse{Key: key}, err
}

// nextKey makes one if it must, and no other process reads the key file.
func (s *keyServer) nextKey(ring *storev1.Keyring) (string, error) {
	if ring != nil {
		if err := s.keeper.Has(secret.KeyID(ring)); err != nil {
			return "", refusedKey("secrets are stored under the key %s: %v; put it back, before the new one", secret.KeyID(ring), err)
		}
	}
	next, err := s.keeper.NextKeyID(ring)
	switch {
	case err != nil:
		return "", refusedKey("%v; give the catalog its --key-file", err)
	case next != "":
		return next, nil
	case s.replica.Listener != nil:
		return "", refusedKey("the catalog's key file has no new key; add one with `outlast key new FILE`, give that file to every replica, and rotate again")
	}
	if next, err = secret.AddKey(s.replica.KeyFile); err != nil {
		return "", refusedKey("%v; add one with `outlast key new FILE`, and rotate again", err)
	}
	return next, nil
}

// checkEveryReplicaHas keeps a rotation from locking one out.
func (s *keyServer) checkEveryReplicaHas(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	var lacking []string
	members, _ := s.members.All()
	for _, member := range members {
		if !slices.ContainsFunc(member.Services, func(name string) bool { return cluster.Service(name).HoldsKey() }) {
			continue
		}
		name := fmt.Sprintf("%s %s on %s", member.Services[0], member.Replica, member.Host)
		checkup, err := s.checkups.Ask(ctx, member.Replica)
		if err != nil {
			return refusedKey("%s does not say whether it has the key %s; rotate again once it answers, or has left `outlast services`", name, id)
		}
		if !slices.Contains(checkup.KeyIds, id) {
			lacking = append(lacking, name)
		}
	}
	if len(lacking) > 0 {
		return refusedKey("the new key %s is not yet in the key file of %.2000s; give them the same file, and rotate again", id, strings.Join(lacking, ", "))
	}
	return nil
}

func refusedKey(format string, args ...any) error {
	return status.Errorf(codes.FailedPrecondition, format, args...)
}
