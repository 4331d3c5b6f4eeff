package launch_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// bed has a launcher and no service, so jobs stay as they are launched. Its clock moves only by hand.
type bed struct {
	t        *testing.T
	journal  *journal.Journal
	launcher *launch.Launcher
	now      time.Time
}

func newBed(t *testing.T) *bed {
	b := &bed{t: t, now: time.Unix(1_000_000, 0)}
	b.journal = testbed.Start(t, fx.Populate(&b.launcher)).Journal
	return b
}

func inline(t *testing.T, message proto.Message) *storev1.Content {
	data, err := proto.Marshal(message)
	require.NoError(t, err)
	return &storev1.Content{Place: &storev1.Content_Inline{Inline: data}}
}

func (b *bed) update(write func(*journal.Tx) error) {
	b.t.Helper()
	require.NoError(b.t, b.journal.Update(b.t.Context(), write))
}

func (b *bed) define(name string, spec proto.Message) record.Ref {
	defined := &outlastv1.Definition{Name: name}
	switch spec := spec.(type) {
	case *outlastv1.Project:
		defined.Kind, defined.Spec = outlastv1.DefinitionKind_project, &outlastv1.Definition_Project{Project: spec}
	case *outlastv1.Inventory:
		defined.Kind, defined.Spec = outlastv1.DefinitionKind_inventory, &outlastv1.Definition_Inventory{Inventory: spec}
	case *outlastv1.JobTemplate:
		defined.Kind, defined.Spec = outlastv1.DefinitionKind_job_template, &outlastv1.Definition_JobTemplate{JobTemplate: spec}
	case *outlastv1.WorkflowTemplate:
		defined.Kind, defined.Spec = outlastv1.DefinitionKind_workflow_template, &outlastv1.Definition_WorkflowTemplate{WorkflowTemplate: spec}
	case *outlastv1.Organization:
		defined.Kind, defined.Spec = outlastv1.DefinitionKind_organization, &outlastv1.Definition_OrganizationSettings{OrganizationSettings: spec}
	case *outlastv1.InstanceGroup:
		defined.Kind, defined.Spec = outlastv1.DefinitionKind_instance_group, &outlastv1.Definition_InstanceGroup{InstanceGroup: spec}
	}
	ref := definition.RefTo(defined.Kind, "", name)
	b.update(func(tx *journal.Tx) error {
		record.Definitions.Put(tx, ref, &storev1.Definition{Body: inline(b.t, defined)})
		return nil
	})
	return ref
}

func (b *bed) origin() launch.Origin { return launch.Origin{Now: b.now, By: "admin"} }

func (b *bed) try(create func(*journal.Tx) (*storev1.Job, error)) (created *storev1.Job, err error) {
	err = b.journal.Update(b.t.Context(), func(tx *journal.Tx) (err error) {
		created, err = create(tx)
		return err
	})
	return created, err
}

func (b *bed) must(create func(*journal.Tx) (*storev1.Job, error)) *storev1.Job {
	b.t.Helper()
	created, err := b.try(create)
	require.NoError(b.t, err)
	return created
}

func (b *bed) launching(template record.Ref, prompts *storev1.Prompts) func(*journal.Tx) (*storev1.Job, error) {
	return func(tx *journal.Tx) (*storev1.Job, error) {
		return b.launcher.Create(b.t.Context(), tx, launch.Request{Origin: b.origin(), Of: template, Prompts: prompts})
	}
}

func (b *bed) launch(template record.Ref) *storev1.Job {
	b.t.Helper()
	return b.must(b.launching(template, nil))
}

func (b *bed) startUpdate(key record.InputKey) *storev1.Job {
	b.t.Helper()
	return b.must(func(tx *journal.Tx) (*storev1.Job, error) {
		return b.launcher.Update(b.t.Context(), tx, key, b.origin(), launch.Retry{})
	})
}

func (b *bed) end(update *storev1.Job, final job.Status, fetched *storev1.Fetched) {
	update.Status, update.Finished, update.Fetched = final, timestamppb.New(b.now), fetched
	b.update(func(tx *journal.Tx) error {
		record.Jobs.Put(tx, update.Id, update)
		return nil
	})
}

// listedInventory defines an inventory whose hosts are known: h0, h1 and so on.
func (b *bed) listedInventory(name string, count int) {
	listing := &storev1.HostGroups{}
	for i := range count {
		listing.Hosts = append(listing.Hosts, fmt.Sprint("h", i))
	}
	ref := b.define(name, &outlastv1.Inventory{Content: fmt.Sprint("# ", count)})
	b.end(b.startUpdate(record.InputKey{Ref: ref}), job.Successful, &storev1.Fetched{Hosts: inline(b.t, listing)})
}
