package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"iter"
	"maps"
	"path"
	"strings"
)

// maxLinks is how many links Linux follows for one path.
const maxLinks = 40

// A Listing answers questions about an archive's paths as its unpacked tree would. A path that
// leaves the tree, by ".." or by a link, names nothing.
type Listing struct {
	entries map[string]listed
}

type listed struct {
	kind byte // tar.TypeReg, tar.TypeDir or tar.TypeSymlink
	link string
}

func newListing() *Listing { return &Listing{entries: map[string]listed{".": {kind: tar.TypeDir}}} }

// List reads a whole archive, and keeps only its paths. What it accepts, Unpack accepts too.
func List(r io.Reader) (*Listing, error) {
	l := newListing()
	err := read(r, func(header *tar.Header, content io.Reader) error {
		_, err := io.Copy(io.Discard, content) // Only that finds a sparse file whose map is wrong.
		return cmp.Or(err, l.add(header))
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Listing) add(header *tar.Header) error {
	entry := listed{kind: header.Typeflag, link: header.Linkname}
	if entry.kind == tar.TypeLink {
		if entry = l.entries[header.Linkname]; entry.kind != tar.TypeReg {
			return errors.New("it is a hard link to no earlier file")
		}
	}
	if earlier, ok := l.entries[header.Name]; ok && (earlier.kind != tar.TypeDir || entry.kind != tar.TypeDir) {
		return errors.New("it is there twice")
	}
	l.entries[header.Name] = entry
	for parent := path.Dir(header.Name); l.entries[parent].kind != tar.TypeDir; parent = path.Dir(parent) {
		if _, ok := l.entries[parent]; ok {
			return errors.New("it lies in something that is not a folder")
		}
		l.entries[parent] = listed{kind: tar.TypeDir}
	}
	if len(l.entries)-1 > maxEntries {
		return errEntries
	}
	return nil
}

// IsFile tells whether name is a file, or a link to one.
func (l *Listing) IsFile(name string) bool { return l.resolve(name) == tar.TypeReg }

// IsDir tells whether name is a folder, or a link to one.
func (l *Listing) IsDir(name string) bool { return l.resolve(name) == tar.TypeDir }

// Paths yields the path of every file, folder and link, in no order.
func (l *Listing) Paths() iter.Seq[string] { return maps.Keys(l.entries) }

// resolve returns the kind of what name leads to, or 0.
func (l *Listing) resolve(name string) byte {
	if name == "" || path.IsAbs(name) {
		return 0
	}
	at, links := ".", 0
	for more := true; more; {
		if l.entries[at].kind != tar.TypeDir {
			return 0
		}
		var part string
		part, name, more = strings.Cut(name, "/")
		next := path.Join(at, part)
		entry := l.entries[next]
		if entry.kind != tar.TypeSymlink {
			at = next
			continue
		}
		if links++; links > maxLinks || path.IsAbs(entry.link) {
			return 0
		}
		if more {
			name = entry.link + "/" + name
		} else {
			name, more = entry.link, true
		}
	}
	return l.entries[at].kind
}
