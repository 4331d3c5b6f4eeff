package audit

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func openJournal(t testing.TB) *journal.Journal {
	log := slog.New(slog.DiscardHandler)
	server, err := bus.StartServer(t.TempDir(), log)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	b, err := server.Connect()
	require.NoError(t, err)
	t.Cleanup(b.Close)
	j, err := journal.Open(t.Context(), b, journal.Options{Log: log})
	require.NoError(t, err)
	t.Cleanup(j.Close)
	return j
}

// Each step is committed, and the next builds on it. The everyday calls are tested on the built binary.
func TestEntries(t *testing.T) {
	j := openJournal(t)
	const login, other = outlastv1.AccountService_Login_FullMethodName, "/outlast.v1.LaterService/Tweak"
	job := func(id int64, written *storev1.Job) func(*journal.Tx) {
		written.Id, written.Organization, written.LaunchedBy = id, "shop", "launcher"
		return func(tx *journal.Tx) { record.Jobs.Put(tx, id, written) }
	}
	person := func(written *storev1.OIDCUser) func(*journal.Tx) {
		return func(tx *journal.Tx) { record.OIDCUsers.Put(tx, "oidc:reader", written) }
	}
	labelled := func(tx *journal.Tx) {
		record.Nodes.Put(tx, "n", &storev1.Node{Profile: &storev1.Profile{Labels: map[string]string{"a": "1", "b": "2", "c": "3"}}})
	}
	for i, step := range []struct {
		method string
		write  func(*journal.Tx)
		want   string
	}{
		{other, job(1, &storev1.Job{Kind: outlastv1.JobKind_ad_hoc_command, Template: "ping", Inventory: "lab"}), "launcher launched inventory lab shop module ping"},
		{other, job(2, &storev1.Job{Kind: outlastv1.JobKind_project_update, Template: "site"}), "launcher launched project site shop update"},
		{other, job(3, &storev1.Job{Kind: outlastv1.JobKind_workflow_job, Template: "scan", SliceCount: 2}), "launcher launched job_template scan shop"},
		{other, job(3, &storev1.Job{Template: "scan", CanceledBy: "first"}), "first canceled job_template scan shop"},
		{other, job(3, &storev1.Job{Template: "scan", CanceledBy: "first", CancelForced: true}), "caller canceled job_template scan shop by force"},

		{other, func(tx *journal.Tx) { record.Tokens.Put(tx, "old", &storev1.Token{Name: "shop/ci", Id: "a"}) }, "caller created token shop/ci shop a"},
		{login, func(tx *journal.Tx) {
			person(&storev1.OIDCUser{})(tx)
			record.Tokens.Delete(tx, "old")
			record.Tokens.Put(tx, "new", &storev1.Token{Name: "oidc:reader", Id: "b", Login: true})
		}, "oidc:reader logged_in token oidc:reader b"},
		{other, person(&storev1.OIDCUser{Disabled: true}), "caller disabled user oidc:reader"},
		{other, person(&storev1.OIDCUser{}), "caller enabled user oidc:reader"},
		{other, func(tx *journal.Tx) {
			record.Definitions.Put(tx, record.Ref{Kind: outlastv1.DefinitionKind_installation, Organization: "default", Name: "default"}, &storev1.Definition{})
		}, "caller applied installation default created"},
		{other, func(tx *journal.Tx) { record.Passwords.Put(tx, "caller", &storev1.Password{Hash: []byte("x")}) }, "caller changed_password user caller"},
		{other, func(tx *journal.Tx) {
			record.Passwords.Delete(tx, "caller")
			record.Definitions.Put(tx, record.Ref{Kind: outlastv1.DefinitionKind_user, Name: "caller"}, &storev1.Definition{})
		}, "caller applied user caller created"},

		{other, labelled, "caller called Tweak"},
		{other, labelled, ""},
		{other, func(tx *journal.Tx) { record.Counters.Put(tx, "job", &storev1.Counter{Taken: 8}) }, ""},
		{other, func(tx *journal.Tx) { record.Nodes.Delete(tx, "absent") }, ""},
	} {
		var said []string
		require.NoError(t, j.Update(t.Context(), func(tx *journal.Tx) error {
			step.write(tx)
			for _, e := range entriesOf(tx, step.method, "caller") {
				said = append(said, e.Actor, e.Action.String(), e.Kind, e.Name, e.Organization, e.Detail)
			}
			return nil
		}))
		assert.Equal(t, step.want, strings.Join(strings.Fields(strings.Join(said, " ")), " "), "step %d", i)
	}
}

func BenchmarkEntryOfALaunch(b *testing.B) {
	tx := openJournal(b).Begin()
	record.Jobs.Put(tx, 1, &storev1.Job{
		Id: 1, Organization: "default", Template: "deploy", LaunchedBy: "operator", InstanceGroups: []string{"default"},
		Timeline: []*outlastv1.TimelineEntry{{Event: "launched", Message: "launched by operator"}},
	})
	record.Specs.Put(tx, 1, &storev1.JobSpec{})
	for b.Loop() {
		entriesOf(tx, outlastv1.JobService_LaunchJob_FullMethodName, "operator")
	}
}
