// Package manifest reads and writes the YAML and JSON files in which users keep their definitions,
// and applies them through the catalog. The protos' descriptors drive it, so a new field or kind
// needs no change here.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxSize bounds the manifests of one apply, both as written and with their aliases expanded.
const maxSize = 16 << 20

// A Bundle is the definitions that one apply stores together.
type Bundle struct {
	// These are as in an ApplyRequest.
	DryRun, Prune      bool
	PruneOrganizations []string

	documents []document
	folders   []string
	secrets   secretFiles
}

type document struct {
	*outlastv1.Document
	dir  string      // what its paths are relative to
	file fs.FileInfo // nil for standard input
}

// Definitions returns what was read, as it was written.
func (b *Bundle) Definitions() (defs []*outlastv1.Definition) {
	for _, doc := range b.documents {
		defs = append(defs, doc.Definition)
	}
	return defs
}

// Read reads files, folders, and stdin for the path "-". The error has a line for each problem.
//
// Of a folder it reads the manifests directly in it, named *.yaml, *.yml or *.json. It passes over
// hidden files, subfolders, secrets' files, and the playbooks, inventories and the like that lie among the manifests.
func Read(paths []string, stdin io.Reader) (*Bundle, error) {
	r := reader{seen: map[string]bool{}}
	names := slices.Clone(paths)
	for i, path := range paths {
		if path == "-" {
			names[i] = "stdin"
			src := r.add(&source{name: names[i], dir: "."})
			if redirected, ok := stdin.(*os.File); ok {
				src.file, _ = redirected.Stat() // To keep it out of an upload, if it has secrets.
			}
			r.read(src, stdin)
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			r.folders = append(r.folders, path)
			r.readFolder(path)
		} else {
			r.readFile(r.add(&source{name: path}))
		}
	}
	bundle, err := r.bundle()
	if err == nil && len(bundle.documents) == 0 {
		return nil, fmt.Errorf("no definitions in %s; a manifest has documents that start with `kind` and `name`", strings.Join(names, ", "))
	}
	return bundle, err
}

type reader struct {
	sources           []*source
	folders           []string
	seen              map[string]bool
	written, expanded int // counted against maxSize
}

// A source is a file, a folder or standard input, and what came of reading it.
type source struct {
	name, dir string
	found     bool // in a folder, so it may be something other than a manifest
	file      fs.FileInfo
	documents []document
	problems  Problems
}

func (r *reader) add(src *source) *source {
	r.sources = append(r.sources, src)
	return src
}

// bundle comes last, as only the manifests say which of the files beside them hold secrets.
func (r *reader) bundle() (*Bundle, error) {
	b, namesSecrets := &Bundle{folders: r.folders}, map[*source]bool{}
	for _, src := range r.sources {
		before := len(b.secrets.named)
		for _, doc := range src.documents {
			b.secrets.add(doc)
		}
		namesSecrets[src] = len(b.secrets.named) > before
	}
	var problems Problems
	for _, src := range r.sources {
		if !src.found || namesSecrets[src] || !isAmong(src.file, b.secrets.named) {
			b.documents = append(b.documents, src.documents...)
			problems.take(&src.problems)
		}
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return b, nil
}

func (s *source) fail(line int, format string, args ...any) {
	s.problems.Add(&outlastv1.Document{File: strings.ToValidUTF8(s.name, "?"), Line: int32(line)}, "", format, args...)
}

func (s *source) unreadable(err error) {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	s.fail(0, "%v; give a manifest or a folder that you can read", err)
}

func (r *reader) readFolder(dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		r.add(&source{name: dir}).unreadable(err)
		return
	}
	hasManifest := false
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			continue
		}
		if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
			continue
		}
		if foreign := r.readFile(r.add(&source{name: name, found: true})); !foreign {
			hasManifest = true
		}
	}
	if !hasManifest {
		r.add(&source{name: dir}).fail(0, "no *.yaml, *.yml or *.json file directly in this folder has a `kind`; name the manifests, or the subfolder that holds them")
	}
}

// readFile tells whether it passed over the file as something other than a manifest.
func (r *reader) readFile(src *source) (foreign bool) {
	// A file that is named, and is also in a named folder, counts once.
	absolute, _ := filepath.Abs(src.name)
	if r.seen[absolute] {
		return false
	}
	file, err := os.Open(src.name)
	if err != nil {
		src.unreadable(err)
		return false
	}
	defer file.Close()
	src.dir = filepath.Dir(src.name)
	if src.file, err = file.Stat(); err == nil && !src.file.Mode().IsRegular() {
		src.dir = "." // a pipe, as from <(envsubst <site.yaml)
	}
	foreign = r.read(src, file)
	r.seen[absolute] = !foreign
	return foreign
}

func asUTF8(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

func (r *reader) read(src *source, in io.Reader) (foreign bool) {
	if r.written > maxSize || r.expanded > maxSize {
		return false
	}
	text, err := io.ReadAll(io.LimitReader(asUTF8(in), maxSize+1))
	if err != nil {
		src.unreadable(err)
		return false
	}
	var file parsed
	var invalid *syntaxError
	if len(text) <= maxSize {
		file, invalid = parse(text)
	}
	if src.found && !isManifest(text, file.documents) {
		return true
	}
	if r.written += len(text); r.written > maxSize {
		src.fail(0, "the manifests of one apply are limited to 16 MiB; apply them in parts, or move large content into a project")
		return false
	}
	if invalid != nil {
		src.fail(invalid.line, "%s", invalid.message)
		return false
	}
	sizes := expansion{}
	for _, node := range file.documents {
		doc := &outlastv1.Document{File: strings.ToValidUTF8(src.name, "?"), Line: int32(node.Line)}
		if r.expanded += sizes.of(node); r.expanded <= maxSize {
			d := decoder{doc: doc, problems: &src.problems, file: file}
			d.definition(node)
			r.expanded += d.grown
		}
		if r.expanded > maxSize {
			src.fail(node.Line, "with their aliases expanded, the manifests are past the limit of 16 MiB; use fewer aliases, and none inside its own anchor")
			return false
		}
		src.documents = append(src.documents, document{doc, src.dir, src.file})
	}
	return false
}
