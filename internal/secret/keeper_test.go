package secret_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func keyFile(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "secret.key")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600))
	return path
}

// A vault acts through a new process for each step, so that no cache answers for the key file.
type vault struct {
	t       *testing.T
	journal *journal.Journal
}

func newVault(t *testing.T) vault {
	t.Parallel()
	return vault{t, testbed.Start(t).Journal}
}

func (v vault) seal(text string, keys ...string) (value *outlastv1.Value) {
	require.NoError(v.t, v.journal.Update(v.t.Context(), func(tx *journal.Tx) (err error) {
		value, err = secret.NewKeeper(keyFile(v.t, keys...)).Seal(tx, "ops", text)
		return err
	}))
	return value
}

// open returns the text, or else the error's.
func (v vault) open(value *outlastv1.Value, keys ...string) string {
	text, err := secret.NewKeeper(keyFile(v.t, keys...)).Open(v.journal, "ops", value)
	if err != nil {
		assert.Equal(v.t, codes.FailedPrecondition, status.Code(err))
		return err.Error()
	}
	return text
}

// rotate returns the id of the key that it has moved to, if the file has a new one.
func (v vault) rotate(keys ...string) string {
	keeper := secret.NewKeeper(keyFile(v.t, keys...))
	next, err := keeper.NextKeyID(secret.Keyring(v.journal))
	require.NoError(v.t, err)
	if next != "" {
		require.NoError(v.t, v.journal.Update(v.t.Context(), func(tx *journal.Tx) error { return keeper.Rotate(tx, next) }))
	}
	return next
}

func TestASecretOpensOnlyAsItWasSealed(t *testing.T) {
	v, key := newVault(t), secret.NewKeyLine()
	value := v.seal("hunter2", key)
	assert.Equal(t, "hunter2", v.open(value, key))
	assert.NotContains(t, string(value.Sealed), "hunter2")
	assert.NotEqual(t, value.Sealed, v.seal("hunter2", key).Sealed)
	assert.Empty(t, v.open(v.seal("", key), key))

	assert.Contains(t, v.open(value, secret.NewKeyLine()), "secrets are stored under the key "+secret.KeyID(secret.Keyring(v.journal)))
	_, err := secret.NewKeeper("").Open(v.journal, "ops", value)
	assert.ErrorContains(t, err, "--key-file")
	_, err = secret.NewKeeper(keyFile(t, key)).Open(v.journal, "dev", value)
	assert.ErrorContains(t, err, "cannot be decrypted")
	assert.Contains(t, v.open(&outlastv1.Value{Sealed: append([]byte{2}, value.Sealed[1:]...)}, key), "a newer release")
	for i := range value.Sealed {
		flipped := []byte(string(value.Sealed))
		flipped[i] ^= 0x81
		assert.Contains(t, v.open(&outlastv1.Value{Sealed: flipped}, key), "cannot be decrypted")
		assert.Contains(t, v.open(&outlastv1.Value{Sealed: value.Sealed[:max(1, i)]}, key), "cannot be decrypted")
	}
}

func TestRotation(t *testing.T) {
	v, first, second := newVault(t), secret.NewKeyLine(), secret.NewKeyLine()
	before := v.seal("before", first, second)
	assert.Equal(t, "before", v.open(before, first), "a new key is not used until the rotation")
	oldRing := secret.Keyring(v.journal)

	assert.Equal(t, v.rotate(first, second), secret.KeyID(secret.Keyring(v.journal)))
	after := v.seal("after", second)
	assert.Equal(t, "before", v.open(before, second))
	assert.Equal(t, "after", v.open(after, second))
	assert.Contains(t, v.open(before, first), "does not have that key")
	assert.Empty(t, secret.KeyIDFor(oldRing, after), "a copy of the old keyring has no key for a later secret")

	assert.Empty(t, v.rotate(first, second))
	assert.Empty(t, v.rotate(second, first), "a replaced key is not used again")
}

func TestALostKeyCanBeFoundAgain(t *testing.T) {
	v, lost, second, third := newVault(t), secret.NewKeyLine(), secret.NewKeyLine(), secret.NewKeyLine()
	old := v.seal("old", lost)
	v.rotate(second)
	assert.Equal(t, "new", v.open(v.seal("new", second), second))
	assert.Contains(t, v.open(old, second), "which is lost")

	assert.Equal(t, "old", v.open(old, second, lost))
	v.rotate(second, lost, third)
	assert.Equal(t, "old", v.open(old, third))
}

func TestAKeyFileAsPeopleSaveIt(t *testing.T) {
	line := secret.NewKeyLine()
	want, err := secret.NewKeeper(keyFile(t, line)).FileKeyIDs()
	require.NoError(t, err)
	bare := strings.TrimSpace(line)
	for _, text := range []string{bare, "\ufeff" + bare + "\r\n", "# from January\n\n  " + bare + " \n\n"} {
		path := keyFile(t, text)
		added, err := secret.AddKey(path)
		require.NoError(t, err)
		got, err := secret.NewKeeper(path).FileKeyIDs()
		require.NoError(t, err)
		assert.Equal(t, []string{want[0], added}, got)
	}

	cut := keyFile(t, line, bare[:30])
	_, err = secret.AddKey(cut)
	require.ErrorContains(t, err, "line 2 of "+cut+" is not a key")
	assert.NotContains(t, err.Error(), bare[:30])
	kept, err := os.ReadFile(cut)
	require.NoError(t, err)
	assert.Equal(t, line+bare[:30], string(kept))
}

func TestANewKeyFileIsPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new.key")
	id, err := secret.AddKey(path)
	require.NoError(t, err)
	require.NoError(t, secret.NewKeeper(path).Has(id))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}
