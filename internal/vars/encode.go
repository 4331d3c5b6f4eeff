package vars

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A form is one way to write a set. The YAML forms are in flow style, and differ from JSON only
// where they must.
type form uint8

const (
	plainJSON form = iota
	markedJSON
	storedYAML
	ansibleYAML
)

const (
	jsonUnsafe = `{"` + unsafeKey + `":`
	jsonVault  = `{"` + vaultKey + `":`
	yamlUnsafe = "!unsafe "

	jsonMarkBytes = len(jsonUnsafe + "}")

	// YAML looks no further than 1,024 characters for the colon of a key that "? " does not announce.
	longestImplicitKey = 1000
)

var yamlNonFinite = map[string]string{infinity.text: ".inf", negInfinity.text: "-.inf", notANumber.text: ".nan"}

func encode(root value, f form) []byte {
	out := make([]byte, 0, 16+16*len(root.items))
	if f.isYAML() {
		// This keeps Ansible from reading it as JSON.
		out = append(out, "--- "...)
	}
	return f.append(out, root)
}

func (f form) isYAML() bool { return f == storedYAML || f == ansibleYAML }

func (f form) append(out []byte, v value) []byte {
	switch v.kind {
	case null, boolean, integer, float:
		return append(out, v.text...)
	case list:
		out = append(out, '[')
		for i, item := range v.items {
			if i > 0 {
				out = append(out, ',')
			}
			out = f.append(out, item)
		}
		return append(out, ']')
	case mapping:
		out = append(out, '{')
		for i := 0; i < len(v.items); i += 2 {
			if i > 0 {
				out = append(out, ',')
			}
			out = f.append(f.appendKey(out, v.items[i]), v.items[i+1])
		}
		return append(out, '}')
	}
	switch {
	case f.isYAML() && v.kind == nonFinite:
		return append(out, yamlNonFinite[v.text]...)
	case f.isYAML():
		return appendQuoted(append(out, f.yamlTag(v)...), v.text)
	case v.kind == vault:
		return append(appendQuoted(append(out, jsonVault...), v.text), '}')
	case v.marked && f == markedJSON:
		return append(appendQuoted(append(out, jsonUnsafe...), v.text), '}')
	}
	return appendQuoted(out, v.text)
}

func (f form) appendKey(out []byte, key value) []byte {
	if !f.isYAML() {
		return append(appendQuoted(out, key.text), ':')
	}
	start := len(out)
	out = f.append(out, key)
	if len(out)-start > longestImplicitKey {
		out = slices.Insert(out, start, '?', ' ')
	}
	if key.kind == str {
		return append(out, ':')
	}
	return append(out, ": "...)
}

func (f form) yamlTag(v value) string {
	switch {
	case v.kind == timestamp:
		return "!!timestamp "
	case v.kind == binary:
		return "!!binary "
	case v.kind == vault:
		return "!vault "
	case v.marked && (f == storedYAML || survivesUnsafeTag(v.text)):
		return yamlUnsafe
	}
	return ""
}

// survivesUnsafeTag is false for text such as "123" and "yes". Since 2.19 Ansible ignores the quotes
// after !unsafe and would change their type. They can hold no Jinja, so they go without the tag.
func survivesUnsafeTag(text string) bool {
	if text != "\n" {
		// PyYAML's patterns also match before a last line break.
		text = strings.TrimSuffix(text, "\n")
	}
	// PyYAML gives these signs types of their own.
	return plainKind(text) == str && !slices.Contains([]string{"<<", "=", "*", "!", "&"}, text)
}

// Mentions reports whether some text occurs in a set's stored form.
func Mentions(stored, text string) bool {
	quoted := appendQuoted(nil, text)
	return strings.Contains(stored, string(quoted[1:len(quoted)-1]))
}

// appendQuoted writes a string that JSON and YAML read alike.
func appendQuoted(out []byte, text string) []byte {
	out = append(out, '"')
	start := 0
	for i, r := range text {
		if !needsEscape(r) {
			continue
		}
		out = append(out, text[start:i]...)
		start = i + utf8.RuneLen(r)
		if short := strings.IndexRune("\"\\\n\r\t", r); short >= 0 {
			out = append(out, '\\', `"\nrt`[short])
		} else {
			out = fmt.Appendf(out, `\u%04x`, r)
		}
	}
	return append(append(out, text[start:]...), '"')
}

// needsEscape adds to JSON's few the characters that YAML refuses, or takes as line breaks.
func needsEscape(r rune) bool {
	if r < 0x7f {
		return r < ' ' || r == '"' || r == '\\'
	}
	return r <= 0x9f || r == 0x2028 || r == 0x2029 || r == 0xfeff || r == 0xfffe || r == 0xffff
}
