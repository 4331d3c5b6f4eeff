package catalog

import (
	"context"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/rules"
)

// seal puts a plan's secrets in their stored form. It tells whether a text is the stored one, so the caller must be
// known to have the right to set them.
func (s *server) seal(ctx context.Context, tx *journal.Tx, plan *rules.Plan) error {
	for def, secrets := range plan.Secrets() {
		old, err := s.definitions.Get(ctx, tx, definition.RefTo(def.Kind, def.Organization, def.Name))
		if err != nil {
			return err
		}
		stored, kept := secret.Counterparts(def, old), map[string]*outlastv1.Value{}
		for path, value := range secrets {
			if text := value.GetValue(); text == secret.Hidden {
				value.Sealed, kept[path] = stored[path].GetSealed(), value
			} else if value.Sealed, err = s.sealed(ctx, tx, def, stored[path], text); err != nil {
				return err
			}
			value.Value = nil
		}
		if len(kept) > 0 {
			plan.CheckKept(def, old, kept)
		}
	}
	return nil
}

// sealed gives a secret that has not changed the bytes that it had, so that its definition has not changed either.
func (s *server) sealed(ctx context.Context, tx *journal.Tx, def *outlastv1.Definition, stored *outlastv1.Value, text string) ([]byte, error) {
	if def.GetUser() != nil {
		return s.passwords.Seal(ctx, def.Name, stored.GetSealed(), text)
	}
	if opened, err := s.keeper.Open(tx, def.Organization, stored); err == nil && stored.GetSealed() != nil && opened == text {
		return stored.Sealed, nil
	}
	value, err := s.keeper.Seal(tx, def.Organization, text)
	return value.GetSealed(), err
}
