package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxSettings = 1 << 20

// Fail notes a problem with a field, which is a path as for Problems.Add.
type Fail func(field, format string, args ...any)

// ReadSettings reads a file that holds one message, by the rules of a manifest's fields, and then calls check.
// The error has a line for each problem.
func ReadSettings(path string, into proto.Message, check func(Fail)) error {
	text, err := readSmall(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w; give a YAML or JSON file that this user can read", path, err)
	}
	var problems Problems
	d := decoder{doc: &outlastv1.Document{File: path, FieldLines: map[string]int32{}}, problems: &problems}
	file, invalid := parse(text)
	switch d.file = file; {
	case invalid != nil:
		d.fail(place{line: invalid.line}, "%s", invalid.message)
	case len(file.documents) > 1:
		d.fail(place{line: file.documents[1].Line}, "a second document or item starts here; the file must be one mapping")
	case len(file.documents) == 0:
	case file.documents[0].Kind != yaml.MappingNode:
		d.fail(place{line: file.documents[0].Line}, "the file is %s; write it as `name: value` lines", describe(file.documents[0]))
	case (expansion{}).of(file.documents[0]) > maxSettings:
		d.fail(place{}, "with its aliases expanded, it is past the limit of 1 MiB; use fewer, and none inside its own anchor")
	default:
		d.fields(d.entries(file.documents[0], place{}, fold), place{}, into.ProtoReflect())
	}
	if problems.Len() == 0 {
		check(func(field, format string, args ...any) { problems.Add(d.doc, field, format, args...) })
	}
	return problems.Err()
}

func readSmall(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(asUTF8(file), maxSettings+1))
	if len(text) > maxSettings {
		err = errors.New("is past the limit of 1 MiB")
	}
	return text, err
}
