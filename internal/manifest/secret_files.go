package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// fillValues reads the files and variables that a document's Values name.
func fillValues(doc *outlastv1.Document, dir string, problems *Problems) {
	for path, value := range secret.Values(doc.GetDefinition()) {
		if value.File == "" && value.Env == "" {
			continue
		}
		text, err := fetch(value, dir)
		if err != nil {
			problems.Add(doc, path, "%v", err)
		}
		value.Value, value.File, value.Env = &text, "", ""
	}
}

// A name that does not look like one may be the secret itself, given by mistake.
var (
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]{0,79}$`)
	fileName     = regexp.MustCompile(`^[^\n]{1,200}$`)
)

func quoteIf(plausible *regexp.Regexp, name string) string {
	if plausible.MatchString(name) {
		return name
	}
	return "that it names"
}

func fetch(value *outlastv1.Value, dir string) (string, error) {
	if value.Env != "" {
		source := "the variable " + quoteIf(variableName, value.Env)
		text, set := os.LookupEnv(value.Env)
		if !set {
			return "", fmt.Errorf("%s is not set; export it, and write its name here without a $", source)
		}
		return asSecret(source, strings.TrimPrefix(text, "\ufeff"))
	}
	path := secretPath(value.File, dir)
	source := "the file " + quoteIf(fileName, filepath.Clean(path))
	text, err := readSmall(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot read %s: %w; give a path that is absolute, or relative to the manifest", source, cause.Err)
	} else if err != nil {
		return "", fmt.Errorf("%s %w; name one that holds only the secret", source, err)
	}
	return asSecret(source, string(text))
}

// asSecret undoes what editors and `echo` add to a password. A key, which has several lines, needs its last line feed.
func asSecret(source, text string) (string, error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if line := strings.TrimRight(text, "\r\n"); !strings.Contains(line, "\n") {
		text = line
	}
	switch {
	case text == "":
		return "", fmt.Errorf("%s is empty; put the value in it, or leave this field out", source)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", fmt.Errorf("%s is not UTF-8 text; save it as that, or encode it with base64", source)
	}
	return text, nil
}

func secretPath(name, dir string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return home + name[1:]
	}
	return within(dir, name)
}

// within is not Join, which would undo a link to a folder that is followed by "..".
func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + path
}

// secretFiles are those in which some documents keep their secrets.
type secretFiles struct {
	// named are those of {file: PATH}, and manifests those with a Value in plain text.
	named, manifests []fs.FileInfo
}

func (s *secretFiles) add(doc document) {
	// Only a credential's type knows which of its inputs are secret, so all count.
	public := map[*outlastv1.Value]bool{}
	def := doc.GetDefinition()
	for _, question := range cmp.Or(def.GetJobTemplate().GetSurveySpec(), def.GetWorkflowTemplate().GetSurveySpec()).GetSpec() {
		public[question.Default] = question.Type != outlastv1.SurveyQuestion_password
	}
	for _, value := range secret.Values(def) {
		switch text := value.GetValue(); {
		case public[value]:
		case value.File != "":
			if info, err := os.Stat(secretPath(value.File, doc.dir)); err == nil {
				s.named = append(s.named, info)
			}
		case text != "" && text != secret.Hidden && doc.file != nil && !isAmong(doc.file, s.manifests):
			s.manifests = append(s.manifests, doc.file)
		}
	}
}

// screen keeps them out of an upload, which is stored unencrypted and given to every job. A job may need a named file,
// so that is not left out without a word.
func (s *secretFiles) screen(path string, file fs.FileInfo) (pack bool, err error) {
	if isAmong(file, s.named) {
		return false, fmt.Errorf("%s is a secret's file, and would be uploaded unencrypted; move it out of this folder", path)
	}
	return !isAmong(file, s.manifests), nil
}

func isAmong(file fs.FileInfo, others []fs.FileInfo) bool {
	return slices.ContainsFunc(others, func(other fs.FileInfo) bool { return os.SameFile(file, other) })
}
