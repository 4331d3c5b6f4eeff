package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/history/internal/store"
)

type auditRequest = outlastv1.ListAuditEntriesRequest

func TestListingAuditEntries(t *testing.T) {
	bed := testbed.Start(t, fx.Supply(Config{DataDir: t.TempDir()}), Module)
	// What triggers write is audited without a call.
	triggers := bed.Journal.As(string(cluster.Triggers))
	commit := func(ids ...int64) time.Time {
		require.NoError(t, triggers.Update(t.Context(), func(tx *journal.Tx) error {
			for _, id := range ids {
				record.Jobs.Put(tx, id, &storev1.Job{Id: id, Organization: []string{"even", "odd"}[id%2], Template: fmt.Sprint("t", id), LaunchedBy: "schedule nightly"})
			}
			return nil
		}))
		return time.Now()
	}
	between := timestamppb.New(commit(1, 2))
	cut := bed.Journal.Position()
	commit(3, 4, 5)

	client := outlastv1.NewAuditServiceClient(bed.Network.Conn(cluster.History))
	list := func(rights *access.Rights, request *auditRequest) (ids []int64, err error) {
		for more := true; more; more = request.PageToken != "" {
			page, err := client.ListAuditEntries(access.With(t.Context(), rights), request)
			if err != nil {
				return nil, err
			}
			for _, entry := range page.Entries {
				ids = append(ids, entry.JobId)
			}
			request.PageToken = page.NextPageToken
		}
		return ids, nil
	}
	everyone, admin := access.Superuser, access.Given(access.Admin, access.Whole("even"))
	for _, c := range []struct {
		rights  *access.Rights
		request *auditRequest
		want    []int64
		code    codes.Code
	}{
		{everyone, &auditRequest{PageSize: 2}, []int64{5, 4, 3, 2, 1}, codes.OK},
		{everyone, &auditRequest{Organization: "odd", Actor: "schedule nightly", Kind: "JobTemplate", Action: outlastv1.AuditEntry_launched}, []int64{5, 3, 1}, codes.OK},
		{everyone, &auditRequest{Name: "t2"}, []int64{2}, codes.OK},
		{everyone, &auditRequest{JobId: 4}, []int64{4}, codes.OK},
		{everyone, &auditRequest{Until: between}, []int64{2, 1}, codes.OK},
		{everyone, &auditRequest{Since: between, Until: timestamppb.New(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))}, []int64{5, 4, 3}, codes.OK},
		{everyone, &auditRequest{Actor: "nobody"}, nil, codes.OK},
		{everyone, &auditRequest{Kind: "node"}, nil, codes.OK},
		{everyone, &auditRequest{Action: outlastv1.AuditEntry_canceled}, nil, codes.OK},
		{everyone, &auditRequest{Kind: "jobs"}, nil, codes.InvalidArgument},
		{everyone, &auditRequest{PageToken: "1-1x"}, nil, codes.InvalidArgument},
		{admin, &auditRequest{PageSize: 1}, []int64{4, 2}, codes.OK},
		{admin, &auditRequest{JobId: 3}, nil, codes.OK},
		{admin, &auditRequest{Organization: "odd"}, nil, codes.PermissionDenied},
		{access.Given(access.Read, access.Whole("even")), &auditRequest{}, nil, codes.PermissionDenied},
	} {
		ids, err := list(c.rights, c.request)
		assert.Equal(t, c.code, status.Code(err), c.request)
		assert.Equal(t, c.want, ids, c.request)
	}

	require.NoError(t, bed.Journal.Update(t.Context(), func(tx *journal.Tx) error {
		record.Retention.Put(tx, record.AllRetention, &storev1.Retention{Front: &storev1.Cut{Position: uint64(cut)}})
		return nil
	}))
	ids, err := list(everyone, &auditRequest{})
	require.NoError(t, err)
	assert.Equal(t, []int64{5, 4, 3}, ids)
}

func TestATransactionThatLostHasNoEntry(t *testing.T) {
	p := &projection{gathered: newGathered(0)}
	deed := &storev1.Transaction{Audit: []*outlastv1.AuditEntry{{Action: outlastv1.AuditEntry_approved}}}
	_, err := p.gather(2, []journal.Entry{{Position: 1, Transaction: deed}, {Position: 2, Applied: true, Transaction: deed}})
	require.NoError(t, err)
	require.Len(t, p.gathered.Audit, 1)
	assert.EqualValues(t, 2, p.gathered.Audit[0].Position)
}

func storeOfLaunches(t testing.TB, count int) *store.Store {
	file, err := store.Open(t.TempDir(), "journal")
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	var batch store.Batch
	for i := 1; i <= count; i++ {
		batch.Audit = append(batch.Audit, store.AuditRow{AuditPlace: store.AuditPlace{Position: journal.Position(i)}, Entry: &outlastv1.AuditEntry{
			Actor: "operator", Action: outlastv1.AuditEntry_launched, Kind: "job_template", Name: "deploy", Organization: "default", JobId: int64(i),
		}})
	}
	require.NoError(t, file.Write(t.Context(), batch))
	return file
}

func TestRetentionRemovesEntriesFromTheFile(t *testing.T) {
	file := storeOfLaunches(t, 1200)
	for more := true; more; {
		var err error
		more, err = file.Forget(t.Context(), 1198)
		require.NoError(t, err)
	}
	entries, _, err := file.ListAudit(t.Context(), store.AuditFilter{}, 2000)
	require.NoError(t, err)
	assert.Len(t, entries, 2)
}

func BenchmarkAuditFilters(b *testing.B) {
	file := storeOfLaunches(b, 200_000)
	for name, filter := range map[string]store.AuditFilter{
		"none": {}, "job": {Job: 7}, "action": {Action: outlastv1.AuditEntry_applied}, "actor with no entry": {Actor: "nobody"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _, err := file.ListAudit(b.Context(), filter, defaultPageSize)
				require.NoError(b, err)
			}
		})
	}
}
