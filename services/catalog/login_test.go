package catalog

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const day = 24 * time.Hour

var errWrongPassword = status.Error(codes.Unauthenticated, "the name or the password is wrong; try again, or ask a superuser for a new password")

func (f *accountsFixture) logIn(name, password string, hops ...string) (*outlastv1.LoginResponse, error) {
	return f.Login(f.comingFrom(hops...), &outlastv1.LoginRequest{Username: name, Password: password})
}

func TestLoginWithAPassword(t *testing.T) {
	f := startAccounts(t, `
{kind: User, name: operator, password: "first password\r\n"}
---
{kind: User, name: former, password: first password, disabled: true}
---
{kind: Installation, name: default, login: {lifetime: 1h, trusted_proxies: [10.0.0.7]}}`)
	in, err := f.logIn(" Operator", "first password", "198.51.100.1", "192.0.2.1", "10.0.0.7")
	require.NoError(t, err)
	assert.Equal(t, "operator", f.stored(in.Secret).Name)
	assert.Equal(t, "login from 192.0.2.1", in.Token.Description)
	assert.Equal(t, time.Hour, in.Token.Expires.AsTime().Sub(in.Token.Created.AsTime()))
	made, err := f.CreateToken(f.holding(in.Secret), &outlastv1.CreateTokenRequest{})
	require.NoError(t, err)
	assert.Equal(t, 90*day, made.Token.Expires.AsTime().Sub(made.Token.Created.AsTime()))

	for name, password := range map[string]string{"operator": "second password", "nobody": "first password", "former": "first password", "admin": "\n"} {
		_, err := f.logIn(name, password, "192.0.2.1")
		assert.ErrorIs(t, err, errWrongPassword, name)
	}
	_, err = f.Login(f.comingFrom(), &outlastv1.LoginRequest{Username: "operator", Password: "first password", Code: "and a code"})
	assertRefusal(t, err, codes.InvalidArgument, "a username and a password; or")
}

func TestManyRightLoginsAtOnceAllPass(t *testing.T) {
	f := startAccounts(t, "{kind: User, name: operator, password: first password}")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			_, err := f.logIn("operator", "first password", "192.0.2.1")
			assert.NoError(t, err)
		})
	}
	all.Wait()
}
