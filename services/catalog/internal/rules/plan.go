// Package rules decides whether definitions may be stored or deleted. It does no I/O: the stored
// catalog and the listings of archives come in as values.
package rules

import (
	"cmp"
	"iter"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxName keeps the keys of records small.
const maxName = definition.MaxNameBytes

// A Plan is an apply under review. Check starts it, CheckArchive continues it for each of its
// Archives, and Result ends it.
type Plan struct {
	// stored lacks what is pruned.
	stored, pruned Catalog
	// listings stand in for the archives that a dry run has not uploaded.
	listings map[string]*outlastv1.ArchiveListing
	drafts   []*draft
	applied  map[Key]*draft
	archives map[string]*archiveUse
	problems manifest.Problems
	// nestsSoundly says that a descent through nested workflows ends, and soon.
	nestsSoundly bool
	passwords    passwordSearch
	lostLimits   map[descent][]Key
	// keyRounds counts the work spent on trying the passphrases of SSH keys.
	keyRounds int
}

// A draft is one document, with its definition on the way to the stored form.
type draft struct {
	doc      *outlastv1.Document
	def      *outlastv1.Definition
	key      Key
	outline  Outline
	problems *manifest.Problems
	// changed says that it replaces a definition with another outline.
	changed bool
	// secrets are its Values that are to be sealed, by path.
	secrets map[string]*outlastv1.Value
}

func (d *draft) fail(field, format string, args ...any) {
	d.problems.Add(d.doc, field, format, args...)
}

// Check reviews documents by themselves and against the stored catalog. It changes neither.
func Check(documents []*outlastv1.Document, stored Catalog) *Plan {
	return CheckApply(&outlastv1.ApplyRequest{Documents: documents}, nil, stored)
}

// CheckApply is Check for a whole request, which prunes the organizations that PruneScope gave.
func CheckApply(request *outlastv1.ApplyRequest, pruning []string, stored Catalog) *Plan {
	p := &Plan{
		stored: stored, listings: request.GetListings(),
		applied: map[Key]*draft{}, archives: map[string]*archiveUse{}, lostLimits: map[descent][]Key{}, passwords: newPasswordSearch(),
	}
	for _, doc := range request.GetDocuments() {
		p.admit(doc)
	}
	p.prune(pruning)
	room, compiled := maxVariables, conditions{errors: map[scoped]error{}}
	for _, d := range p.drafts {
		d.checkValues(&room)
		p.checkReferences(d)
		p.settleTemplateKinds(d)
		d.checkSecrets()
		d.checkSpec()
		d.checkSurvey()
		d.checkTriggers()
		d.checkNotifications()
		d.checkAccount()
		d.checkRoles()
		compiled.check(d)
		d.outline = OutlineOf(d.def)
	}
	p.nestsSoundly = p.checkNesting()
	for _, d := range p.drafts {
		p.checkCredential(d)
		crossCheck{Plan: p, key: d.key, draft: d}.check(d.def)
	}
	touched := p.findTouched()
	for _, key := range touched {
		crossCheck{Plan: p, key: key}.check(p.stored[key].def)
	}
	p.findArchiveUses(touched)
	return p
}

// Result returns the definitions to store, in the order of the documents, or an error with a line
// for each problem.
func (p *Plan) Result() ([]*outlastv1.Definition, error) {
	if err := p.problems.Err(); err != nil {
		return nil, err
	}
	defs := make([]*outlastv1.Definition, len(p.drafts))
	for i, d := range p.drafts {
		defs[i] = d.def
	}
	return defs, nil
}

// IsListed tells whether a dry run describes an archive in place of uploading it. No blob is then read for that digest.
func (p *Plan) IsListed(digest string) bool { return p.listings[digest] != nil }

// After yields the outline of every definition that there will be after the apply.
func (p *Plan) After() iter.Seq[*outlastv1.Definition] {
	return func(yield func(*outlastv1.Definition) bool) {
		for key := range p.keys {
			if !yield(p.outline(key).def) {
				return
			}
		}
	}
}

// admit settles which definition a document is.
func (p *Plan) admit(doc *outlastv1.Document) {
	def := proto.CloneOf(cmp.Or(doc.GetDefinition(), &outlastv1.Definition{}))
	d := &draft{
		doc:      &outlastv1.Document{Definition: def, File: doc.GetFile(), Line: doc.GetLine(), FieldLines: doc.GetFieldLines()},
		def:      def,
		problems: &p.problems,
	}
	kind := manifest.KindOf(def)
	if kind == 0 {
		d.fail("spec", "missing, or of a kind that this server does not know; give a field such as job_template, or upgrade the server")
		return
	}
	if def.Kind != 0 && def.Kind != kind {
		d.fail("kind", "does not agree with the spec, which is that of a %s; leave it out", manifest.KindName(kind))
	}
	def.Kind = kind
	if kind == installation {
		d.checkInstallation()
	}
	if kind == organization {
		if def.Organization != "" && def.Organization != def.Name {
			d.fail("organization", "an Organization belongs to itself; leave this out")
		}
		def.Organization = def.Name
	} else {
		def.Organization = cmp.Or(def.Organization, definition.DefaultOrganization)
		d.checkName("organization", def.Organization)
	}
	d.key = keyOf(kind, def.Organization, def.Name)
	p.drafts = append(p.drafts, d)

	if !d.checkName("name", def.Name) {
		return
	}
	if owner := p.stored[d.key].def.GetOrganization(); owner != "" && owner != def.Organization {
		d.fail("name", "organization %.80q has %s of this name, and all organizations share these names; "+
			"use that one, or choose another name", owner, withArticle(kind))
	}
	switch first := p.applied[d.key]; {
	case first == nil:
		p.applied[d.key] = d
	case first.doc.File != "":
		d.fail("name", "already defined at %s:%d; rename or remove one of the two", first.doc.File, first.doc.Line)
	default:
		d.fail("name", "defined twice in this apply; rename or remove one of the two")
	}
}

func withArticle(kind outlastv1.DefinitionKind) string {
	if kind == instanceGroup {
		return "an " + manifest.KindName(kind)
	}
	return "a " + manifest.KindName(kind)
}

func (d *draft) checkInstallation() {
	if d.def.Name = cmp.Or(d.def.Name, definition.InstallationName); d.def.Name != definition.InstallationName {
		d.fail("name", "there is only one Installation; name it %s", definition.InstallationName)
	}
	if cmp.Or(d.def.Organization, definition.DefaultOrganization) != definition.DefaultOrganization {
		d.fail("organization", "an Installation is for all organizations; leave this out")
	}
}

func (d *draft) checkName(field, name string) bool {
	switch {
	case strings.TrimSpace(name) == "":
		d.fail(field, "missing; give it one")
	case len(name) > maxName:
		d.fail(field, "takes %d bytes, and the limit is %d; shorten it", len(name), maxName)
	default:
		return true
	}
	return false
}

// outline returns a definition's outline as it will be after the apply.
func (p *Plan) outline(key Key) Outline {
	if d := p.applied[key]; d != nil {
		return d.outline
	}
	return p.stored[key]
}
