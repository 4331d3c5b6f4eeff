package store

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestPagesAreFullOfJustTheJobsThatACallerSees(t *testing.T) {
	s, err := Open(t.TempDir(), "test")
	require.NoError(t, err)
	defer s.Close()
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "7", `"é' OR 1 --`}
	name := func() string { return names[random.IntN(len(names))] }

	var newestFirst []*storev1.Job
	batch := Batch{Jobs: map[int64]JobRow{}}
	for i, id := range random.Perm(300) {
		j := &storev1.Job{
			Id: int64(id + 1), Kind: outlastv1.JobKind(1 + random.IntN(6)), Status: job.Status(1 + random.IntN(4)),
			Organization: name(), Template: name(), Labels: []string{name()},
		}
		if j.Kind == outlastv1.JobKind_workflow_job {
			j.SliceCount = int32(random.IntN(2))
		}
		data, err := proto.Marshal(j)
		require.NoError(t, err)
		batch.Jobs[j.Id], newestFirst = JobRow{Record: data, Created: journal.Position(1000 - i)}, append(newestFirst, j)
	}
	require.NoError(t, s.Write(t.Context(), batch))

	// The totals must follow jobs that move on, and those that are forgotten.
	later := Batch{Jobs: map[int64]JobRow{}, Retired: map[int64]journal.Position{}}
	for i, j := range newestFirst[:100] {
		j.Status = job.Status(1 + random.IntN(5))
		data, err := proto.Marshal(j)
		require.NoError(t, err)
		if later.Jobs[j.Id] = (JobRow{Record: data}); i < 30 {
			later.Retired[j.Id] = 1
		}
	}
	require.NoError(t, s.Write(t.Context(), later))
	_, err = s.Forget(t.Context(), 1)
	require.NoError(t, err)
	newestFirst = newestFirst[30:]

	listed := 0
	for range 200 {
		on := []record.Ref{access.Whole(name())}[random.IntN(2):]
		for range random.IntN(5) {
			if subject := access.Subject(newestFirst[random.IntN(len(newestFirst))]); subject.Name != "" {
				on = append(on, subject)
			}
		}
		rights := access.Given(outlastv1.Role(1+random.IntN(5)), on...)
		filter := []Filter{
			{}, {Statuses: []job.Status{job.Pending}}, {Statuses: []job.Status{job.Running, job.Successful}}, {Label: name()},
			{Organization: name(), Template: name()}, {Organization: name()}, {Subject: outlastv1.DefinitionKind_job_template},
		}[random.IntN(7)]
		filter.Kind, filter.OldestFirst, filter.Skip = outlastv1.JobKind(random.IntN(3)), random.IntN(2) == 0, random.IntN(3)
		if random.IntN(4) == 0 {
			rights = access.Superuser
		} else {
			filter.Within = &Scope{}
			filter.Within.Kinds, filter.Within.Named = rights.Subjects()
		}
		want := slices.DeleteFunc(slices.Clone(newestFirst), func(j *storev1.Job) bool {
			return !rights.SeesJob(j) || filter.Statuses != nil && !slices.Contains(filter.Statuses, j.Status) || filter.Label != "" && j.Labels[0] != filter.Label ||
				filter.Template != "" && j.Template != filter.Template || filter.Organization != "" && j.Organization != filter.Organization ||
				filter.Kind != 0 && j.Kind != filter.Kind || filter.Subject != 0 && access.Subject(j).Kind != filter.Subject
		})
		total, err := s.Total(t.Context(), filter)
		require.NoError(t, err)
		require.EqualValues(t, len(want), total)
		if filter.OldestFirst {
			slices.Reverse(want)
		}
		want = want[min(filter.Skip, len(want)):]
		for listed += len(want); ; {
			const size = 20
			page, places, err := s.List(t.Context(), filter, size)
			require.NoError(t, err)
			require.Len(t, page, min(size, len(want)))
			if len(page) == 0 {
				break
			}
			for i, j := range page {
				require.Equal(t, want[i].Id, j.Id)
			}
			want, filter.Past, filter.Skip = want[len(page):], places[len(page)-1], 0
		}
	}
	require.Greater(t, listed, 500)
}
