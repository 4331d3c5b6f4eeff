package rules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// prunable leaves out the kinds that other organizations may rely on without naming them.
func prunable(key Key) bool { return key.Organization != "" && key.Kind != installation }

// PruneScope returns the organizations that a request prunes. It looks at nothing that is stored.
func PruneScope(request *outlastv1.ApplyRequest) ([]string, error) {
	named := slices.Compact(slices.Sorted(slices.Values(request.GetPruneOrganizations())))
	if !request.GetPrune() {
		if len(named) > 0 {
			return nil, errors.New("an organization is named for a prune, and there is none; add --prune, or leave it out")
		}
		return nil, nil
	}
	present := map[string]bool{}
	for _, doc := range request.GetDocuments() {
		def := cmp.Or(doc.GetDefinition(), &outlastv1.Definition{})
		if key := keyOf(manifest.KindOf(def), def.Organization, def.Name); key.Kind == organization {
			present[key.Name] = true
		} else if prunable(key) {
			present[key.Organization] = true
		}
	}
	for _, name := range named {
		if !present[name] {
			return nil, fmt.Errorf("the files have nothing of organization %.80q that a prune covers; check their paths and that name. "+
				"To empty it, apply its `kind: Organization` alone", name)
		}
	}
	switch all := slices.Sorted(maps.Keys(present)); {
	case len(named) > 0:
		return named, nil
	case len(all) == 0:
		return nil, errors.New("the files have only kinds that all organizations share, which are never pruned; leave --prune out")
	case len(all) > 1:
		return nil, fmt.Errorf("the files have definitions of the organizations %.80q; name each one to prune with --organization", all[:min(len(all), 10)])
	default:
		return all, nil
	}
}

// prune takes out of the stored catalog what has left the documents, so that every other rule sees it gone.
func (p *Plan) prune(organizations []string) {
	if len(organizations) == 0 {
		return
	}
	p.stored, p.pruned = maps.Clone(p.stored), Catalog{}
	for key, outline := range p.stored {
		if prunable(key) && p.applied[key] == nil && slices.Contains(organizations, key.Organization) {
			p.pruned[key] = outline
			delete(p.stored, key)
		}
	}
	for _, user := range slices.SortedFunc(maps.Keys(p.stored), Key.Compare) {
		for _, used := range p.stored[user].uses {
			if p.applied[user] != nil || !p.prunes(used) {
				continue
			}
			by := "the stored " + user.String()
			if p.stored[user].hidden {
				by = unseen
			}
			p.problems.Add(nil, "", "prune would delete %s, which %s uses; put it back in the files, or change that one", used, by)
		}
	}
}

// prunes tells whether any of some definitions is pruned.
func (p *Plan) prunes(keys ...Key) bool {
	return slices.ContainsFunc(keys, func(key Key) bool { return p.pruned[key].def != nil })
}

// Pruned returns what the apply deletes, in order.
func (p *Plan) Pruned() []Key { return slices.SortedFunc(maps.Keys(p.pruned), Key.Compare) }

// PrunesAll tells whether the documents have none of an organization's stored definitions, as when they are the wrong ones.
func (p *Plan) PrunesAll(organization string) bool {
	for key := range p.stored {
		if prunable(key) && key.Organization == organization {
			return false
		}
	}
	return len(p.pruned) > 0
}

// Spared returns, in order, the definitions of some organizations that only their kind keeps from being pruned, and that the caller sees.
func (p *Plan) Spared(organizations []string) (spared []*outlastv1.Applied) {
	if len(organizations) == 0 {
		return nil
	}
	for _, key := range slices.SortedFunc(maps.Keys(p.stored), Key.Compare) {
		owner := cmp.Or(p.stored[key].def.GetOrganization(), definition.DefaultOrganization)
		if p.applied[key] == nil && !p.stored[key].hidden && key.Kind != installation && key.Kind != organization && slices.Contains(organizations, owner) {
			spared = append(spared, &outlastv1.Applied{Kind: key.Kind, Name: key.Name, Organization: owner, Change: outlastv1.Applied_unchanged})
		}
	}
	return spared
}
