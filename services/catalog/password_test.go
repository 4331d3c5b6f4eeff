package catalog

import (
	"maps"
	"strings"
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
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const operator = "{kind: User, name: operator, password: given password"

func (f *accountsFixture) changePassword(name, current, next string) (*outlastv1.ChangePasswordResponse, error) {
	return f.ChangePassword(rpc.WithHops(f.actingAs(name), []string{"192.0.2.1"}), &outlastv1.ChangePasswordRequest{CurrentPassword: current, NewPassword: next})
}

func TestAChosenPasswordLastsUntilTheManifestHasAnother(t *testing.T) {
	f := startAccounts(t, operator+"}")
	logsIn := func(password string) bool {
		_, err := f.logIn("operator", password, "192.0.2.1")
		require.Contains(t, []codes.Code{codes.OK, codes.Unauthenticated}, status.Code(err), err)
		return err == nil
	}
	earlier := f.tokenFor("operator")
	changed, err := f.changePassword("operator", "given password", "chosen password")
	require.NoError(t, err)
	assert.Nil(t, f.stored(earlier))
	assert.False(t, logsIn("given password"))

	assert.Equal(t, "unchanged", f.mustApply(operator+"}"))
	assert.True(t, f.stored(changed.Secret).GetLogin())
	f.mustApply(operator + ", disabled: true}")
	assert.False(t, logsIn("chosen password"))
	f.mustApply(operator + "}")
	assert.True(t, logsIn("chosen password"))

	f.mustApply("{kind: User, name: operator, password: reset password}")
	assert.False(t, logsIn("chosen password"))
	_, err = f.changePassword("operator", "reset password", "chosen password")
	require.NoError(t, err)
	require.NoError(t, f.delete(outlastv1.DefinitionKind_user, "", "operator"))
	f.mustApply("{kind: User, name: operator}")
	assert.False(t, logsIn("chosen password"), "a new user of that name inherits nothing")
}

func TestWhoCannotChangeAPassword(t *testing.T) {
	f := startAccounts(t, "["+operator+"}, {kind: User, name: without}, {kind: ServiceAccount, name: ci}]")
	for _, name := range []string{"admin", "without", "default/ci", "oidc:operator"} {
		_, err := f.changePassword(name, "given password", "chosen password")
		assertRefusal(t, err, codes.FailedPrecondition, "has no password")
	}
	for want, given := range map[string][2]string{
		"current password is missing":     {"", "chosen password"},
		"new password has fewer than 8":   {"given password", "seven.."},
		"new password has more than 1024": {"given password", strings.Repeat("x", 1025)},
	} {
		_, err := f.changePassword("operator", given[0], given[1])
		assertRefusal(t, err, codes.InvalidArgument, want)
	}

	kept := f.tokenFor("operator")
	_, err := f.changePassword("operator", "a wrong guess", "chosen password")
	assertRefusal(t, err, codes.PermissionDenied, "the current password is wrong")
	failures := maps.Collect(record.LoginFailures.All(f.Journal))
	require.NotEmpty(t, failures)
	f.put(func(tx *journal.Tx) {
		later := timestamppb.New(time.Now().Add(time.Hour))
		for key := range failures {
			record.LoginFailures.Put(tx, key, &storev1.LoginFailures{Forgiven: later, NotBefore: later})
		}
	})
	_, err = f.changePassword("operator", "given password", "chosen password")
	assertRefusal(t, err, codes.ResourceExhausted, "too many logins have failed")
	_, err = f.logIn("operator", "given password", "192.0.2.1")
	assertRefusal(t, err, codes.ResourceExhausted, "too many logins have failed")
	assert.NotNil(t, f.stored(kept))
}
