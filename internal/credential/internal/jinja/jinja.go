// Package jinja renders the part of Jinja that credentials' injectors use: expressions, some filters and
// conditions. It has no loop, call or include, so a template reads only its scope, and its cost is bounded.
package jinja

import (
	"errors"
	"strconv"
	"strings"
)

// room bounds all the text that one scope makes, on the way too.
const room = 4 << 20

var errTooLarge = errors.New("makes more than 4 MiB of text; keep large files in a project")

type kind uint8

const (
	undefined kind = iota
	none
	boolean
	number
	text
	omitted
)

// Value is what a name stands for. The zero value is undefined: it is false, and prints as nothing.
type Value struct {
	kind kind
	// text is how it prints.
	text   string
	secret bool
}

// Omit, once printed, makes a template stand for nothing at all, as in Ansible.
var Omit = Value{kind: omitted}

// Text is a string, which is never evaluated.
func Text(s string, secret bool) Value { return Value{text, s, secret} }

// Bool prints as Python's does.
func Bool(truth bool) Value {
	if truth {
		return Value{kind: boolean, text: "True"}
	}
	return Value{kind: boolean, text: "False"}
}

func integer(n int) Value { return Value{kind: number, text: strconv.Itoa(n)} }

func (v Value) isTrue() bool {
	return v.kind == omitted || v.kind == text && v.text != "" || v.toInt() != 0
}

// toInt gives 0 for what is no number, as Jinja's `int` does.
func (v Value) toInt() int {
	if v.kind == boolean && v == Bool(true) {
		return 1
	}
	whole, _, _ := strings.Cut(strings.TrimSpace(v.text), ".")
	n, _ := strconv.ParseInt(whole, 10, 54) // So that no sum overflows.
	return int(n)
}

// Scope renders templates.
type Scope struct {
	// Names has all that a template may use, with any dots: `tower.filename`.
	Names map[string]Value
	// Derived collects what filters have made of secrets, such as their base64.
	Derived []string

	spent int
	err   error
}

// Render reports whether a template printed Omit. It refuses an unknown name or construct even in a branch that
// is not taken. No error quotes a value.
func (s *Scope) Render(template string) (rendered string, omit bool, err error) {
	// As in Jinja, every kind of line break is one, and the last is dropped.
	template = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(template)
	p := &parser{source: strings.TrimSuffix(template, "\n"), scope: s}
	whole, closer := p.body()
	if closer != "" {
		p.fail("has `%s` without an `if`; remove it, or add that", closer)
	}
	if p.err != nil {
		return "", false, p.err
	}
	result := whole()
	return result.text, result.kind == omitted, s.err
}

// afford takes room for some text before it is made.
func (s *Scope) afford(size int) bool {
	if s.spent += size; s.spent > room {
		s.err = errTooLarge
	}
	return s.err == nil
}

func (s *Scope) join(parts ...Value) Value {
	var joined strings.Builder
	secret := false
	for _, part := range parts {
		if part.kind == omitted {
			return Omit
		}
		if secret = secret || part.secret; s.afford(len(part.text)) {
			joined.WriteString(part.text)
		}
	}
	return Text(joined.String(), secret)
}
