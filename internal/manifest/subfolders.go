package manifest

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// checkSubfolders is for a prune. Subfolders are not read, so it would take a manifest that has moved into one for removed.
func (b *Bundle) checkSubfolders(problems *Problems) {
	read, organizations := map[record.Ref]bool{}, map[string]bool{}
	for _, def := range b.Definitions() {
		ref := refOf(def)
		if read[ref] = true; def.Kind == outlastv1.DefinitionKind_organization {
			organizations[def.Name] = true
		} else if ref.Organization != "" {
			organizations[ref.Organization] = true
		}
	}
	covers := func(ref record.Ref) bool {
		named := len(b.PruneOrganizations) == 0 || slices.Contains(b.PruneOrganizations, ref.Organization)
		return named && organizations[ref.Organization] && ref.Kind != 0 && ref.Kind != outlastv1.DefinitionKind_installation && ref.Name != ""
	}
	for _, folder := range b.folders {
		for _, src := range sourcesBelow(folder) {
			missed := slices.IndexFunc(src.documents, func(doc document) bool { return covers(refOf(doc.Definition)) && !read[refOf(doc.Definition)] })
			if missed >= 0 && !isAmong(src.file, b.secrets.named) {
				problems.Add(src.documents[missed].Document, "",
					"is in a subfolder, which is not read, so prune would delete it; add `-f %s`, or name each file in place of %s", src.dir, folder)
			}
		}
	}
}

func refOf(def *outlastv1.Definition) record.Ref {
	return definition.RefTo(def.Kind, def.Organization, def.Name)
}

// sourcesBelow reads what it can of a folder's subfolders, at any depth.
func sourcesBelow(folder string) (sources []*source) {
	// With the separator, a link to a folder is followed too.
	top := filepath.Clean(folder) + string(filepath.Separator)
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error {
		hidden := path != top && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		} else if path == top || hidden || entry.Type().IsRegular() {
			return nil
		}
		// A link to a folder is read, but not walked, as it may lead in a circle.
		r := reader{seen: map[string]bool{}}
		r.readFolder(path)
		sources = append(sources, slices.DeleteFunc(r.sources, func(src *source) bool { return len(src.documents) == 0 })...)
		return nil
	})
	return sources
}
