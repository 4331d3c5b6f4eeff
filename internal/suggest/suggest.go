// Package suggest finds what a mistyped name was meant to be.
package suggest

import (
	"fmt"
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longest bounds the cost of a comparison, which grows with the square of the length.
const longest = 256

// nearestTo returns the candidate most like word, or "" if none is a likely meaning: a few letters
// away, or containing all of it. The order of the candidates does not matter.
func nearestTo(word string, candidates iter.Seq[string]) string {
	if len(word) > longest {
		return ""
	}
	word = strings.ToLower(word)
	allowed := min(max(2, len(word)/3), len(word)-1)
	best, bestDistance := "", longest+1
	for candidate := range candidates {
		lower := strings.ToLower(candidate)
		contains := len(word) >= 3 && strings.Contains(lower, word)
		if len(lower) > longest || !contains && max(len(lower)-len(word), len(word)-len(lower)) > allowed {
			continue
		}
		distance := levenshtein.ComputeDistance(word, lower)
		if (contains || distance <= allowed) && (distance < bestDistance || distance == bestDistance && candidate < best) {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// Or is a remedy to print: `did you mean "x"?` if there is a nearest candidate, and otherwise the
// fallback. It searches only when it is printed.
func Or(fallback, word string, candidates iter.Seq[string]) fmt.Stringer {
	return remedy{fallback, word, candidates}
}

type remedy struct {
	fallback, word string
	candidates     iter.Seq[string]
}

func (r remedy) String() string {
	if nearest := nearestTo(r.word, r.candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return r.fallback
}
