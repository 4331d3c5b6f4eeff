package accounts

import (
	"log/slog"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/password"
	"github.com/outlast-run/outlast/services/catalog/internal/sso"
)

type server struct {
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

func newServer(j *journal.Journal, definitions *definition.Store, directory *access.Directory, keeper *secret.Keeper,
	passwords *password.Hasher, log *slog.Logger,
) *server {
	return &server{
		journal: j, definitions: definitions, directory: directory, keeper: keeper, passwords: passwords, log: log,
		byPassword: newTurnstile(j, passwordsAtOnce), byCode: newTurnstile(j, codesAtOnce),
	}
}

func isDisabled(def *outlastv1.Definition) bool {
	return def.GetUser().GetDisabled() || def.GetServiceAccount().GetDisabled()
}
