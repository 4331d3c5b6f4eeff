// Package display shows things to people: in colour where that is wanted, aligned, and with nothing
// in a user's text able to command the terminal.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Tone is a colour or weight, as the parameters of an SGR sequence.
type Tone string

// The tones stay within the terminal's own palette, so that they suit light and dark themes.
const (
	Plain   Tone = ""
	Bold    Tone = "1"
	Dim     Tone = "2"
	Red     Tone = "31"
	Green   Tone = "32"
	Yellow  Tone = "33"
	Blue    Tone = "34"
	Magenta Tone = "35"
	Cyan    Tone = "36"
)

// Span is text in one tone. It is printable, as only a Tone can make one.
type Span struct {
	tone Tone
	text string
}

// Text returns text in this tone.
func (t Tone) Text(text string) Span { return Span{t, Printable(text)} }

// Textf formats text in this tone.
func (t Tone) Textf(format string, args ...any) Span { return t.Text(fmt.Sprintf(format, args...)) }

// Width counts the terminal's cells that the span takes.
func (s Span) Width() int { return uniseg.StringWidth(s.text) }

// Pad widens the span to width.
func (s Span) Pad(width int) Span {
	return Span{s.tone, s.text + strings.Repeat(" ", max(0, width-s.Width()))}
}

// Clip shortens the span to a table's widest column.
func (s Span) Clip() Span { return s.clipTo(maxColumnWidth) }

func (s Span) clipTo(most int) Span {
	if s.Width() <= most {
		return s
	}
	end, width := 0, 0
	for characters := uniseg.NewGraphemes(s.text); characters.Next(); _, end = characters.Positions() {
		if width += characters.Width(); width >= most {
			break
		}
	}
	return Span{s.tone, s.text[:end] + "…"}
}

// Printable spells out, as Go would, whatever could move the cursor, start an escape sequence or
// reverse the text around it.
func Printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, commandsTerminal) {
		return text
	}
	var shown strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if commandsTerminal(r) || !utf8.ValidString(character) {
			character = strings.Trim(strconv.QuoteToASCII(character), `"`)
		}
		shown.WriteString(character)
		text = text[size:]
	}
	return shown.String()
}

func commandsTerminal(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
