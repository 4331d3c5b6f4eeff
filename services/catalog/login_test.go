package catalog

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/throttle"
)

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

func bareLogin(name, address string, verify func() error) login {
	return login{
		describe: func(tx *journal.Tx, now time.Time) (throttle.Try, error) {
			return throttle.WithPassword(failureRecords{tx}, name, nil, address, now), nil
		},
		verify: verify,
		grant:  func(*journal.Tx, time.Time) error { return nil },
	}
}

func TestGuessesAtOnceThroughSeveralReplicasDoNotPassTheLimit(t *testing.T) {
	t.Parallel()
	bed, now := testbed.Start(t), time.Now()
	outcomes := make(chan codes.Code, 30)
	var all sync.WaitGroup
	for range cap(outcomes) {
		replica := newTurnstile(bed.Journal, 1)
		replica.now = func() time.Time { return now }
		all.Go(func() {
			outcomes <- status.Code(replica.pass(t.Context(), bareLogin("operator", "a", func() error { return errWrongPassword })))
		})
	}
	all.Wait()
	close(outcomes)
	counts := map[codes.Code]int{}
	for code := range outcomes {
		counts[code]++
	}
	assert.Equal(t, map[codes.Code]int{codes.Unauthenticated: 5, codes.ResourceExhausted: 25}, counts)
}

func TestAFloodWritesLittleAndKeepsNoFamiliarUserOut(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	replica := newTurnstile(bed.Journal, 1)
	replica.failures = rate.NewLimiter(rate.Every(time.Hour), 3)
	right, wrong := func() error { return nil }, func() error { return errWrongPassword }
	for i := range 5 {
		require.NoError(t, replica.pass(t.Context(), bareLogin(fmt.Sprint("user", i), "desk", right)), "a success uses none of the allowance")
	}
	for i := range 3 {
		require.ErrorIs(t, replica.pass(t.Context(), bareLogin(fmt.Sprint(i), fmt.Sprint(i), wrong)), errWrongPassword)
	}
	before := bed.Journal.Position()
	err := replica.pass(t.Context(), bareLogin("more", "more", func() error { return errors.New("it was tried") }))
	assertRefusal(t, err, codes.ResourceExhausted, "where you have logged in before")
	assert.Equal(t, before, bed.Journal.Position())
	assert.NoError(t, replica.pass(t.Context(), bareLogin("user0", "desk", right)))
}
