package catalog

import (
	"github.com/outlast-run/outlast/internal/definition"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/rules"
)

// A Rehearsal holds definitions to the rules of apply, with no server, starting from an empty catalog. It looks
// into no archive, checks no role, and takes `$encrypted$` for a sound secret. Its zero value is ready.
type Rehearsal struct {
	stored rules.Catalog
}

// Check returns the error that an apply of some definitions would.
func (r *Rehearsal) Check(defs ...*outlastv1.Definition) error {
	_, err := r.review(defs)
	return err
}

// Apply is Check, and lets later definitions refer to these if they pass.
func (r *Rehearsal) Apply(defs ...*outlastv1.Definition) error {
	settled, err := r.review(defs)
	if r.stored == nil {
		r.stored = rules.Catalog{}
	}
	for _, def := range settled {
		r.stored[rules.Key(definition.RefTo(def.Kind, def.Organization, def.Name))] = rules.OutlineOf(def)
	}
	return err
}

func (r *Rehearsal) review(defs []*outlastv1.Definition) ([]*outlastv1.Definition, error) {
	documents := make([]*outlastv1.Document, len(defs))
	for i, def := range defs {
		documents[i] = &outlastv1.Document{Definition: def}
	}
	return rules.Check(documents, r.stored).Result()
}
