package workflowmanager

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type node = outlastv1.WorkflowTemplateNode

// patience is how long a test waits. Only a failing one takes that long.
const patience = 3 * time.Minute

// bed has the workflow-manager and no other service. The test plays the queue and the nodes.
type bed struct {
	t        testing.TB
	ctx      context.Context
	journal  *journal.Journal
	blobs    *blob.Store
	launcher *launch.Launcher
}

func newBed(t testing.TB) *bed { return newBedWith(t, Module) }

func newBedWith(t testing.TB, options ...fx.Option) *bed {
	b := &bed{t: t}
	b.journal = testbed.Start(t, fx.Options(options...), fx.Populate(&b.launcher, &b.blobs)).Journal
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	b.ctx = ctx
	b.define(&outlastv1.Definition{
		Kind: outlastv1.DefinitionKind_job_template, Name: "step",
		Spec: &outlastv1.Definition_JobTemplate{JobTemplate: &outlastv1.JobTemplate{Command: []string{"true"}}},
	})
	return b
}

func step(id string, onSuccess ...string) *node {
	return &node{Id: id, Template: "step", TemplateKind: outlastv1.DefinitionKind_job_template, SuccessNodes: onSuccess}
}

func (b *bed) define(defined *outlastv1.Definition) record.Ref {
	ref := definition.RefTo(defined.Kind, "", defined.Name)
	data, err := proto.Marshal(defined)
	require.NoError(b.t, err)
	require.NoError(b.t, b.journal.Update(b.ctx, func(tx *journal.Tx) error {
		body, err := b.blobs.Put(b.ctx, tx, data)
		record.Definitions.Put(tx, ref, &storev1.Definition{Body: body})
		return err
	}))
	return ref
}

func (b *bed) defineWorkflow(name string, template *outlastv1.WorkflowTemplate) record.Ref {
	return b.define(&outlastv1.Definition{
		Kind: outlastv1.DefinitionKind_workflow_template, Name: name, Spec: &outlastv1.Definition_WorkflowTemplate{WorkflowTemplate: template},
	})
}

// start launches a workflow, and admits it as of some time.
func (b *bed) start(workflow record.Ref, at time.Time) (id int64) {
	assert.NoError(b.t, b.journal.Update(b.ctx, func(tx *journal.Tx) error {
		created, err := b.launcher.Create(b.ctx, tx, launch.Request{Origin: launch.Origin{Now: at, By: "admin"}, Of: workflow})
		if err == nil {
			id, err = created.Id, job.Start(created, nil, at)
			record.Jobs.Put(tx, id, created)
		}
		return err
	}))
	return id
}

// ending is how the test lets a job end.
type ending func(*storev1.Job) (status job.Status, artifacts string)

func succeeding(*storev1.Job) (job.Status, string) { return job.Successful, "" }

func (b *bed) end(id int64, how ending) {
	err := b.journal.Update(b.ctx, func(tx *journal.Tx) (err error) {
		j := record.Jobs.Edit(tx, id)
		status, artifacts := how(j)
		if j.Artifacts, err = b.blobs.Put(b.ctx, tx, []byte(artifacts)); err != nil {
			return err
		}
		j.Status = status
		record.Jobs.Put(tx, id, j)
		return nil
	})
	assert.NoError(b.t, err)
}

// endJobs ends each job as soon as it is created, side by side, until stop is called.
func (b *bed) endJobs(how ending) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	var working sync.WaitGroup
	working.Go(func() {
		b.journal.Watch(record.Jobs).Each(ctx, func(changes journal.Changes) {
			for change := range record.Jobs.In(changes) {
				if change.Value.Kind == outlastv1.JobKind_job && change.Value.Status == job.Pending {
					working.Go(func() { b.end(change.Key, how) })
				}
			}
		})
	})
	return func() {
		cancel()
		working.Wait()
	}
}

func (b *bed) await(what string, holds func(*journal.Tx) bool) {
	b.t.Helper()
	for tx := b.journal.Begin(); !holds(tx); tx = b.journal.Begin() {
		tx.AwaitChange(b.ctx, nil)
		require.NoError(b.t, b.ctx.Err(), "waiting for "+what)
	}
}

func (b *bed) awaitEnd(id int64) *storev1.Job {
	b.t.Helper()
	b.await("a job to end", func(tx *journal.Tx) bool { return job.Ended(record.Jobs.Get(tx, id).GetStatus()) })
	return record.Jobs.Get(b.journal, id)
}

func (b *bed) run(workflow record.Ref, how ending) *storev1.Job {
	b.t.Helper()
	defer b.endJobs(how)()
	return b.awaitEnd(b.start(workflow, time.Now()))
}

func (b *bed) step(workflow int64, id string) *storev1.WorkflowStep {
	return record.Steps.Get(b.journal, record.StepKey{Workflow: workflow, Node: id})
}

func textOfSize(name string, size int) string {
	return `{"` + name + `":"` + strings.Repeat("x", size) + `"}`
}
