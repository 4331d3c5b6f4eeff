// Package vars holds sets of variables with the types, precision and key order that
// `ansible-playbook -e @file` gives them.
//
// Ansible reads a file as Python's JSON if it can, and otherwise as PyYAML's YAML 1.1. The two
// differ (1e3 is a number in one and text in the other), and both differ from Go's readers, so this
// package decides what every scalar means itself.
package vars

import "slices"

// MaxBytes is the most that a set may take: as it is given, and as it is stored, with its aliases
// written out. The marks of Literal do not count.
const MaxBytes = 4 << 20

// Set is an ordered set of variables. It never changes, and its zero value is empty.
type Set struct {
	pairs []value // names and values in turn
}

// Len is the number of variables.
func (s Set) Len() int { return len(s.pairs) / 2 }

// Has reports whether a variable is set.
func (s Set) Has(name string) bool {
	return s.Filter(func(other string) bool { return other == name }).Len() > 0
}

// Filter returns the variables whose names keep accepts, in order.
func (s Set) Filter(keep func(name string) bool) Set {
	var kept []value
	for pair := range slices.Chunk(s.pairs, 2) {
		if keep(pair[0].text) {
			kept = append(kept, pair...)
		}
	}
	return Set{kept}
}

// Without returns the variables that other does not have.
func (s Set) Without(other Set) Set {
	if s.Len() == 0 {
		return s
	}
	taken := make(map[string]bool, other.Len())
	for pair := range slices.Chunk(other.pairs, 2) {
		taken[pair[0].text] = true
	}
	return s.Filter(func(name string) bool { return !taken[name] })
}

// Masked returns the same names, each with a text in place of its value.
func (s Set) Masked(text string) Set {
	masked := slices.Clone(s.pairs)
	for i := 1; i < len(masked); i += 2 {
		masked[i] = strValue(text)
	}
	return Set{masked}
}

// Merge returns s with the variables of some sets, each over the last. A variable in several keeps its
// first place and takes its last value whole. The result may be too large: see CheckSize.
func (s Set) Merge(over ...Set) Set {
	var layers [][]value
	for _, layer := range append([]Set{s}, over...) {
		if layer.Len() > 0 {
			layers = append(layers, layer.pairs)
		}
	}
	if len(layers) == 1 {
		return Set{layers[0]}
	}
	return Set{distinct(slices.Concat(layers...))}
}

// Literal returns s with its text marked so that Ansible never evaluates it as Jinja. The marks
// survive Merge and Text.
//
// Binary data cannot carry a mark. If it holds the start of a Jinja tag it becomes marked text:
// itself if it is UTF-8, and otherwise its base64.
func (s Set) Literal() Set {
	return Set{s.root().literal().items}
}

// Text is the form in which a set is stored: "" if it is empty, JSON if JSON can express it, and
// otherwise YAML. Equal sets give equal text. ParseStored gives the set back, and so does Parse if it passes CheckSize.
func (s Set) Text() string {
	if s.Len() == 0 {
		return ""
	}
	if root := s.root(); !root.fitsJSON() {
		return string(encode(root, storedYAML))
	}
	return string(encode(s.root(), markedJSON))
}

// JSON is the set as a plain JSON object, without marks. What JSON lacks is written as a string:
// dates in ISO 8601, binary data in base64, "Infinity", "-Infinity", "NaN", and keys of any type.
// An encrypted value is {"__ansible_vault": "..."}.
func (s Set) JSON() []byte { return encode(s.root(), plainJSON) }

// AnsibleFile is the content of a file for `ansible-playbook -e @file`.
func (s Set) AnsibleFile() []byte {
	if root := s.root(); !root.fitsJSON() {
		return encode(root, ansibleYAML)
	}
	return encode(s.root(), markedJSON)
}

// CheckSize fails if the set takes more than MaxBytes, as one made by Merge can.
func (s Set) CheckSize() error { return s.checkSize(MaxBytes) }

func (s Set) checkSize(limit int) error {
	size := len(s.Text())
	if size <= limit {
		return nil
	}
	root, mark := s.root(), jsonMarkBytes
	if !root.fitsJSON() {
		mark = len(yamlUnsafe)
	}
	if size-root.marks()*mark > limit {
		return errTooLarge
	}
	return nil
}

func (s Set) root() value { return value{kind: mapping, items: s.pairs} }
