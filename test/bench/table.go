package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

type result struct {
	system, version string
	figures         []float64 // one for each measure
}

// table has a row for each measure, and a column for each system and for Outlast's ratio to it.
func table(results []result) string {
	if len(results) == 0 {
		return ""
	}
	var out strings.Builder
	columns := slices.Concat(results, ratios(results))
	w := tabwriter.NewWriter(&out, 0, 0, 3, ' ', tabwriter.AlignRight)
	for _, column := range columns {
		fmt.Fprintf(w, "\t%s", column.system)
	}
	for row, m := range measures {
		fmt.Fprintf(w, "\t\n%s", m.name)
		for _, column := range columns {
			if figure := column.figures[row]; math.IsNaN(figure) {
				fmt.Fprint(w, "\t-")
			} else {
				fmt.Fprintf(w, "\t%.2f", figure)
			}
		}
	}
	fmt.Fprint(w, "\t\n")
	w.Flush()

	fmt.Fprintf(&out, "\n%d jobs, %d slots, %d CPUs\n", *jobCount, slots, runtime.NumCPU())
	for _, r := range results {
		fmt.Fprintf(&out, "%s: %s\n", r.system, r.version)
	}
	return out.String()
}

func ratios(results []result) []result {
	ours := slices.IndexFunc(results, func(r result) bool { return r.system == "outlast" })
	var columns []result
	for i, peer := range results {
		if ours < 0 || i == ours {
			continue
		}
		column := result{system: "outlast/" + peer.system}
		for row, figure := range peer.figures {
			column.figures = append(column.figures, results[ours].figures[row]/figure)
		}
		columns = append(columns, column)
	}
	return columns
}
