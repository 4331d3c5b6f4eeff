package rules

import (
	"maps"
	"path"
	"slices"

	"github.com/outlast-run/outlast/pkg/archive"
	"github.com/outlast-run/outlast/pkg/suggest"
)

// An archiveUse is what an apply newly asks of one archive.
type archiveUse struct {
	holder *draft // a definition that comes to name it, if any
	users  []Key  // those whose playbook or inventory must be in it
}

// findArchiveUses leaves out what was checked when it was stored, so an apply that changes nothing
// reads no archive.
func (p *Plan) findArchiveUses() {
	use := func(digest string) *archiveUse {
		if p.archives[digest] == nil {
			p.archives[digest] = &archiveUse{}
		}
		return p.archives[digest]
	}
	for _, d := range p.drafts {
		if digest := d.outline.archive; digest != "" && digest != p.stored[d.key].archive && use(digest).holder == nil {
			use(digest).holder = d
		}
	}
	for key := range p.keys {
		now, before := p.outline(key), p.stored[key]
		digest := p.outline(container(key, now)).archive
		if digest != "" && isInside(now.path) && (now.path != before.path || digest != p.stored[container(key, before)].archive) {
			use(digest).users = append(use(digest).users, key)
		}
	}
}

// container returns the definition whose archive holds an outline's path.
func container(key Key, o Outline) Key {
	if o.project != "" {
		return keyOf(project, key.Organization, o.project)
	}
	return key
}

// Archives returns the digests of the archives that must be looked into.
func (p *Plan) Archives() []string {
	return slices.Sorted(maps.Keys(p.archives))
}

// RefuseArchive notes that one of the Archives is missing, or is no archive.
func (p *Plan) RefuseArchive(digest string, cause error) {
	use := p.archives[digest]
	if use.holder != nil {
		use.holder.fail("archive", "%v; upload it again: `outlast apply` does so for a `path` given without `archive`", cause)
		return
	}
	// Its holder is unchanged, so what changed is one of its users.
	key := slices.MinFunc(use.users, Key.Compare)
	p.problems.Add(p.applied[key].doc, "project", "%v; apply %s again", cause, label(container(key, p.outline(key))))
}

// CheckArchive checks that one of the Archives has every path that is needed of it.
func (p *Plan) CheckArchive(digest string, files *archive.Listing) {
	users := p.archives[digest].users
	slices.SortFunc(users, Key.Compare)
	for _, key := range users {
		outline := p.outline(key)
		fits := func(name string) bool { return files.IsFile(name) || key.Kind == inventory && files.IsDir(name) }
		if fits(outline.path) {
			continue
		}
		candidates := func(yield func(string) bool) {
			for name := range files.Paths() {
				if fits(name) && !yield(name) {
					return
				}
			}
		}
		holder, field := container(key, outline), "path"
		switch {
		case key.Kind == jobTemplate:
			field = "playbook"
		case holder == key:
			field = "archive_entry"
		}
		if d := p.applied[key]; d != nil {
			d.fail(field, "%s has no file %.200q; %s", label(holder), outline.path,
				suggest.Or("give a path relative to its top folder, or add the file and apply it again", path.Clean(outline.path), candidates))
		} else {
			p.applied[holder].fail("path", "no longer has %.200q, which %s uses; put it back, or change or delete that definition", outline.path, label(key))
		}
	}
}
