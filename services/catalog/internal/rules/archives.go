package rules

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/outlast-run/outlast/internal/archive"
	"github.com/outlast-run/outlast/internal/suggest"
)

// An archiveUse is what an apply newly asks of one archive.
type archiveUse struct {
	holder *draft // a definition that comes to name it, if any
	needs  []pathNeed
}

// A pathNeed is a playbook or an inventory that one definition needs in the files of another, or its own.
type pathNeed struct {
	user, holder Key
	field, path  string
}

func pathsOf(key Key, o Outline) (needs []pathNeed) {
	add := func(field, path, projectName string) {
		if projectName != "" && isInside(path) {
			needs = append(needs, pathNeed{key, keyOf(project, key.Organization, projectName), field, path})
		}
	}
	t, inv := o.def.GetJobTemplate(), o.def.GetInventory()
	add("playbook", t.GetPlaybook(), t.GetProject())
	add("path", inv.GetPath(), inv.GetProject())
	for i, source := range inv.GetSources() {
		add(fmt.Sprintf("sources[%d].source_path", i), source.GetSourcePath(), source.GetSourceProject())
	}
	if inv.GetProject() == "" && isInside(inv.GetArchiveEntry()) {
		needs = append(needs, pathNeed{key, key, "archive_entry", inv.GetArchiveEntry()})
	}
	return needs
}

// findArchiveUses leaves out what was checked when it was stored, so an apply that changes nothing
// reads no archive.
func (p *Plan) findArchiveUses(touched []Key) {
	use := func(digest string) *archiveUse {
		if p.archives[digest] == nil {
			p.archives[digest] = &archiveUse{}
		}
		return p.archives[digest]
	}
	for _, d := range p.drafts {
		if digest := d.outline.archive(); digest != "" && digest != p.stored[d.key].archive() && use(digest).holder == nil {
			use(digest).holder = d
		}
	}
	for _, key := range slices.Concat(slices.SortedFunc(maps.Keys(p.applied), Key.Compare), touched) {
		before := pathsOf(key, p.stored[key])
		for _, need := range pathsOf(key, p.outline(key)) {
			if digest := p.outline(need.holder).archive(); digest != "" && (digest != p.stored[need.holder].archive() || !slices.Contains(before, need)) {
				use(digest).needs = append(use(digest).needs, need)
			}
		}
	}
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
	need := use.needs[0]
	p.applied[need.user].fail(need.field, "%v; apply %s again", cause, need.holder)
}

// CheckArchive checks that one of the Archives has every path that is needed of it.
func (p *Plan) CheckArchive(digest string, files *archive.Listing) {
	for _, need := range p.archives[digest].needs {
		fits := func(name string) bool { return files.IsFile(name) || need.user.Kind == inventory && files.IsDir(name) }
		if fits(need.path) {
			continue
		}
		candidates := func(yield func(string) bool) {
			for name := range files.Paths() {
				if fits(name) && !yield(name) {
					return
				}
			}
		}
		if d := p.applied[need.user]; d != nil {
			d.fail(need.field, "%s has no file %.200q; %s", need.holder, need.path,
				suggest.Or("give a path relative to its top folder, or add the file and apply it again", path.Clean(need.path), candidates))
		} else {
			p.applied[need.holder].fail("path", "no longer has %.200q, which %s uses; put it back, or change or delete that definition", need.path, need.user)
		}
	}
}
