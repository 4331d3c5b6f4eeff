package archive

import (
	"archive/tar"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const gitFolder = ".git"

// A walker turns a tree into tar headers, in order of name.
type walker struct {
	visit func(header *tar.Header, source string) error
	// reach is where links may be followed to. Empty means that every link is kept as it is.
	reach  string
	screen Screen
	// grafts are the folder being packed, and then each linked folder that the walk is now inside.
	grafts []graft
}

// A graft is a folder on disk and its place in the archive.
type graft struct {
	source, name string
	only         []string // empty means all of its entries
}

// holds tells whether a clean path, relative to the graft, is packed with it.
func (g graft) holds(relative string) bool {
	parts := strings.Split(filepath.ToSlash(relative), "/")
	return filepath.IsLocal(relative) && !slices.Contains(parts, gitFolder) &&
		(len(g.only) == 0 || slices.Contains(g.only, parts[0]))
}

func (w *walker) walk(dir string, names []string) error {
	w.grafts = []graft{{source: dir, only: names}}
	if len(names) == 0 {
		return w.children(dir, "")
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !filepath.IsLocal(name) || name != filepath.Base(name) || name == "." {
			return fmt.Errorf("%q is not the name of an entry directly in %s", name, dir)
		}
		if err := w.entry(filepath.Join(dir, name), name); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) children(dir, name string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(err)
	}
	for _, entry := range entries {
		if entry.Name() == gitFolder {
			continue
		}
		if err := w.entry(filepath.Join(dir, entry.Name()), path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) entry(source, name string) error {
	info, err := os.Lstat(source)
	if err != nil {
		return unreadable(err)
	}
	mode := int64(info.Mode().Perm())
	switch info.Mode().Type() {
	case 0:
		if w.screen != nil {
			if pack, err := w.screen(source, info); !pack || err != nil {
				return err
			}
		}
		return w.visit(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: info.Size()}, source)
	case fs.ModeDir:
		if err := w.visit(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode}, source); err != nil {
			return err
		}
		return w.children(source, name)
	case fs.ModeSymlink:
		return w.link(source, name)
	case fs.ModeSocket:
		return special(source, "socket")
	case fs.ModeNamedPipe:
		return special(source, "named pipe")
	default:
		return special(source, "device")
	}
}

func special(source, what string) error {
	return fmt.Errorf("%s is a %s, and only files, folders and links can be packed; move it out of the folder", source, what)
}

func (w *walker) link(source, name string) error {
	text, err := os.Readlink(source)
	if err != nil {
		return err
	}
	linkTo := func(text string) error {
		return w.visit(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Mode: 0o777, Linkname: filepath.ToSlash(text)}, source)
	}
	if w.reach == "" || w.staysInGraft(source, text) {
		return linkTo(text)
	}
	target, err := filepath.EvalSymlinks(source)
	if err != nil {
		return linkTo(text) // It leads nowhere in a terminal either.
	}
	for _, g := range w.grafts {
		if relative, err := filepath.Rel(g.source, target); err == nil && g.holds(relative) {
			text, err := filepath.Rel(path.Dir(name), filepath.Join(g.name, relative))
			if err != nil {
				return err
			}
			return linkTo(text)
		}
	}
	if relative, err := filepath.Rel(w.reach, target); err != nil || !filepath.IsLocal(relative) {
		return fmt.Errorf("%s is a link to %s, which is outside %s, so a node would not have it; "+
			"replace the link with a copy of its target, or move it out of the folder", source, target, w.reach)
	}
	w.grafts = append(w.grafts, graft{source: target, name: name})
	defer func() { w.grafts = w.grafts[:len(w.grafts)-1] }()
	return w.entry(target, name)
}

// staysInGraft tells whether a link's text means the same in the archive as on disk.
func (w *walker) staysInGraft(source, text string) bool {
	// After a name, which may itself be a link, ".." could lead anywhere.
	if filepath.IsAbs(text) || strings.Contains(strings.TrimLeft(text, "./")+"/", "/../") {
		return false
	}
	g := w.grafts[len(w.grafts)-1]
	dir, err := filepath.Rel(g.source, filepath.Dir(source))
	return err == nil && g.holds(filepath.Join(dir, text))
}
