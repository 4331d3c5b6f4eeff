// Package accounts logs people in, manages their tokens, and tells callers who they are.
//
// It reacts only to tokens and counts of failed logins, which it removes once they lapse.
package accounts

import (
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Module serves AccountService and AccessService, inside the catalog's module.
var Module = fx.Options(
	fx.Provide(fx.Private, access.NewDirectory, newServer),
	fx.Invoke(removeLapsed, func(network *rpc.Network, s *server) {
		outlastv1.RegisterAccountServiceServer(network.Server(cluster.Catalog), s)
		outlastv1.RegisterAccessServiceServer(network.Server(cluster.Catalog), &callerServer{journal: s.journal, directory: s.directory})
	}),
)
