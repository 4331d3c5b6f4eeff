package graph

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// TestScenarios has two commands. `launch` takes a node on each line. `end NODE=STATUS` ends a node's job, for the
// reason on the next line. Each prints the nodes that start, and the run's result.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var w *testWalk
		reasons := map[string]string{}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "launch":
				var nodes []*node
				for line := range strings.Lines(d.Input) {
					nodes = append(nodes, &node{})
					require.NoError(t, prototext.Unmarshal([]byte(line), nodes[len(nodes)-1]))
				}
				w = newWalk(t, nodes...)
			case "end":
				id, status := d.CmdArgs[0].Key, d.CmdArgs[0].Vals[0]
				require.True(t, Running(w.Step(w.Graph.Node(id))), "%s does not run", id)
				reasons[id] = d.Input
				w.End(w.Graph.Node(id), job.Status(outlastv1.JobStatus_value[status]))
			default:
				t.Fatalf("there is no command %q", d.Cmd)
			}
			var said strings.Builder
			for due := w.Next(); due != nil; due = w.Next() {
				w.Start(due, 1)
				fmt.Fprintln(&said, "start", due.Id)
			}
			status, explanation := Result(&storev1.Job{}, w.Run, func(id string) (job.Status, string) {
				return w.Step(w.Graph.Node(id)).Outcome, reasons[id]
			})
			return said.String() + because(status.String(), explanation)
		})
	})
}
