package catalog

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/tokens"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/accounts"
)

// An accountsFixture calls the catalog as a gateway would.
type accountsFixture struct {
	*fixture
	outlastv1.AccountServiceClient
	admin context.Context
}

func startAccounts(t *testing.T, manifest string) *accountsFixture {
	f := &accountsFixture{fixture: start(t, nil)}
	f.AccountServiceClient, f.admin = outlastv1.NewAccountServiceClient(f.Network.Conn(cluster.Catalog)), f.actingAs(account.Admin)
	f.mustApply(manifest)
	return f
}

func (f *accountsFixture) actingAs(name string) context.Context {
	f.t.Helper()
	definitions, err := definition.NewStore(nil)
	require.NoError(f.t, err)
	rights, err := access.NewDirectory(f.Journal, definitions).Rights(f.t.Context(), name)
	require.NoError(f.t, err)
	return access.With(rpc.WithCaller(f.t.Context(), name), rights)
}

func (f *accountsFixture) stored(secret string) *storev1.Token {
	return record.Tokens.Get(f.Journal, tokens.Key(secret))
}

func (f *accountsFixture) holding(secret string) context.Context {
	return rpc.WithToken(f.actingAs(f.stored(secret).Name), tokens.Key(secret))
}

func (f *accountsFixture) comingFrom(hops ...string) context.Context {
	return rpc.WithHops(rpc.WithCaller(f.t.Context(), ""), hops)
}

func (f *accountsFixture) tokenFor(name string) string {
	f.t.Helper()
	made, err := f.CreateToken(f.admin, &outlastv1.CreateTokenRequest{Account: name})
	require.NoError(f.t, err)
	return made.Secret
}

func (f *accountsFixture) put(write func(*journal.Tx)) {
	require.NoError(f.t, f.Journal.Update(f.t.Context(), func(tx *journal.Tx) error {
		write(tx)
		return nil
	}))
}

func assertRefusal(t *testing.T, err error, code codes.Code, words string) {
	t.Helper()
	assert.Equal(t, code, status.Code(err), "%v", err)
	assert.ErrorContains(t, err, words)
}

func TestAChangeToAnAccountEndsItsTokensAlone(t *testing.T) {
	const user, robot = "{kind: User, name: operator, password: first password", "{kind: ServiceAccount, name: ci, organization: ops"
	f := startAccounts(t, user+"}\n---\n"+robot+"}\n---\n{kind: ServiceAccount, name: ci}")
	f.put(func(tx *journal.Tx) {
		record.Tokens.Put(tx, tokens.Key("from the file"), &storev1.Token{Name: account.Admin})
	})
	bystander := f.tokenFor("default/ci")
	for _, c := range []struct {
		account, change string
		ends            bool
	}{
		{"operator", user + ", email: operator@example.com}", false},
		{"operator", "{kind: User, name: operator, password: $encrypted$}", false},
		{"operator", "{kind: User, name: operator, password: second password}", true},
		{"operator", "{kind: User, name: operator}", true},
		{"operator", "{kind: User, name: operator, disabled: true}", true},
		{"ops/ci", robot + ", description: Builds}", false},
		{"ops/ci", robot + ", disabled: true}", true},
	} {
		secret := f.tokenFor(c.account)
		f.mustApply(c.change)
		assert.Equal(t, c.ends, f.stored(secret) == nil, c.change)
	}
	_, err := f.CreateToken(f.admin, &outlastv1.CreateTokenRequest{Account: "ops/ci"})
	assertRefusal(t, err, codes.FailedPrecondition, "is disabled")

	f.mustApply(robot + "}\n---\n{kind: User, name: admin}")
	robots, admins := f.tokenFor("ops/ci"), f.tokenFor("admin")
	require.NoError(t, f.delete(outlastv1.DefinitionKind_service_account, "ops", "ci"))
	require.NoError(t, f.delete(outlastv1.DefinitionKind_user, "", "admin"))
	assert.Nil(t, f.stored(robots))
	assert.Nil(t, f.stored(admins))
	assert.NotNil(t, f.stored(bystander))
	assert.NotNil(t, f.stored("from the file"), "the admin cannot be locked out")
	_, err = f.Logout(f.holding("from the file"), &outlastv1.LogoutRequest{})
	assertRefusal(t, err, codes.FailedPrecondition, "delete its file")
	_, err = f.RevokeToken(f.admin, &outlastv1.RevokeTokenRequest{})
	assertRefusal(t, err, codes.NotFound, "no token")
}

func TestATokenThatIsMadeAsItsAccountIsDeletedEndsToo(t *testing.T) {
	f := startAccounts(t, "{kind: ServiceAccount, name: ci}")
	deleting := f.Journal.Begin()
	accounts.FollowChange(f.Journal, deleting, definition.RefTo(outlastv1.DefinitionKind_service_account, "", "ci"), nil, nil)
	record.Guards.Put(deleting, guard, &storev1.Guard{})
	f.tokenFor("default/ci")
	applied, err := deleting.Commit(t.Context())
	require.NoError(t, err)
	assert.False(t, applied, "it must be decided again")
}

func TestRecordsAreRemovedWhenTheyLapse(t *testing.T) {
	f := startAccounts(t, "{kind: ServiceAccount, name: ci}")
	lasting := f.tokenFor("default/ci")
	_, err := f.CreateToken(f.admin, &outlastv1.CreateTokenRequest{Lifetime: 1})
	require.NoError(t, err)
	f.put(func(tx *journal.Tx) {
		record.Tokens.Put(tx, tokens.Key("from the file"), &storev1.Token{Name: account.Admin})
		record.LoginFailures.Put(tx, "long ago", &storev1.LoginFailures{})
	})
	require.Eventually(t, func() bool {
		return len(maps.Collect(record.Tokens.All(f.Journal))) == 2 && record.LoginFailures.Get(f.Journal, "long ago") == nil
	}, time.Minute, 20*time.Millisecond)
	assert.NotNil(t, f.stored(lasting))
	assert.NotNil(t, f.stored("from the file"))
}
