package manifest

import (
	"errors"
	"fmt"
	"strings"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A report must fit in a gRPC trailer, of which many clients take 8 KiB at most.
const (
	maxReport = 6 << 10
	maxLine   = 1 << 10
)

// Problems collects what is wrong with documents, so that it can all be put right in one go. The
// zero value is empty.
type Problems struct {
	lines         []string
	size, omitted int
}

// Add notes a problem as `file:line: Kind "name": field: message`. The field is a path such as
// nodes[2].template, or empty. Once the report is full, Add only counts, and formats nothing.
func (p *Problems) Add(doc *outlastv1.Document, field, format string, args ...any) {
	if p.size >= maxReport-maxLine {
		p.omitted++
		return
	}
	var parts []string
	switch file, line := doc.GetFile(), lineOf(doc, field); {
	case file != "" && line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", file, line))
	case file != "":
		parts = append(parts, file)
	}
	switch def := doc.GetDefinition(); {
	case def.GetName() != "":
		parts = append(parts, fmt.Sprintf("%s %.80q", KindName(def.GetKind()), def.GetName()))
	case def.GetKind() != 0:
		parts = append(parts, KindName(def.GetKind()))
	}
	if field != "" {
		parts = append(parts, fmt.Sprintf("%.120s", field))
	}
	text := oneLine.Replace(strings.Join(append(parts, fmt.Sprintf(format, args...)), ": "))
	if len(text) > maxLine {
		// The remedy comes last.
		text = strings.ToValidUTF8(text[:maxLine/2]+" ... "+text[len(text)-maxLine/2+5:], "")
	}
	p.lines = append(p.lines, text)
	p.size += len(text) + 1
}

// take moves another's problems to the end of these.
func (p *Problems) take(other *Problems) {
	p.omitted += other.omitted
	for _, text := range other.lines {
		if p.size >= maxReport-maxLine {
			p.omitted++
		} else {
			p.lines, p.size = append(p.lines, text), p.size+len(text)+1
		}
	}
}

var oneLine = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\x1b", `\x1b`)

// Len returns the number of problems.
func (p *Problems) Len() int { return len(p.lines) + p.omitted }

// Err returns an error with a line for each problem, or nil if there is none.
func (p *Problems) Err() error {
	if len(p.lines) == 0 {
		return nil
	}
	report := strings.Join(p.lines, "\n")
	if p.omitted > 0 {
		report += fmt.Sprintf("\nand %d more", p.omitted)
	}
	return errors.New(report)
}

// lineOf returns the line of a field, or else of the nearest thing around it whose line is known.
func lineOf(doc *outlastv1.Document, field string) int32 {
	for field != "" {
		if line, ok := doc.GetFieldLines()[field]; ok {
			return line
		}
		field = field[:max(0, strings.LastIndexAny(field, ".["))]
	}
	return doc.GetLine()
}
