package catalog

import (
	"bytes"
	"context"
	"log/slog"

	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/password"
	"github.com/outlast-run/outlast/services/catalog/internal/sso"
)

var accounts = fx.Options(
	fx.Provide(fx.Private, password.NewHasher, newAccountServer),
	fx.Invoke(removeLapsed, func(network *rpc.Network, s *accountServer) {
		outlastv1.RegisterAccountServiceServer(network.Server(cluster.Catalog), s)
	}),
)

type accountServer struct {
	outlastv1.UnimplementedAccountServiceServer
	journal     *journal.Journal
	definitions *definition.Store
	directory   *access.Directory
	keeper      *secret.Keeper
	passwords   *password.Hasher
	log         *slog.Logger

	discovery          sso.Discovery
	byPassword, byCode *turnstile
}

func newAccountServer(j *journal.Journal, definitions *definition.Store, directory *access.Directory, keeper *secret.Keeper,
	passwords *password.Hasher, log *slog.Logger,
) *accountServer {
	return &accountServer{
		journal: j, definitions: definitions, directory: directory, keeper: keeper, passwords: passwords, log: log,
		byPassword: newTurnstile(j, passwordsAtOnce), byCode: newTurnstile(j, codesAtOnce),
	}
}

// definitionAt returns an empty definition if there is none.
func (s *accountServer) definitionAt(ctx context.Context, from journal.Reader, ref record.Ref) (*outlastv1.Definition, error) {
	return s.definitions.Decode(ctx, record.Definitions.Get(from, ref).GetBody())
}

func (s *accountServer) installation(ctx context.Context, from journal.Reader) (*outlastv1.Installation, error) {
	def, err := s.definitionAt(ctx, from, definition.RefTo(outlastv1.DefinitionKind_installation, "", definition.InstallationName))
	return def.GetInstallation(), err
}

func isDisabled(def *outlastv1.Definition) bool {
	return def.GetUser().GetDisabled() || def.GetServiceAccount().GetDisabled()
}

// endTokens ends those that a change to a definition leaves without ground. Both are nil if it is deleted.
func (s *server) endTokens(tx *journal.Tx, ref record.Ref, old, def *outlastv1.Definition) {
	samePassword := bytes.Equal(old.GetUser().GetPassword().GetSealed(), def.GetUser().GetPassword().GetSealed())
	if name := account.Name(ref); name != "" && (def == nil || isDisabled(def) || !samePassword) {
		deleteTokens(s.journal, tx, name)
	}
	sameIssuer := old.GetInstallation().GetLogin().GetOidc().GetIssuer() == def.GetInstallation().GetLogin().GetOidc().GetIssuer()
	if ref.Kind == outlastv1.DefinitionKind_installation && (def == nil || !sameIssuer) {
		for name := range oidcUsers(s.journal, tx) {
			deleteTokens(s.journal, tx, name)
		}
	}
}
