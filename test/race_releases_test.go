package test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestRaceOfAnOldReplicaAndANewerRecord(t *testing.T) {
	t.Parallel()
	c := startTrappedCluster(t)
	c.write("site/version", "one")
	c.commit()
	c.apply(`
{kind: Project, name: site, scm_url: $DIR/site}
---
{kind: JobTemplate, name: step, project: site, command: [sh, -c, 'echo started; ` + gate("$OUTLAST_JOB_ID") + `']}
---
{kind: WorkflowTemplate, name: flow, ask_variables_on_launch: true, nodes: [{id: only, template: step}]}`)
	jobOf := func(workflow int64) int64 {
		return c.awaitJob(workflow, func(j *outlastv1.Job) bool { return j.Nodes[0].JobId != 0 }).Nodes[0].JobId
	}

	// One workflow waits for its job, which waits for an update, which waits for a node. Another is queued.
	large := fmt.Sprintf("large: %020000dx", 0)
	finished := c.launchWith(&outlastv1.LaunchJobRequest{Template: "flow", RequestId: "first", ExtraVars: large})
	canceled := c.launch("flow")
	c.awaitJob(jobOf(finished), func(j *outlastv1.Job) bool { return len(j.Dependencies) > 0 })
	node := connectPuppetNode(c.installation, "silent")
	update := c.job(jobOf(finished)).Dependencies[0]
	node.awaitAssignment(update)
	addNewerFields(c)

	node.hangUp()
	c.becomes(update, job.Pending)
	agent := c.startAgent("node")
	await(t, "a progress record", func() bool {
		return record.Outputs.Get(c.journal, record.Jobs.Get(c.journal, jobOf(finished)).GetAttempt().GetId()) != nil
	})
	addNewerFields(c)

	agent.kill()
	c.awaitNode("node", outlastv1.NodeState_unreachable)
	c.startAgent("node")
	c.open(fmt.Sprint(jobOf(finished)))
	c.succeeds(finished)
	c.becomes(jobOf(canceled), job.Running)
	addNewerFields(c)
	c.cancel(canceled)
	c.becomes(canceled, job.Canceled)
	c.awaitRetired(finished)

	assert.Subset(t, requireNewerFieldsKept(t, c.applied()), []string{
		"task-manager job", "dependency-manager job", "workflow-manager job", "event-ingest job", "reaper job",
		"dependency-manager checkout", "workflow-manager run", "workflow-manager step", "event-ingest output",
		"placement node", "reaper request",
	}, "the test must lead each service to rewrite its records")
}

// addNewerFields rewrites the records as a newer release would.
func addNewerFields(c *trappedCluster) {
	addNewerFieldsTo(c, record.Jobs)
	addNewerFieldsTo(c, record.Requests)
	addNewerFieldsTo(c, record.Counters)
	addNewerFieldsTo(c, record.Blobs)
	addNewerFieldsTo(c, record.Checkouts)
	addNewerFieldsTo(c, record.Runs)
	addNewerFieldsTo(c, record.Steps)
	addNewerFieldsTo(c, record.Outputs)
	addNewerFieldsTo(c, record.Nodes)
}

func addNewerFieldsTo[K comparable, V proto.Message](c *trappedCluster, table journal.Table[K, V]) {
	for key := range table.All(c.live()) {
		require.NoError(c.t, c.journal.As("newer").Update(c.ctx, func(tx *journal.Tx) error {
			if value := table.Edit(tx, key); value.ProtoReflect().IsValid() {
				for _, part := range partsOf(value.ProtoReflect(), "") {
					part.SetUnknown(newerField)
				}
				table.Put(tx, key, value)
			}
			return nil
		}))
	}
}

// partsOf returns a message and those within it, by path. It leaves out what is one value, and is
// rightly replaced whole: a time, an extent, or what an agent says of its node.
func partsOf(message protoreflect.Message, path string) map[string]protoreflect.Message {
	if name := message.Descriptor().Name(); name == "Timestamp" || name == "Extent" || name == "Profile" {
		return nil
	}
	parts := map[string]protoreflect.Message{path: message}
	for field, value := range message.Range {
		switch {
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				maps.Copy(parts, partsOf(value.List().Get(i).Message(), fmt.Sprintf("%s.%s[%d]", path, field.Name(), i)))
			}
		default:
			maps.Copy(parts, partsOf(value.Message(), fmt.Sprintf("%s.%s", path, field.Name())))
		}
	}
	return parts
}

// requireNewerFieldsKept returns "AUTHOR KIND" for each rewrite of a record that had any.
func requireNewerFieldsKept(t *testing.T, transactions []*storev1.Transaction) (rewrites []string) {
	tables := record.All()
	latest := map[string]map[string]protoreflect.Message{}
	for _, tx := range transactions {
		for _, write := range tx.Writes {
			key := write.Kind + "/" + write.Name
			value, err := tables[slices.IndexFunc(tables, func(table journal.Kind) bool { return table.Kind() == write.Kind })].Decode(write.Value)
			require.NoError(t, err)
			parts := partsOf(value.ProtoReflect(), key)
			for path, before := range latest[key] {
				if after := parts[path]; after != nil && !write.Delete && bytes.Equal(before.GetUnknown(), newerField) {
					require.EqualValues(t, newerField, after.GetUnknown(), "%s dropped it from %s", tx.Author, path)
					rewrites = append(rewrites, tx.Author+" "+write.Kind)
				}
			}
			latest[key] = parts
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(rewrites)))
}
