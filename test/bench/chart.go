package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// chartPanels lie side by side, each with a scale of its own.
var chartPanels = []struct{ figure, title, better string }{
	{"jobs/s", "Jobs a second", "more is better"},
	{"start p50 (ms)", "Launch to start, ms", "less is better"},
	{"hop p50 (ms)", "Workflow hop, ms", "less is better"},
}

// The chart has no background, and these colours can be read on both white and black.
const chartGrey, chartBlue = "#7d8590", "#2f81f7"

var chartBars = []struct{ system, label, colour string }{
	{"outlast", "Outlast", chartBlue},
	{"cluster", "Outlast, cluster", chartBlue},
	{"temporal", "Temporal", chartGrey},
	{"nomad", "Nomad", chartGrey},
	{"floor", "No scheduler", chartGrey},
}

// chart is an SVG of the main figures' medians.
func (r *results) chart() string {
	const left, top, panelWidth, longestBar, lineHeight = 120, 48, 216, 156, 24
	var svg strings.Builder
	text := func(x float64, y int, attributes, words string) {
		fmt.Fprintf(&svg, "<text x=\"%.0f\" y=\"%d\"%s>%s</text>\n", x, y, attributes, words)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill=%q>`+"\n",
		left+len(chartPanels)*panelWidth, top+len(chartBars)*lineHeight, chartGrey)
	svg.WriteString("<title>Medians of Outlast and its peers on the same work</title>\n")
	for i, bar := range chartBars {
		text(left-10, top+i*lineHeight+13, fmt.Sprintf(` text-anchor="end" fill=%q`, bar.colour), bar.label)
	}
	for column, panel := range chartPanels {
		x := float64(left + column*panelWidth)
		text(x, 16, ` font-weight="bold"`, panel.title)
		text(x, 34, ` font-size="11"`, panel.better)
		// The first is that of the first size.
		at := slices.IndexFunc(r.rows, func(row *row) bool { return row.name == panel.figure })
		if at < 0 {
			continue
		}
		row, most := r.rows[at], 0.0
		for system := range row.values {
			most = max(most, row.median(system))
		}
		for i, bar := range chartBars {
			value, y := row.median(bar.system), top+i*lineHeight
			if math.IsNaN(value) {
				text(x, y+13, "", "–")
				continue
			}
			length := max(1, longestBar*value/most)
			fmt.Fprintf(&svg, "<rect x=\"%.0f\" y=\"%d\" width=\"%.1f\" height=\"16\" fill=%q/>\n", x, y, length, bar.colour)
			text(x+length+6, y+13, "", rounded(value))
		}
	}
	return svg.String() + "</svg>\n"
}
