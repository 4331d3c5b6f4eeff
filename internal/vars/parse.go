package vars

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var startsAsJSON = regexp.MustCompile(`^\s*\{\s*"`)

// Parse reads a JSON or YAML mapping. Text with no content, or null, is the empty set. The error is
// a *SyntaxError, unless the variables exceed MaxBytes.
func Parse(text string) (Set, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	if oversized(text) {
		return Set{}, errTooLarge
	}
	return parse(text, MaxBytes)
}

// ParseStored reads what Text gave, whatever its size: Outlast adds variables of its own to a set that may
// be at the limit. It is not for text from users.
func ParseStored(text string) (Set, error) { return parse(text, math.MaxInt) }

// oversized spares the parsing of text that is too large even if all that looks like a mark is one.
func oversized(text string) bool {
	if len(text) <= MaxBytes {
		return false
	}
	// The shortest text, "" and its comma, grows eightfold with a mark.
	if len(text) > 8*MaxBytes {
		return true
	}
	marks := strings.Count(text, jsonUnsafe)*jsonMarkBytes + strings.Count(text, yamlUnsafe)*len(yamlUnsafe)
	return len(text)-marks > MaxBytes
}

func parse(text string, limit int) (Set, error) {
	if strings.TrimSpace(text) == "" {
		return Set{}, nil
	}
	if err := checkUTF8(text); err != nil {
		return Set{}, err
	}

	root, jsonErr := readJSON(text)
	if jsonErr == nil {
		return setOf(root, 1, len(text), limit)
	}
	if jsonErr.Cause != notJSON {
		return Set{}, jsonErr
	}
	node, yamlErr := parseYAML(text)
	switch {
	case yamlErr == nil:
		return fromYAML(node, limit)
	case startsAsJSON.MatchString(text):
		return Set{}, jsonErr
	}
	return Set{}, yamlErr
}

// FromNode reads variables inside a larger YAML document: a mapping, or a string that holds what
// Parse takes. A mapping that is written as JSON is read as JSON, as it would be in a file of its own.
func FromNode(n *yaml.Node) (Set, error) {
	switch {
	case n == nil || n.IsZero():
		return Set{}, nil
	case n.Kind == yaml.DocumentNode:
		return FromNode(n.Content[0])
	case n.Kind == yaml.AliasNode:
		return FromNode(n.Alias)
	case n.Kind == yaml.ScalarNode && n.ShortTag() == "!!str":
		return parseWithin(n, n.Value)
	}
	if text, ok := appendAsJSON(nil, n); ok {
		return parseWithin(n, string(text))
	}
	return fromYAML(n, MaxBytes)
}

// parseWithin parses text that came from n, and gives an error the line that it has in n's file.
func parseWithin(n *yaml.Node, text string) (Set, error) {
	set, err := Parse(text)
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		if n.Style&yaml.LiteralStyle != 0 {
			syntax.Line += n.Line
		} else {
			syntax.Line = n.Line
		}
	}
	return set, err
}

// setOf makes a set of a document's root, which took about size bytes to write.
func setOf(root value, line, size, limit int) (Set, error) {
	if root.kind != mapping && root.kind != null {
		return Set{}, notAMapping(root).at(line)
	}
	if len(root.items) == 0 {
		return Set{}, nil
	}
	set := Set{root.items}
	// Nothing grows 32-fold when it is stored, so most sets need not be measured.
	if size > limit/32 {
		if err := set.checkSize(limit); err != nil {
			return Set{}, err
		}
	}
	return set, nil
}

func notAMapping(root value) *SyntaxError {
	switch {
	case root.kind == list:
		return &SyntaxError{Cause: "the variables are a list, not a mapping", Remedy: "give the list a name, as in `name: [a, b]`"}
	case strings.HasPrefix(root.text, "$ANSIBLE_VAULT;"):
		return &SyntaxError{Cause: "the variables are encrypted as a whole", Remedy: "encrypt single values, with `ansible-vault encrypt_string`"}
	}
	return &SyntaxError{Cause: "the variables are a single value, not a mapping", Remedy: "write each as `name: value`, with a space after the colon"}
}

func checkUTF8(text string) *SyntaxError {
	if utf8.ValidString(text) {
		return nil
	}
	err := &SyntaxError{Cause: "the text is not UTF-8", Remedy: "save it as UTF-8"}
	for line := range strings.Lines(text) {
		err.Line++
		if !utf8.ValidString(line) {
			break
		}
	}
	return err
}
