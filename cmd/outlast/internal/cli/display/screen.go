package display

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// ColorMode is the value of --color. Its zero value is auto.
type ColorMode int

// The modes of --color.
const (
	Auto ColorMode = iota
	Always
	Never
)

var colorModes = [...]string{Auto: "auto", Always: "always", Never: "never"}

func (m *ColorMode) String() string { return colorModes[*m] }

// Type names the value in --help.
func (m *ColorMode) Type() string { return "WHEN" }

// Set reads a mode's name.
func (m *ColorMode) Set(word string) error {
	for mode, name := range colorModes {
		if strings.EqualFold(word, name) {
			*m = ColorMode(mode)
			return nil
		}
	}
	return errors.New("use auto, always or never")
}

// file is an *os.File, or a writer that embeds one.
type file interface {
	Fd() uintptr
	Stat() (os.FileInfo, error)
}

// Screen is standard output or standard error. After a write fails it writes no more, and Err tells.
type Screen struct {
	w    io.Writer
	file file // nil unless w is one
	// Terminal tells whether a person is watching, and Colored whether colour is wanted.
	Terminal, Colored bool
	err               error
}

// NewScreen returns a screen that writes to w.
func NewScreen(w io.Writer, mode ColorMode) *Screen {
	s := &Screen{w: w}
	s.file, _ = w.(file)
	s.Terminal = s.file != nil && term.IsTerminal(int(s.file.Fd()))
	s.Colored = mode == Always || mode == Auto && s.Terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return s
}

// Write passes bytes on as they are.
func (s *Screen) Write(data []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.w.Write(data)
	}
	return n, s.err
}

// Err returns the first write's failure.
func (s *Screen) Err() error { return s.err }

// Columns returns the terminal's width, or 0 if there is none.
func (s *Screen) Columns() int {
	if !s.Terminal {
		return 0
	}
	columns, _, _ := term.GetSize(int(s.file.Fd()))
	return columns
}

// Shares tells whether both screens end up in one place, as on a terminal or after 2>&1.
func (s *Screen) Shares(other *Screen) bool {
	if s.file == nil || other.file == nil {
		return s.w == other.w
	}
	mine, _ := s.file.Stat()
	theirs, _ := other.file.Stat()
	return os.SameFile(mine, theirs)
}

// Render returns the spans as this screen shows them.
func (s *Screen) Render(spans ...Span) string {
	var text strings.Builder
	for _, span := range spans {
		if s.Colored && span.tone != Plain && span.text != "" {
			// The leading 0 ends any colour that a job's output left on.
			text.WriteString("\x1b[0;" + string(span.tone) + "m" + span.text + "\x1b[0m")
		} else {
			text.WriteString(span.text)
		}
	}
	return text.String()
}

// Line writes the spans as one line.
func (s *Screen) Line(spans ...Span) {
	_, _ = io.WriteString(s, s.Render(spans...)+"\n") // Err keeps the failure
}
