// Package service is what the fx modules of the services share: a process's journal, blobs,
// membership and gRPC network, and the order in which they start and stop.
package service

import (
	"log/slog"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
)

// declaration is what a module tells its process before anything is built.
type declaration struct {
	name  cluster.Service
	reads []journal.Kind
}

// Module makes a service's fx module. reads lists the tables whose values it needs, and nil means
// all. Within the module, the log and the journal carry the service's name.
func Module(name cluster.Service, reads []journal.Kind, options ...fx.Option) fx.Option {
	return fx.Module(string(name),
		fx.Supply(fx.Annotated{Group: "services", Target: declaration{name, reads}}),
		fx.Decorate(func(log *slog.Logger) *slog.Logger { return log.With("service", name) }),
		fx.Decorate(func(j *journal.Journal) *journal.Journal { return j.As(string(name)) }),
		fx.Options(options...),
	)
}
