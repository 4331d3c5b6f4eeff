package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// writeTables gives each suite a table, with a row for each figure and a column for each system.
func (r *results) writeTables(out io.Writer) {
	for rest := r.rows; len(rest) > 0; {
		end := 1
		for end < len(rest) && rest[end].suite == rest[0].suite {
			end++
		}
		writeTable(out, rest[0].suite, rest[:end])
		rest = rest[end:]
	}
	for _, system := range slices.Sorted(maps.Keys(r.versions)) {
		fmt.Fprintf(out, "%s: %s\n", system, r.versions[system])
	}
}

func writeTable(out io.Writer, s *suite, rows []*row) {
	systems := slices.DeleteFunc(strings.Split(s.systems, ","), func(system string) bool {
		return !slices.ContainsFunc(rows, func(r *row) bool { return len(r.values[system]) > 0 })
	})
	ratios := slices.DeleteFunc([]string{"floor", bestPeer}, func(against string) bool {
		return !slices.ContainsFunc(rows, func(r *row) bool { return !math.IsNaN(r.ratio(against)) })
	})
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprint(w, s.name)
	for _, system := range systems {
		fmt.Fprint(w, "\t", system)
		if _, capped := s.caps[system]; capped {
			fmt.Fprint(w, s.atSize(turn{s, system, rows[0].size}.work()))
		}
	}
	for _, against := range ratios {
		fmt.Fprint(w, "\toutlast/", against)
	}
	for _, row := range rows {
		fmt.Fprint(w, "\n  ", row.name, s.atSize(row.size))
		for _, system := range systems {
			fmt.Fprint(w, "\t", withSpread(row.values[system]))
		}
		for _, against := range ratios {
			fmt.Fprint(w, "\t", rounded(row.ratio(against)))
		}
	}
	fmt.Fprint(w, "\n\n")
	w.Flush()
}

// withSpread gives the median, and then the least and the most.
func withSpread(values []float64) string {
	text := rounded(quantile(values, 0.5))
	if len(values) > 1 {
		text += fmt.Sprintf(" (%s to %s)", rounded(slices.Min(values)), rounded(slices.Max(values)))
	}
	return text
}

// rounded keeps three digits, or all those before the point.
func rounded(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return "-"
	case size >= 99.95 || size == 0:
		return number(value, 0)
	case size >= 9.995:
		return number(value, 1)
	case size >= 0.9995:
		return number(value, 2)
	}
	return number(value, 3)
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
