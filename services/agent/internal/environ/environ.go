// Package environ reads and changes an environment that is a list of NAME=VALUE entries. Of two entries for a
// name, the last counts.
package environ

import (
	"slices"
	"strings"
)

// Lookup is os.LookupEnv for env.
func Lookup(env []string, name string) (value string, found bool) {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// Get is os.Getenv for env.
func Get(env []string, name string) string {
	value, _ := Lookup(env, name)
	return value
}

// With returns a copy of env with some entries added. It keeps one entry for each name, as programs differ on
// which of two counts.
func With(env []string, entries ...string) []string {
	all := slices.Concat(env, entries)
	seen, kept := make(map[string]bool, len(all)), make([]string, 0, len(all))
	for _, entry := range slices.Backward(all) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name], kept = true, append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}
