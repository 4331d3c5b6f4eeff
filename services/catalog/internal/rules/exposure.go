package rules

import (
	"maps"
	"slices"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// An exposure says what the author of a template could get at. That is all that its own jobs run with, and all
// that those of any workflow around it do: a workflow's variables, and the artifacts of one of its nodes, go to
// the other nodes whether or not their templates ask.
type exposure struct {
	catalog access.Catalog
	// users has the definitions that name each, in order.
	users  map[Key][]Key
	lacked map[reacher][]access.Resource
}

type reacher struct {
	rights *access.Rights
	from   Key
}

func newExposure(c Catalog) *exposure {
	e := &exposure{
		catalog: func(ref record.Ref) *outlastv1.Definition { return c[Key(ref)].def },
		users:   map[Key][]Key{}, lacked: map[reacher][]access.Resource{},
	}
	for key, outline := range c {
		for _, used := range outline.uses {
			e.users[used] = append(e.users[used], key)
		}
	}
	for _, users := range e.users {
		slices.SortFunc(users, Key.Compare)
	}
	return e
}

func (p *Plan) exposureAfter() *exposure {
	after := make(Catalog, len(p.stored))
	for key := range p.keys {
		after[key] = p.outline(key)
	}
	return newExposure(after)
}

func (p *Plan) exposureBefore() *exposure {
	before := maps.Clone(p.stored)
	maps.Copy(before, p.pruned)
	return newExposure(before)
}

// around returns a definition, and then those that name it, directly or not.
func (e *exposure) around(key Key) []Key {
	found, seen := []Key{key}, map[Key]bool{key: true}
	for i := 0; i < len(found); i++ {
		for _, user := range e.users[found[i]] {
			if !seen[user] {
				seen[user], found = true, append(found, user)
			}
		}
	}
	return found
}

// lacking returns what a template reaches, or a schedule gives, on which some rights do not include use.
func (e *exposure) lacking(rights *access.Rights, key Key) []access.Resource {
	lacked, known := e.lacked[reacher{rights, key}]
	if !known {
		ref := record.Ref(key)
		_, reached := e.catalog.Reach(ref)
		reached = append(reached, e.catalog.Equipment(ref, e.catalog(ref).GetSchedule())...)
		lacked = slices.DeleteFunc(reached, func(r access.Resource) bool { return rights.Has(access.Use, r.Ref) })
		e.lacked[reacher{rights, key}] = lacked
	}
	return lacked
}

// beyond returns what a template's author could get at and may not use. What a schedule gives is left out: like
// one who launches, its author has chosen to trust the template as it is.
func (e *exposure) beyond(author *access.Rights, key Key) (lacked []access.Resource) {
	for _, workflow := range e.around(key) {
		if isTemplate(workflow.Kind) {
			lacked = append(lacked, e.lacking(author, workflow)...)
		}
	}
	return lacked
}

// CheckAuthors refuses a plan that would bring something new within reach of a stored template whose last author may
// not use it. Otherwise a workflow could lie in wait for a credential that one of its templates gets later.
// It holds for a superuser's plans too. Whoever applies that template along with the rest vouches for it.
func (p *Plan) CheckAuthors(caller Caller, oidcGroups func(account string) []string) error {
	watched := p.watchedTemplates(caller)
	if len(watched) == 0 {
		return nil
	}
	before, after := p.exposureBefore(), p.exposureAfter()
	roster, authors := access.NewRoster(p.After()), map[string]*access.Rights{}
	var problems manifest.Problems
	for _, key := range watched {
		author := p.stored[key].author
		if authors[author] == nil {
			authors[author] = roster.Rights(author, oidcGroups(author))
		}
		had := map[record.Ref]bool{}
		for _, old := range before.beyond(authors[author], key) {
			had[old.Ref] = true
		}
		for _, gained := range after.beyond(authors[author], key) {
			if !had[gained.Ref] && p.exists(Key(gained.Ref)) {
				had[gained.Ref] = true
				p.refuseGain(&problems, caller, key, gained)
			}
		}
	}
	return problems.Err()
}

// watchedTemplates returns, in order, the stored templates that others have written and that the plan could bear on.
func (p *Plan) watchedTemplates(caller Caller) []Key {
	touched, watched := map[string]bool{}, map[Key]bool{}
	for key := range p.applied {
		if isTemplate(key.Kind) || key.Kind == inventory {
			touched[key.Organization] = true
		}
	}
	for key, outline := range p.stored {
		trusted := outline.author == account.Admin || outline.author == caller.Name && caller.IsSuperuser()
		if isTemplate(key.Kind) && touched[key.Organization] && p.applied[key] == nil && !trusted {
			watched[key] = true
		}
	}
	return slices.SortedFunc(maps.Keys(watched), Key.Compare)
}

func (p *Plan) refuseGain(problems *manifest.Problems, caller Caller, key Key, gained access.Resource) {
	var doc *outlastv1.Document
	if d := p.applied[Key(gained.NamedBy)]; d != nil {
		doc = d.doc
	}
	what := "some " + definition.KindWords(gained.Kind)
	if caller.Sees(gained.Ref) {
		what = Key(gained.Ref).String()
	}
	if p.stored[key].hidden {
		problems.Add(doc, "", "%s would come within reach of %s, whose author may not use it; ask %s", what, unseen, access.Giver(record.Ref(key)))
		return
	}
	problems.Add(doc, "", "%s would come within reach of %s, which %s last changed and could have made to reveal or misuse it; "+
		"give them the role use on it, or read that template and apply it together with this", what, key, p.stored[key].author)
}

// Widens reports whether a template names a credential or a template that it did not.
func Widens(old, def *outlastv1.Definition) bool {
	if !isTemplate(def.GetKind()) {
		return false
	}
	had := map[Key]bool{}
	for ref := range references(old) {
		had[ref.key] = true
	}
	for ref := range references(def) {
		if (ref.key.Kind == credentialKind || isTemplate(ref.key.Kind)) && !had[ref.key] {
			return true
		}
	}
	return false
}
