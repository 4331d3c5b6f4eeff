package catalog

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestWhoManagesWhoseTokens(t *testing.T) {
	f := startAccounts(t, strings.ReplaceAll(strings.TrimSpace(`
{kind: User, name: operator}
{kind: User, name: ops-admin}
{kind: User, name: auditor, is_system_auditor: true}
{kind: ServiceAccount, name: ci, organization: ops}
{kind: ServiceAccount, name: ci, organization: web}
{kind: RoleAssignment, name: admins, organization: ops, role: admin, users: [ops-admin], whole_organization: true}
`), "\n", "\n---\n"))
	everyone := []string{"admin", "auditor", "operator", "ops-admin", "ops/ci", "web/ci"}
	for caller, may := range map[string]struct{ create, revoke, list []string }{
		"admin":     {everyone, everyone, everyone},
		"auditor":   {[]string{"auditor"}, []string{"auditor"}, everyone},
		"operator":  {[]string{"operator"}, []string{"operator"}, []string{"operator"}},
		"ops-admin": {[]string{"ops-admin", "ops/ci"}, []string{"ops-admin", "ops/ci"}, []string{"ops-admin", "ops/ci"}},
		"ops/ci":    {nil, []string{"ops/ci"}, []string{"ops/ci"}},
	} {
		ctx := f.actingAs(caller)
		var created, revoked, listed []string
		for _, name := range everyone {
			if _, err := f.CreateToken(ctx, &outlastv1.CreateTokenRequest{Account: name}); err == nil {
				created = append(created, name)
			} else {
				assert.Equal(t, codes.PermissionDenied, status.Code(err), err)
			}
			f.tokenFor(name)
			secret := f.tokenFor(name)
			_, err := f.RevokeToken(ctx, &outlastv1.RevokeTokenRequest{Id: f.stored(secret).Id})
			if f.stored(secret) == nil {
				revoked = append(revoked, name)
			} else {
				assert.Equal(t, codes.NotFound, status.Code(err), err)
			}
		}
		all, err := f.ListTokens(ctx, &outlastv1.ListTokensRequest{})
		require.NoError(t, err)
		for _, token := range all.Tokens {
			listed = append(listed, token.Account)
		}
		assert.Equal(t, [][]string{may.create, may.revoke, may.list}, [][]string{created, revoked, slices.Compact(listed)}, caller)
	}

	_, err := f.CreateToken(f.actingAs("operator"), &outlastv1.CreateTokenRequest{Account: "nobody"})
	assertRefusal(t, err, codes.PermissionDenied, "for that user and for superusers")
	_, err = f.CreateToken(f.admin, &outlastv1.CreateTokenRequest{Account: "ci"})
	assertRefusal(t, err, codes.NotFound, "ORGANIZATION/NAME")
	_, err = f.ListTokens(f.actingAs("ops-admin"), &outlastv1.ListTokensRequest{Account: "web/ci"})
	assertRefusal(t, err, codes.PermissionDenied, `admin on organization "web"`)
}

func TestNobodyGainsARoleThroughAServiceAccountsToken(t *testing.T) {
	f := startAccounts(t, strings.ReplaceAll(strings.TrimSpace(`
{kind: User, name: ops-admin}
{kind: ServiceAccount, name: ci, organization: ops}
{kind: InstanceGroup, name: vault, organization: security}
{kind: RoleAssignment, name: admins, organization: ops, role: admin, users: [ops-admin], whole_organization: true}
{kind: RoleAssignment, name: vault, organization: ops, role: use, service_accounts: [ci], instance_groups: [vault]}
`), "\n", "\n---\n"))
	_, err := f.CreateToken(f.actingAs("ops-admin"), &outlastv1.CreateTokenRequest{Account: "ops/ci"})
	assertRefusal(t, err, codes.PermissionDenied, "a role that you lack")
}

func TestATokenCannotRenewItself(t *testing.T) {
	f := startAccounts(t, "{kind: User, name: operator}")
	short, err := f.CreateToken(f.actingAs("operator"), &outlastv1.CreateTokenRequest{Lifetime: 3600})
	require.NoError(t, err)
	holding := f.holding(short.Secret)
	child, err := f.CreateToken(holding, &outlastv1.CreateTokenRequest{})
	require.NoError(t, err)
	assert.Equal(t, short.Token.Expires.AsTime(), child.Token.Expires.AsTime())
	_, err = f.CreateToken(holding, &outlastv1.CreateTokenRequest{Lifetime: 7200})
	assertRefusal(t, err, codes.FailedPrecondition, "the one that makes it ends then")

	_, err = f.Logout(holding, &outlastv1.LogoutRequest{})
	require.NoError(t, err)
	_, err = f.CreateToken(holding, &outlastv1.CreateTokenRequest{})
	assertRefusal(t, err, codes.Unauthenticated, "just ended")
}

func TestTheLimitsOfTokens(t *testing.T) {
	const maxTokens = 100
	f := startAccounts(t, "{kind: User, name: operator, password: first password}")
	_, err := f.CreateToken(f.admin, &outlastv1.CreateTokenRequest{Lifetime: 366 * 24 * 3600, Description: strings.Repeat("x", 200)})
	require.NoError(t, err)
	for want, request := range map[string]*outlastv1.CreateTokenRequest{
		"up to 366 days":  {Lifetime: 366*24*3600 + 1},
		"out of range":    {Lifetime: -1},
		"several lines":   {Description: "one\ntwo"},
		"up to 200 bytes": {Description: strings.Repeat("x", 201)},
	} {
		_, err := f.CreateToken(f.admin, request)
		assertRefusal(t, err, codes.InvalidArgument, want)
	}

	f.put(func(tx *journal.Tx) {
		for i := range 2*maxTokens - 3 {
			record.Tokens.Put(tx, fmt.Sprint(i), &storev1.Token{
				Name: "operator", Login: i < maxTokens, Created: &timestamppb.Timestamp{Seconds: int64(i)}, Expires: timestamppb.New(time.Now().Add(day)),
			})
		}
	})
	var racing sync.WaitGroup
	var made atomic.Int32
	for range 10 {
		racing.Go(func() {
			if _, err := f.CreateToken(f.admin, &outlastv1.CreateTokenRequest{Account: "operator"}); err == nil {
				made.Add(1)
			} else {
				assertRefusal(t, err, codes.ResourceExhausted, "100 tokens")
			}
		})
	}
	racing.Wait()
	assert.EqualValues(t, 3, made.Load())

	_, err = f.logIn("operator", "first password", "192.0.2.1")
	require.NoError(t, err)
	assert.Nil(t, record.Tokens.Get(f.Journal, "0"), "the oldest login makes room")
	assert.NotNil(t, record.Tokens.Get(f.Journal, "1"))
}
