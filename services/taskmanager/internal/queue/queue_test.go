package queue

import (
	"cmp"
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// mayGo is the rule, stated with no index.
func mayGo(jobs map[int64]Job) []Job {
	all := slices.SortedFunc(maps.Values(jobs), func(a, b Job) int { return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID)) })
	going := []Job{}
	for i, j := range all {
		sameLine := func(other Job) bool { return other.Line == j.Line }
		blocked := slices.ContainsFunc(all[:i], sameLine) ||
			slices.ContainsFunc(all, func(other Job) bool { return sameLine(other) && other.Phase == Active })
		if j.Phase == Ready && (j.Simultaneous || !blocked) {
			going = append(going, j)
		}
	}
	return going
}

func TestIndexesAgreeWithTheRule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q, jobs := New(), map[int64]Job{}
		ids := rapid.Int64Range(1, 12)
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				id := ids.Draw(t, "id")
				j, known := jobs[id]
				if !known {
					j = Job{
						ID: id, Created: rapid.Uint64Range(1, 5).Draw(t, "created"),
						Line:         rapid.SampledFrom([]string{"a", "b"}).Draw(t, "line"),
						Simultaneous: rapid.Bool().Draw(t, "simultaneous"),
						Groups:       rapid.SampledFrom([][]string{{"x"}, {"y"}, {"y", "x"}}).Draw(t, "groups"),
					}
				}
				j.Phase = rapid.SampledFrom([]Phase{Unready, Ready, Ready, Active}).Draw(t, "phase")
				jobs[id] = j
				q.Set(j)
			},
			"remove": func(t *rapid.T) {
				id := ids.Draw(t, "id")
				delete(jobs, id)
				q.Remove(id)
			},
			"park all, and wake a group": func(t *rapid.T) {
				for id := range jobs {
					q.Park(id)
				}
				require.Empty(t, q.Next(20))
				q.Wake("x")
				require.Equal(t, slices.DeleteFunc(mayGo(jobs), func(j Job) bool { return !slices.Contains(j.Groups, "x") }), q.Next(20))
				q.WakeAll()
			},
			"": func(t *rapid.T) {
				want, limit := mayGo(jobs), rapid.IntRange(1, 12).Draw(t, "limit")
				require.Equal(t, want[:min(limit, len(want))], q.Next(limit))
			},
		})
		for id := range jobs {
			q.Remove(id)
		}
		require.Zero(t, len(q.lines)+len(q.classes)+len(q.awake)+len(q.parked), "nothing is left behind")
	})
}
