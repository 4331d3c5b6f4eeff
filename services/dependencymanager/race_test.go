package dependencymanager

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Each replica decides for another job, so nothing but the project's checkout record is between them.
func TestRaceOfTwoReplicasThatSeeNoUpdate(t *testing.T) {
	var m *manager
	bed := testbed.Start(t, fx.Provide(newManager), fx.Populate(&m))
	project := definition.RefTo(outlastv1.DefinitionKind_project, "", "site")
	key := record.InputKey{Ref: project}
	body, err := proto.Marshal(&outlastv1.Definition{Name: "site", Spec: &outlastv1.Definition_Project{
		Project: &outlastv1.Project{ScmUrl: "file:///site", ScmUpdateOnLaunch: true},
	}})
	require.NoError(t, err)
	jobs := []int64{101, 102}
	require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) error {
		record.Definitions.Put(tx, project, &storev1.Definition{Body: &storev1.Content{Place: &storev1.Content_Inline{Inline: body}}})
		for _, id := range jobs {
			record.Jobs.Put(tx, id, &storev1.Job{
				Id: id, Kind: outlastv1.JobKind_job, Status: job.Pending, Organization: project.Organization,
				InstanceGroups: []string{definition.DefaultGroup}, Inputs: []*storev1.Input{{Kind: project.Kind, Name: "site"}},
			})
		}
		return nil
	}))

	var decisions []*journal.Tx
	for _, id := range jobs {
		tx := bed.Journal.Begin()
		require.NoError(t, newResolver(tx, m.launcher, key).resolve(t.Context(), id))
		require.NotZero(t, record.Jobs.Get(tx, id).Inputs[0].UpdateId, "each decides to create an update")
		decisions = append(decisions, tx)
	}
	for _, tx := range decisions {
		_, err := tx.Commit(t.Context())
		require.NoError(t, err)
	}
	require.NoError(t, m.serve(t.Context(), key, jobs))

	var updates []int64
	for id, j := range record.Jobs.All(bed.Journal) {
		if j.Kind == outlastv1.JobKind_project_update {
			updates = append(updates, id)
		}
	}
	require.Len(t, updates, 1)
	for _, id := range jobs {
		assert.Equal(t, updates[0], record.Jobs.Get(bed.Journal, id).Inputs[0].UpdateId)
	}
}

func TestAScheduledUpdateThatAJobNeedsHasNoLimit(t *testing.T) {
	tx := testbed.Start(t).Journal.Begin()
	record.Jobs.Put(tx, 1, &storev1.Job{Id: 1, Kind: outlastv1.JobKind_project_update, Status: job.Pending, StartBy: timestamppb.Now()})
	(&resolver{tx: tx}).hasten(1, &storev1.Job{})
	assert.Nil(t, record.Jobs.Get(tx, 1).StartBy)
}
