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
	documents []document
}

type document struct {
	*outlastv1.Document
	dir string // what its paths are relative to
}

// Read reads files, folders, and stdin for the path "-". The error has a line for each problem.
//
// Of a folder it reads the manifests directly in it, named *.yaml, *.yml or *.json. It passes over
// hidden files, subfolders, and the playbooks, inventories and the like that lie among the manifests.
func Read(paths []string, stdin io.Reader) (*Bundle, error) {
	r := reader{seen: map[string]bool{}}
	names := slices.Clone(paths)
	for i, path := range paths {
		if path == "-" {
			names[i] = "stdin"
			r.read(source{name: names[i], dir: "."}, stdin)
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			r.readFolder(path)
		} else {
			r.readFile(source{name: path})
		}
	}
	if err := r.problems.Err(); err != nil {
		return nil, err
	}
	if len(r.documents) == 0 {
		return nil, fmt.Errorf("no definitions in %s; a manifest has documents that start with `kind` and `name`", strings.Join(names, ", "))
	}
	return &Bundle{documents: r.documents}, nil
}

type reader struct {
	documents         []document
	problems          Problems
	seen              map[string]bool
	written, expanded int // counted against maxSize
}

type source struct {
	name, dir string
	found     bool // in a folder, so it may be something other than a manifest
}

func (r *reader) fail(file string, line int, format string, args ...any) {
	r.problems.Add(&outlastv1.Document{File: strings.ToValidUTF8(file, "?"), Line: int32(line)}, "", format, args...)
}

func (r *reader) unreadable(name string, err error) {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	r.fail(name, 0, "%v; give a manifest or a folder that you can read", err)
}

func (r *reader) readFolder(dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		r.unreadable(dir, err)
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
		if foreign := r.readFile(source{name: name, found: true}); !foreign {
			hasManifest = true
		}
	}
	if !hasManifest {
		r.fail(dir, 0, "no *.yaml, *.yml or *.json file directly in this folder has a `kind`; name the manifests, or the subfolder that holds them")
	}
}

// readFile tells whether it passed over the file as something other than a manifest.
func (r *reader) readFile(src source) (foreign bool) {
	// A file that is named, and is also in a named folder, counts once.
	absolute, _ := filepath.Abs(src.name)
	if r.seen[absolute] {
		return false
	}
	file, err := os.Open(src.name)
	if err != nil {
		r.unreadable(src.name, err)
		return false
	}
	defer file.Close()
	src.dir = filepath.Dir(src.name)
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		src.dir = "." // a pipe, as from <(envsubst <site.yaml)
	}
	foreign = r.read(src, file)
	r.seen[absolute] = !foreign
	return foreign
}

func asUTF8(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

func (r *reader) read(src source, in io.Reader) (foreign bool) {
	if r.written > maxSize || r.expanded > maxSize {
		return false
	}
	text, err := io.ReadAll(io.LimitReader(asUTF8(in), maxSize+1))
	if err != nil {
		r.unreadable(src.name, err)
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
		r.fail(src.name, 0, "the manifests of one apply are limited to 16 MiB; apply them in parts, or move large content into a project")
		return false
	}
	if invalid != nil {
		r.fail(src.name, invalid.line, "%s", invalid.message)
		return false
	}
	sizes := expansion{}
	for _, node := range file.documents {
		doc := &outlastv1.Document{File: strings.ToValidUTF8(src.name, "?"), Line: int32(node.Line)}
		if r.expanded += sizes.of(node); r.expanded <= maxSize {
			d := decoder{doc: doc, problems: &r.problems, file: file}
			d.definition(node)
			r.expanded += d.grown
		}
		if r.expanded > maxSize {
			r.fail(src.name, node.Line, "with their aliases expanded, the manifests are past the limit of 16 MiB; use fewer aliases, and none inside its own anchor")
			return false
		}
		r.documents = append(r.documents, document{doc, src.dir})
	}
	return false
}
