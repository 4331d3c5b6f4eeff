package catalog

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/accounts"
	"github.com/outlast-run/outlast/services/catalog/internal/password"
)

// Module is the catalog service.
var Module = service.Module(cluster.Catalog,
	[]journal.Kind{record.Definitions, record.Names, record.Guards, record.Checkouts, record.Facts, record.Passes, record.Tokens, record.Passwords, record.LoginLinks, record.OIDCUsers, record.LoginFailures},
	fx.Provide(fx.Private, password.NewHasher, newServer, newKeyServer),
	accounts.Module,
	fx.Invoke(func(network *rpc.Network, s *server, keys *keyServer) {
		outlastv1.RegisterKeyServiceServer(network.Server(cluster.Catalog), keys)
		outlastv1.RegisterCatalogServiceServer(network.Server(cluster.Catalog), s)
		clusterv1.RegisterAgentServiceServer(network.Server(cluster.Catalog), downloads{journal: s.journal, blobs: s.blobs})
	}),
)
