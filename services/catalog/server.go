package catalog

import (
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/outlast-run/outlast/internal/archive"
	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/password"
)

// keptListings spares an apply that is decided again, or the next one, from reading its archives again.
const keptListings = 8

type server struct {
	outlastv1.UnimplementedCatalogServiceServer
	bus         *bus.Bus
	journal     *journal.Journal
	blobs       *blob.Store
	definitions *definition.Store
	keeper      *secret.Keeper
	passwords   *password.Hasher
	listings    *lru.Cache[string, *archive.Listing]
	outlined    atomic.Pointer[outlined]
}

func newServer(b *bus.Bus, j *journal.Journal, blobs *blob.Store, definitions *definition.Store, keeper *secret.Keeper, passwords *password.Hasher,
) (*server, error) {
	listings, err := lru.New[string, *archive.Listing](keptListings)
	s := &server{bus: b, journal: j, blobs: blobs, definitions: definitions, keeper: keeper, passwords: passwords, listings: listings}
	s.outlined.Store(&outlined{})
	return s, err
}
