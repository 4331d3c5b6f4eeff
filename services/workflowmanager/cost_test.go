package workflowmanager

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func name(i int) string { return fmt.Sprintf("n%05d", i) }

func chain(size int) *outlastv1.WorkflowTemplate {
	template := &outlastv1.WorkflowTemplate{}
	for i := range size - 1 {
		template.Nodes = append(template.Nodes, step(name(i), name(i+1)))
	}
	template.Nodes = append(template.Nodes, step(name(size-1)))
	return template
}

func fanIn(size int) *outlastv1.WorkflowTemplate {
	template := &outlastv1.WorkflowTemplate{Nodes: []*node{step("join")}}
	for i := range size {
		template.Nodes = append(template.Nodes, step(name(i), "join"))
	}
	return template
}

func fanOut(size int) *outlastv1.WorkflowTemplate {
	root := step("root")
	template := &outlastv1.WorkflowTemplate{Nodes: []*node{root}}
	for i := range size {
		root.SuccessNodes, template.Nodes = append(root.SuccessNodes, name(i)), append(template.Nodes, step(name(i)))
	}
	return template
}

// leaving makes every node replace one artifact, and the first leave another for all to inherit.
func leaving(j *storev1.Job) (job.Status, string) {
	if j.WorkflowNode == name(0) {
		return job.Successful, `{"first": "stays", "last": "` + j.WorkflowNode + `"}`
	}
	return job.Successful, `{"last": "` + j.WorkflowNode + `"}`
}

// piling makes every node leave an artifact of its own, so that the last of a chain inherits them all.
func piling(j *storev1.Job) (job.Status, string) {
	return job.Successful, `{"` + j.WorkflowNode + `": 1}`
}

// cost is what the workflow-manager's transactions read and wrote. allocated, which is of the whole
// process, shows any work outside them.
type cost struct {
	transactions, reads, readBytes, writes, writtenBytes, allocated float64
	largest                                                         int
}

var errCounted = errors.New("all is counted")

// costPerNode runs a workflow on a bed of its own.
func costPerNode(t *testing.T, template *outlastv1.WorkflowTemplate, how ending) (c cost, ended *storev1.Job) {
	b := newBed(t)
	b.run(b.defineWorkflow("warm-up", chain(2)), how)
	workflow := b.defineWorkflow("measured", template)
	var before, after runtime.MemStats
	from := b.journal.Position()
	runtime.ReadMemStats(&before)
	ended = b.run(workflow, how)
	runtime.ReadMemStats(&after)
	to, share := b.journal.Position(), 1/float64(len(template.Nodes))
	c.allocated = share * float64(after.TotalAlloc-before.TotalAlloc)

	sizes := map[string]int{}
	err := b.journal.Replay(b.ctx, 0, func(reached journal.Position, entries []journal.Entry) error {
		for _, entry := range entries {
			tx := entry.Transaction
			if entry.Position > from && tx.Author == string(cluster.WorkflowManager) {
				c.transactions, c.largest = c.transactions+share, max(c.largest, proto.Size(tx))
				for _, read := range tx.Expects {
					c.reads, c.readBytes = c.reads+share, c.readBytes+share*float64(sizes[read.Kind+"/"+read.Name])
				}
				for _, write := range tx.Writes {
					c.writes, c.writtenBytes = c.writes+share, c.writtenBytes+share*float64(len(write.Value))
				}
			}
			for _, write := range tx.Writes {
				sizes[write.Kind+"/"+write.Name] = len(write.Value)
			}
		}
		if reached >= to {
			return errCounted
		}
		return nil
	})
	require.ErrorIs(t, err, errCounted)
	t.Logf("%5d nodes, each: %.2f transactions, %.1f records (%.0f B) read, %.1f (%.0f B) written, %.0f KiB allocated; largest transaction %d KiB",
		len(template.Nodes), c.transactions, c.reads, c.readBytes, c.writes, c.writtenBytes, c.allocated/1024, c.largest>>10)
	return c, ended
}

func TestAStepCostsNoMoreInALargeGraph(t *testing.T) {
	// Larger ids and counts take a byte more, and the ends of a short chain lack a neighbour.
	const slack = 1.1
	for with, c := range map[string]struct {
		how       ending
		byteSlack float64
	}{
		"without artifacts": {succeeding, slack},
		"with artifacts":    {leaving, slack},
		// A record then names a few more bundles. To copy what it inherits would take thirty times as much.
		"with ever more artifacts": {piling, 2},
	} {
		t.Run(with, func(t *testing.T) {
			small, _ := costPerNode(t, chain(30), c.how)
			require.Positive(t, small.writtenBytes)
			for _, template := range []*outlastv1.WorkflowTemplate{chain(1000), fanIn(1000), fanOut(1000)} {
				large, ended := costPerNode(t, template, c.how)
				require.Equal(t, job.Successful, ended.Status)
				assert.Less(t, large.transactions, slack*small.transactions)
				assert.Less(t, large.reads, slack*small.reads)
				assert.Less(t, large.readBytes, c.byteSlack*small.readBytes)
				assert.Less(t, large.writes, slack*small.writes)
				assert.Less(t, large.writtenBytes, c.byteSlack*small.writtenBytes)
				assert.Less(t, large.allocated, 2*small.allocated)
			}
		})
	}
}

func TestNoTransactionGrowsWithTheGraph(t *testing.T) {
	failing := func(*storev1.Job) (job.Status, string) { return job.Failed, "" }
	// Just small enough to lie in each job's record, and not in a blob.
	bulky := func(*storev1.Job) (job.Status, string) { return job.Successful, textOfSize("bulk", 8000) }
	for what, c := range map[string]struct {
		template *outlastv1.WorkflowTemplate
		how      ending
		want     job.Status
	}{
		"a fan-out":                 {fanOut(9999), succeeding, job.Successful},
		"a fan-in":                  {fanIn(9999), succeeding, job.Successful},
		"a chain that is ruled out": {chain(10_000), failing, job.Failed},
		"a fan-out with artifacts":  {fanOut(500), bulky, job.Successful},
	} {
		t.Run(what, func(t *testing.T) {
			counted, ended := costPerNode(t, c.template, c.how)
			assert.Equal(t, c.want, ended.Status)
			assert.Less(t, counted.largest, 300<<10)
		})
	}
}

// BenchmarkStep has real, synced transactions, and jobs that end as soon as they are created.
func BenchmarkStep(b *testing.B) {
	for _, shape := range []struct {
		name     string
		template *outlastv1.WorkflowTemplate
		how      ending
	}{
		{"chain-30", chain(30), leaving},
		{"chain-1000", chain(1000), leaving},
		{"chain-10000", chain(10_000), leaving},
		{"fan-in-1000", fanIn(1000), leaving},
		{"fan-in-1000-new-names", fanIn(1000), piling},
		{"chain-30-new-names", chain(30), piling},
		{"chain-1000-new-names", chain(1000), piling},
		{"chain-10000-new-names", chain(10_000), piling},
	} {
		b.Run(shape.name, func(b *testing.B) {
			bed := newBed(b)
			workflow := bed.defineWorkflow("measured", shape.template)
			for b.Loop() {
				bed.run(workflow, shape.how)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(shape.template.Nodes)), "µs/step")
		})
	}
}
