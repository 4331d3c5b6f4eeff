package vars

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
)

// notJSON is the one cause after which the text may still be YAML.
const notJSON = "this is not valid JSON"

var (
	jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	// Python's JSON has the last three as well.
	jsonWords = [...]value{nullValue, trueValue, falseValue, notANumber, infinity, negInfinity}
)

// jsonReader reads JSON as Python does. Its values point into the text, so that the usual launch
// allocates little more than one slice.
type jsonReader struct {
	text string
	pos  int
}

func readJSON(text string) (value, *SyntaxError) {
	r := jsonReader{text: text}
	root, err := r.value(0)
	if r.skipSpace(); err == nil && r.pos < len(text) {
		err = expected("nothing more")
	}
	if err != nil {
		return value{}, err.at(lineOf(text, r.pos))
	}
	return root, nil
}

func expected(what string) *SyntaxError {
	return &SyntaxError{Cause: notJSON, Remedy: "write " + what + " here"}
}

func (r *jsonReader) skipSpace() {
	for r.pos < len(r.text) && strings.IndexByte(" \n\r\t", r.text[r.pos]) >= 0 {
		r.pos++
	}
}

// take moves past c, if it comes next.
func (r *jsonReader) take(c byte) bool {
	r.skipSpace()
	if r.pos == len(r.text) || r.text[r.pos] != c {
		return false
	}
	r.pos++
	return true
}

func (r *jsonReader) value(depth int) (value, *SyntaxError) {
	switch {
	// The object around a marked string adds a level.
	case depth > maxDepth+1:
		return value{}, tooDeep()
	case r.take('"'):
		return r.string()
	case r.take('['):
		return r.collection(list, ']', depth)
	case r.take('{'):
		return r.collection(mapping, '}', depth)
	}
	word := r.text[r.pos:]
	if end := strings.IndexAny(word, ",]} \n\r\t"); end >= 0 {
		word = word[:end]
	}
	v, err := jsonScalar(word)
	if err == nil {
		r.pos += len(word)
	}
	return v, err
}

func jsonScalar(word string) (value, *SyntaxError) {
	for _, known := range jsonWords {
		if word == known.text {
			return known, nil
		}
	}
	switch {
	case !jsonNumber.MatchString(word):
		return value{}, expected("a value, with any text in double quotes,")
	case strings.ContainsAny(word, ".eE"):
		// Out of range it gives infinity, as Python does.
		f, _ := strconv.ParseFloat(word, 64)
		return floatValue(f), nil
	case len(word) > maxDigits:
		return value{}, tooManyDigits()
	case word == "-0":
		word = "0"
	}
	return value{kind: integer, text: word}, nil
}

func (r *jsonReader) collection(k kind, closer byte, depth int) (value, *SyntaxError) {
	var items []value
	for !r.take(closer) {
		if len(items) > 0 && !r.take(',') {
			return value{}, expected(fmt.Sprintf("a comma or %c", closer))
		}
		if k == mapping {
			key, err := r.key()
			if err != nil {
				return value{}, err
			}
			items = append(items, key)
		}
		item, err := r.value(depth + 1)
		if err != nil {
			return value{}, err
		}
		items = append(items, item)
	}
	if k == mapping {
		return jsonObject(items)
	}
	return collection(k, items)
}

func (r *jsonReader) key() (value, *SyntaxError) {
	if !r.take('"') {
		return value{}, expected("a name in double quotes")
	}
	key, err := r.string()
	if err == nil && !r.take(':') {
		err = expected("a colon")
	}
	return key, err
}

// jsonObject makes a mapping, or the marked or encrypted value that the object stands for.
func jsonObject(pairs []value) (value, *SyntaxError) {
	for i := 0; i < len(pairs); i += 2 {
		key, item := pairs[i].text, pairs[i+1]
		switch {
		case key != unsafeKey && key != vaultKey:
		case len(pairs) > 2:
			return value{}, &SyntaxError{Cause: "Ansible would drop the keys beside " + key, Remedy: "give it an object of its own"}
		case item.kind != str:
			return value{}, &SyntaxError{Cause: key + " does not hold a string", Remedy: "wrap each string on its own"}
		case key == unsafeKey:
			return item.literal(), nil
		default:
			return value{kind: vault, text: item.text}, nil
		}
	}
	return collection(mapping, pairs)
}

// string reads from after an opening quote.
func (r *jsonReader) string() (value, *SyntaxError) {
	start, escaped := r.pos, false
	for ; r.pos < len(r.text) && r.text[r.pos] >= ' '; r.pos++ {
		switch r.text[r.pos] {
		case '\\':
			escaped = true
			r.pos = min(r.pos+1, len(r.text)-1)
		case '"':
			r.pos++
			if escaped {
				return unescapeJSON(r.text[start-1 : r.pos])
			}
			return strValue(r.text[start : r.pos-1]), nil
		}
	}
	return value{}, expected(`a closing quote, or an escape such as \n,`)
}

func unescapeJSON(quoted string) (value, *SyntaxError) {
	var text string
	if json.Unmarshal([]byte(quoted), &text) != nil {
		return value{}, expected(`a backslash as \\`)
	}
	if strings.ContainsRune(text, '\ufffd') && hasLoneSurrogate(quoted) {
		return value{}, &SyntaxError{Cause: `a \u escape is half of a surrogate pair`, Remedy: "write both halves, or the character itself"}
	}
	return strValue(text), nil
}

// hasLoneSurrogate finds, in a valid JSON string, what encoding/json silently replaces.
func hasLoneSurrogate(quoted string) bool {
	unit := func(i int) rune {
		if !strings.HasPrefix(quoted[i:], `\u`) {
			return 0
		}
		n, _ := strconv.ParseUint(quoted[i+2:i+6], 16, 16)
		return rune(n)
	}
	for i := 0; i < len(quoted); i++ {
		if quoted[i] != '\\' {
			continue
		}
		if first := unit(i); utf16.IsSurrogate(first) {
			i += len(`\ud800`)
			if utf16.DecodeRune(first, unit(i)) == '\ufffd' {
				return true
			}
		}
		i++
	}
	return false
}

// appendAsJSON writes n out again, if it was written in JSON's syntax.
func appendAsJSON(out []byte, n *yaml.Node) ([]byte, bool) {
	switch {
	case n.Kind == yaml.ScalarNode && n.Style == yaml.DoubleQuotedStyle:
		return appendQuoted(out, n.Value), true
	case n.Kind == yaml.ScalarNode && n.Style == 0:
		_, err := jsonScalar(n.Value)
		return append(out, n.Value...), err == nil
	case n.Style != yaml.FlowStyle:
		return nil, false
	}
	brackets := "[]"
	if n.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.MappingNode && i%2 == 1:
			out = append(out, ':')
		case n.Kind == yaml.MappingNode && child.Style != yaml.DoubleQuotedStyle:
			return nil, false
		case i > 0:
			out = append(out, ',')
		}
		var ok bool
		if out, ok = appendAsJSON(out, child); !ok {
			return nil, false
		}
	}
	return append(out, brackets[1]), true
}
