package queue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
)

// TestScenarios runs the stories in testdata. Each command prints the jobs that may go after it.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		q, known := New(), map[int64]Job{}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var id int64
			d.MaybeScanArgs(t, "job", &id)
			j := known[id]
			switch d.Cmd {
			case "launch":
				j = Job{ID: id, Created: uint64(len(known)), Phase: Ready, Simultaneous: d.HasArg("simultaneous"), Groups: []string{"default"}, Impact: 1}
				d.ScanArgs(t, "template", &j.Line)
				d.MaybeScanArgs(t, "groups", &j.Groups)
				if d.HasArg("unready") {
					j.Phase = Unready
				}
				known[id] = j
				q.Set(j)
			case "updated", "withdraw":
				j.Phase = Ready
				q.Set(j)
			case "start":
				j.Phase = Active
				q.Set(j)
			case "end":
				q.Remove(id)
			case "no-room":
				q.Park(id)
			case "room":
				var group string
				d.ScanArgs(t, "group", &group)
				q.Wake(group)
			default:
				d.Fatalf(t, "unknown command")
			}
			var next []string
			for _, j := range q.Next(10) {
				next = append(next, fmt.Sprint(j.ID))
			}
			return strings.TrimSpace("next: " + strings.Join(next, " "))
		})
	})
}
