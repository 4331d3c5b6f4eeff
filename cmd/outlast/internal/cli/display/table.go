package display

// A cell wider than this sticks out, so that one long name does not push every row off the screen.
const maxColumnWidth = 48

// Table is rows of cells, under an optional header. A column with nothing in it is left out.
type Table struct {
	Indent int
	Header []string
	Rows   [][]Span
}

// Add appends a row.
func (t *Table) Add(cells ...Span) { t.Rows = append(t.Rows, cells) }

// Table writes t with its columns aligned.
func (s *Screen) Table(t Table) {
	widths := map[int]int{}
	for _, row := range t.Rows {
		for column, cell := range row {
			if cell.text != "" {
				widths[column] = max(1, widths[column], min(cell.Width(), maxColumnWidth))
			}
		}
	}
	if len(t.Header) > 0 {
		header := make([]Span, len(t.Header))
		for column, title := range t.Header {
			if widths[column] > 0 {
				header[column] = Dim.Text(title)
				widths[column] = max(widths[column], len(title))
			}
		}
		s.row(t.Indent, widths, header)
	}
	for _, row := range t.Rows {
		s.row(t.Indent, widths, row)
	}
}

func (s *Screen) row(indent int, widths map[int]int, cells []Span) {
	const gutter = 2
	var line []Span
	gap := indent
	for column, cell := range cells {
		if widths[column] == 0 {
			continue
		}
		if cell.text != "" {
			line = append(line, Span{}.Pad(gap), cell)
			gap = 0
		}
		gap += max(0, widths[column]-cell.Width()) + gutter
	}
	s.Line(line...)
}
