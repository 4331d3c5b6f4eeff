package display

// A cell wider than this sticks out, so that one long name does not push every row off the screen.
const maxColumnWidth = 48

// Table is rows of cells, under an optional header. A column with nothing in it is left out.
type Table struct {
	Indent int
	Header []string
	Rows   [][]Span
	// FitLast shortens the last column, on a terminal, to what is left of its width.
	FitLast bool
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
		s.row(t.Indent, 0, widths, header)
	}
	var room int
	if t.FitLast {
		room = s.Columns()
	}
	for _, row := range t.Rows {
		s.row(t.Indent, room, widths, row)
	}
}

// row fits its last cell into room, unless that is 0.
func (s *Screen) row(indent, room int, widths map[int]int, cells []Span) {
	const gutter = 2
	var line []Span
	gap, used := indent, 0
	for column, cell := range cells {
		if widths[column] == 0 {
			continue
		}
		if cell.text != "" {
			if room > 0 && column == len(cells)-1 {
				cell = cell.clipTo(max(room-used-gap, maxColumnWidth/2))
			}
			line = append(line, Span{}.Pad(gap), cell)
			gap, used = 0, used+gap+cell.Width()
		}
		gap += max(0, widths[column]-cell.Width()) + gutter
	}
	s.Line(line...)
}
