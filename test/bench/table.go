package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// results are the figures of all turns, in the order of their first appearance.
type results struct {
	systems []string
	rows    []*row
}

// A row is one figure at one size.
type row struct {
	suite  *suite
	name   string
	size   int
	values map[string][]float64 // by system, one for each round
}

func (r *results) add(t turn, figures []figure) {
	if !slices.Contains(r.systems, t.system) {
		r.systems = append(r.systems, t.system)
	}
	for _, f := range figures {
		found := r.find(t.suite.name, f.name, t.size)
		if found == nil {
			found = &row{suite: t.suite, name: f.name, size: t.size, values: map[string][]float64{}}
			r.rows = append(r.rows, found)
		}
		found.values[t.system] = append(found.values[t.system], f.value)
	}
}

func (r *results) find(suite, name string, size int) *row {
	for _, row := range r.rows {
		if row.suite.name == suite && row.name == name && row.size == size {
			return row
		}
	}
	return nil
}

// table has a row for each figure, and a column for each system.
func (r *results) table() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\t\t"+strings.Join(r.systems, "\t"))
	for _, row := range r.rows {
		fmt.Fprint(w, row.suite.name, "\t", row.name, row.suite.atSize(row.size))
		for _, system := range r.systems {
			fmt.Fprint(w, "\t", withSpread(row.values[system]))
		}
		fmt.Fprintln(w)
	}
	w.Flush()
	return out.String()
}

// withSpread gives the median, and then the least and the most.
func withSpread(values []float64) string {
	text := rounded(quantile(values, 0.5))
	if len(values) > 1 {
		text += fmt.Sprintf(" (%s-%s)", rounded(slices.Min(values)), rounded(slices.Max(values)))
	}
	return text
}

// rounded keeps three digits, or all those before the point.
func rounded(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return "-"
	case size >= 99.95 || size == 0:
		return number(value, 0)
	case size >= 9.995:
		return number(value, 1)
	}
	return number(value, 2)
}

// number puts commas between the thousands.
func number(value float64, decimals int) string {
	text := strconv.FormatFloat(math.Abs(value), 'f', decimals, 64)
	whole, _, _ := strings.Cut(text, ".")
	for at := len(whole) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	if value < 0 {
		return "-" + text
	}
	return text
}
