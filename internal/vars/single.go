package vars

import (
	"iter"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Value is what one variable holds. Its zero value is of no use.
type Value struct{ value value }

// Text returns a text that is never evaluated as Jinja.
func Text(text string) Value { return Value{strValue(text).literal()} }

// Texts returns a list of such texts.
func Texts(texts []string) Value {
	all := value{kind: list, height: 1}
	for _, text := range texts {
		all.items = append(all.items, Text(text).value)
	}
	return Value{all}
}

// Neither takes a leading zero, which is octal to some readers and not to others.
var (
	decimalInteger = regexp.MustCompile(`^[-+]?(0|[1-9][0-9]*)$`)
	decimalFloat   = regexp.MustCompile(`^[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?$`)
)

// ParseNumber reads decimal digits: as an integer, unless they have a point or an exponent.
func ParseNumber(text string) (number Value, ok bool) {
	if text = strings.TrimSpace(text); decimalInteger.MatchString(text) {
		whole, err := readInteger(text)
		return Value{whole}, err == nil
	}
	f, err := strconv.ParseFloat(text, 64)
	return Value{floatValue(f)}, err == nil && decimalFloat.MatchString(text)
}

// One returns the set of one variable.
func One(name string, v Value) Set { return Set{[]value{strValue(name), v.value}} }

// All yields the variables, in order.
func (s Set) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for pair := range slices.Chunk(s.pairs, 2) {
			if !yield(pair[0].text, Value{pair[1]}) {
				return
			}
		}
	}
}

// Get returns a variable's value, if it is set.
func (s Set) Get(name string) (v Value, set bool) {
	for other, v := range s.All() {
		if other == name {
			return v, true
		}
	}
	return Value{}, false
}

// AsText returns the value if it is text.
func (v Value) AsText() (text string, ok bool) { return v.value.text, v.value.kind == str }

// AsList returns the items, if the value is a list.
func (v Value) AsList() (items []Value, ok bool) {
	if v.value.kind != list {
		return nil, false
	}
	for _, item := range v.value.items {
		items = append(items, Value{item})
	}
	return items, true
}

// AsNumber returns a finite number exactly, and whether its type is integer. Anything else gives nil.
func (v Value) AsNumber() (number *big.Float, isInteger bool) {
	switch v.value.kind {
	case integer:
		whole, _ := new(big.Int).SetString(v.value.text, 10)
		return new(big.Float).SetInt(whole), true
	case float:
		f, _ := strconv.ParseFloat(v.value.text, 64)
		return big.NewFloat(f), false
	}
	return nil, false
}

var natures = [...]string{
	null: "null", boolean: "a boolean", integer: "an integer", float: "a float", nonFinite: "not finite", timestamp: "a date",
	str: "text", binary: "binary data", vault: "encrypted with Ansible Vault", list: "a list", mapping: "a mapping",
}

// Nature says what the value is, after "is", and gives nothing of it away.
func (v Value) Nature() string { return natures[v.value.kind] }
