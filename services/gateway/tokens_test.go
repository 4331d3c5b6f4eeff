package gateway

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	"github.com/outlast-run/outlast/internal/tokens"
)

// No catalog runs here, so the record of a token that has expired stays.
func TestATokenThatHasEndedSaysHowAndEndsItsStreams(t *testing.T) {
	t.Parallel()
	j := testbed.Start(t).Journal
	set := func(secret string, token *storev1.Token) {
		require.NoError(t, j.Update(t.Context(), func(tx *journal.Tx) error {
			if record.Tokens.Delete(tx, tokens.Key(secret)); token != nil {
				record.Tokens.Put(tx, tokens.Key(secret), token)
			}
			return nil
		}))
	}
	issue := func(login bool, lifetime time.Duration) (secret string, stream context.Context) {
		terms := tokens.Terms{Login: login, Expires: time.Now().Add(lifetime)}
		secret = tokens.ForAccount(terms)
		set(secret, &storev1.Token{Name: "operator", Login: login, Expires: timestamppb.New(terms.Expires)})
		stream, stop := whileGood(t.Context(), j, tokens.Key(secret))
		t.Cleanup(stop)
		return secret, stream
	}
	check := func(secret string) error {
		_, err := authenticate(withAuthorization(t.Context(), []string{"Bearer " + secret}), j)
		return err
	}

	lasting, open := issue(false, time.Hour)
	before := j.Position()
	require.NoError(t, check(lasting))
	assert.Equal(t, before, j.Position())

	expired, stream := issue(true, 50*time.Millisecond)
	<-stream.Done()
	assert.Regexp(t, "the login expired at 20.*; log in again with `outlast login`", context.Cause(stream))
	assert.ErrorIs(t, check(expired), context.Cause(stream))
	set(expired, nil)
	assert.ErrorIs(t, check(expired), context.Cause(stream), "also once its record is gone")
	require.NoError(t, open.Err())

	set(lasting, nil)
	<-open.Done()
	assert.Regexp(t, "the token has been revoked.*; `outlast token create` makes another", context.Cause(open))
	assert.ErrorIs(t, check(lasting), context.Cause(open))
	late, stop := whileGood(t.Context(), j, tokens.Key(lasting))
	defer stop()
	<-late.Done()
}
