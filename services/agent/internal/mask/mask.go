// Package mask hides a job's secrets in what it prints and reports.
//
// Programs quote, escape, wrap and colour what they print. So quotes, backslashes, white space and colours
// do not count in a comparison, which covers any depth of escaping at once. The bytes that do count are
// called symbols. What changes a secret's symbols, as base64 does, gives another spelling to look for.
package mask

import (
	"bytes"
	"strings"
)

// Mask takes the place of a secret, whatever its length.
const Mask = "********"

// Shortest is the fewest symbols that a secret must have. Hiding one with fewer would garble
// the text, and the gaps would give it away.
const Shortest = 4

// MaxGrowth bounds how many times longer masking makes a text.
const MaxGrowth = 3

// A Masker knows some secrets. A nil one knows none, and costs nothing.
type Masker struct {
	automaton *automaton
}

// New returns nil if there is nothing to hide.
func New(secrets []string) *Masker {
	var all []string
	for _, secret := range secrets {
		all = append(all, Spellings(secret)...)
	}
	if len(all) == 0 {
		return nil
	}
	return &Masker{newAutomaton(all)}
}

// TooShort reports whether a secret is left as it is.
func TooShort(secret string) bool { return countSymbols(secret) < Shortest }

// Text masks a whole text.
func (m *Masker) Text(text string) string {
	if m == nil {
		return text
	}
	return string(m.Stream().whole([]byte(text)))
}

// Message is Text for words that may quote only the start of something, followed by "...".
func (m *Masker) Message(text string) string {
	if m == nil {
		return text
	}
	const cut = "..."
	stream, pieces := m.Stream(), strings.Split(m.Text(text), cut)
	for i, piece := range pieces[:len(pieces)-1] {
		start := string(stream.Next([]byte(piece)))
		stream.hideBeginning()
		pieces[i] = start + string(stream.End())
	}
	return strings.Join(pieces, cut)
}

// JSON masks a whole document, and reports whether it held a secret.
func (m *Masker) JSON(document []byte) (masked []byte, found bool) {
	if m == nil {
		return document, false
	}
	stream := &JSONStream{text: m.Stream()}
	masked = append(bytes.Clone(stream.Next(document)), stream.End()...)
	return masked, !bytes.Equal(masked, document)
}
