package vars

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDepth bounds nesting, well below where Ansible runs out of Python's stack.
const maxDepth = 100

// Ansible's JSON writes a marked or an encrypted string as an object with one of these keys.
const (
	unsafeKey = "__ansible_unsafe"
	vaultKey  = "__ansible_vault"
)

// kind is the Python type that Ansible gives a value.
type kind uint8

const (
	null kind = iota
	boolean
	integer
	float
	nonFinite
	timestamp
	str
	binary
	vault
	list
	mapping
)

// A value never changes once made, so sets and aliases share them.
type value struct {
	kind   kind
	marked bool    // a str that Ansible must not evaluate
	height uint8   // how many lists and mappings deep it goes
	text   string  // a scalar, spelled one way for each value; binary data in base64
	items  []value // a list's items, or a mapping's keys and values in turn
}

var (
	nullValue   = value{kind: null, text: "null"}
	trueValue   = value{kind: boolean, text: "true"}
	falseValue  = value{kind: boolean, text: "false"}
	infinity    = value{kind: nonFinite, text: "Infinity"}
	negInfinity = value{kind: nonFinite, text: "-Infinity"}
	notANumber  = value{kind: nonFinite, text: "NaN"}
)

func strValue(text string) value { return value{kind: str, text: text} }

// floatValue spells f so that JSON and YAML 1.1 both read it as this float: with a point, and a
// sign on any exponent.
func floatValue(f float64) value {
	switch {
	case math.IsInf(f, 1):
		return infinity
	case math.IsInf(f, -1):
		return negInfinity
	case math.IsNaN(f):
		return notANumber
	}
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) {
		format = 'e'
	}
	text := strconv.FormatFloat(f, format, -1, 64)
	switch {
	case strings.Contains(text, "."):
	case format == 'e':
		text = strings.Replace(text, "e", ".0e", 1)
	default:
		text += ".0"
	}
	return value{kind: float, text: text}
}

// collection makes a list or mapping of items, which it takes over.
func collection(k kind, items []value) (value, *SyntaxError) {
	if k == mapping {
		items = distinct(items)
	}
	v := value{kind: k, height: 1, items: items}
	for _, item := range items {
		v.height = max(v.height, item.height+1)
	}
	if v.height > maxDepth {
		return value{}, tooDeep()
	}
	return v, nil
}

// distinct treats repeated keys as a Python dict does: the first keeps its place and takes the last
// value. It works in place.
func distinct(pairs []value) []value {
	if len(pairs) <= 2 {
		return pairs
	}
	places := make(map[identity]int, len(pairs)/2)
	kept := pairs[:0]
	for i := 0; i < len(pairs); i += 2 {
		key, item := pairs[i], pairs[i+1]
		id := key.identity()
		if place, seen := places[id]; seen {
			kept[place].marked = kept[place].marked || key.marked
			kept[place+1] = item
			continue
		}
		places[id] = len(kept)
		kept = append(kept, key, item)
	}
	return kept
}

// identity is equal for the keys that Python takes as one, such as 1, 1.0 and true.
type identity struct {
	kind kind
	text string
}

func (v value) identity() identity {
	switch v.kind {
	case boolean:
		if v.text == trueValue.text {
			return identity{integer, "1"}
		}
		return identity{integer, "0"}
	case float:
		f, _ := strconv.ParseFloat(v.text, 64)
		if f == 0 {
			return identity{integer, "0"}
		}
		if f == math.Trunc(f) {
			return identity{integer, strconv.FormatFloat(f, 'f', 0, 64)}
		}
	}
	return identity{v.kind, v.text}
}

// literal marks every string, not only those that look like Jinja: a playbook can join or decode
// harmless text into a tag, and only the mark carries over to the result.
func (v value) literal() value {
	switch v.kind {
	case str:
		v.marked = true
	case binary:
		return v.literalBinary()
	case list, mapping:
		if len(v.items) == 0 {
			return v
		}
		items := make([]value, len(v.items))
		for i, item := range v.items {
			if isKey := v.kind == mapping && i%2 == 0; isKey && item.harmlessKey() {
				items[i] = item
			} else {
				items[i] = item.literal()
			}
		}
		v.items = items
	}
	return v
}

// marks counts the marked strings.
func (v value) marks() (count int) {
	if v.marked {
		return 1
	}
	for _, item := range v.items {
		count += item.marks()
	}
	return count
}

// harmlessKey spares ordinary keys the mark, which JSON has no way to write. Without these
// characters a key can neither form a tag nor break out of a quoted expression.
func (v value) harmlessKey() bool {
	return v.kind == str && !strings.ContainsAny(v.text, `{}%#'"(`)
}

func (v value) literalBinary() value {
	data, _ := base64.StdEncoding.DecodeString(v.text)
	content := string(data)
	if !strings.Contains(content, "{{") && !strings.Contains(content, "{%") && !strings.Contains(content, "{#") {
		return v
	}
	if !utf8.ValidString(content) {
		content = v.text
	}
	return value{kind: str, marked: true, text: content}
}

// fitsJSON reports whether Ansible reads the value back from standard JSON.
func (v value) fitsJSON() bool {
	switch v.kind {
	case nonFinite, timestamp, binary:
		return false
	case mapping:
		for i := 0; i < len(v.items); i += 2 {
			if key := v.items[i]; key.kind != str || key.marked || key.text == unsafeKey || key.text == vaultKey {
				return false
			}
		}
	}
	for _, item := range v.items {
		if !item.fitsJSON() {
			return false
		}
	}
	return true
}
