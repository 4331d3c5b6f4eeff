package test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// keyedManifest has a job that succeeds only with its secret.
const keyedManifest = `[{kind: CredentialType, name: Word, inputs: {fields: [{id: word, secret: true}]}, injectors: {env: {WORD: '{{ word }}'}}},
 {kind: Credential, name: word, credential_type: Word, inputs: {word: open-sesame}},
 {kind: JobTemplate, name: say, credentials: [word], command: [sh, -c, 'test $WORD = open-$0', sesame]}]`

func (o *installation) key() *outlastv1.Key {
	o.t.Helper()
	response, err := outlastv1.NewKeyServiceClient(o.conn).GetKey(o.ctx, &outlastv1.GetKeyRequest{})
	require.NoError(o.t, err)
	return response.Key
}

func refusedAtStart(t *testing.T, p *process, key string) {
	t.Helper()
	assert.NotZero(t, p.wait())
	assert.Contains(t, p.output(), "secrets are stored under the key "+key)
}

func TestAKeyIsRotatedLostAndReplaced(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(keyedManifest)
	first := o.key().Id
	require.NotEmpty(t, first)

	require.Zero(t, o.cli("pause").exitCode)
	queued := o.launch("say")
	rotated, second := o.cli("key", "rotate"), o.key().Id
	require.NotEqual(t, first, second, rotated.stderr)
	assert.Contains(t, rotated.stdout, second)
	assert.Contains(t, o.cli("backup", "whole.backup").stderr, "Its secrets need the key "+second)

	// The old key is no longer needed.
	o.server.stop()
	keys := o.lines("data/secret.key")
	require.Len(t, keys, 2)
	o.write("data/secret.key", keys[1])
	o.up()
	require.Zero(t, o.cli("resume").exitCode)
	o.succeeds(queued)
	o.server.stop()

	require.NoError(t, os.RemoveAll(o.path("data")))
	assert.Contains(t, o.cli("restore", "whole.backup", "--data", "data").stdout, "Its secrets need the key "+second+", which is missing")
	up := func(flags ...string) *process {
		return startProcess(t, nil, append([]string{"up", "--data", o.path("data"), "--listen", "127.0.0.1:0"}, flags...)...)
	}
	refusedAtStart(t, up(), second)
	assert.NoFileExists(t, o.path("data", "secret.key"))
	refusedAtStart(t, up("--key-file", o.write("old.key", keys[0]), "--lost-key", first), second)

	o.up("--lost-key", second)
	assert.Regexp(t, `Credential +word +inputs.word +`+second, o.cli("key").stdout)
	require.Zero(t, o.cli("resume").exitCode)
	assert.Contains(t, o.becomes(queued, outlastv1.JobStatus_error).Explanation, "which is lost")
	o.apply(keyedManifest)
	assert.Empty(t, o.key().LostSecrets)
	o.succeeds(o.launch("say"))
}

func TestARotationWaitsForEveryReplica(t *testing.T) {
	t.Parallel()
	o := &installation{t: t, dir: scratch(t), nats: natsproc.Start(t, 1)}
	old, err := os.ReadFile(o.keyFile())
	require.NoError(t, err)
	serving := func(p *process) string { return p.awaitOutput(`msg=serving .*address=(\S+)`) }
	gateway, catalog := o.serve("gateway"), o.serve("catalog")
	serving(o.serve("task-manager", "--key-file", o.write("lagging.key", string(old))))
	serving(catalog)
	o.url = "http://" + serving(gateway)
	o.token = o.lines("admin.token")[0]
	await(t, "the replicas to meet", func() bool {
		listed := o.cli("services").stdout
		return strings.Contains(listed, "task-manager") && o.cli("key").exitCode == 0
	})
	o.apply(keyedManifest)
	before := o.cli("key", "-o", "json").stdout

	assert.Contains(t, o.cli("key", "rotate").stderr, "has no new key")
	assert.Equal(t, before, o.cli("key", "-o", "json").stdout)
	next := strings.Fields(o.cli("key", "new", o.keyFile()).stdout)[3]
	assert.Contains(t, o.cli("key", "rotate").stderr, "the new key "+next+" is not yet in the key file of task-manager")

	o.write("lagging.key", strings.Join(o.lines("secret.key"), "\n"))
	assert.Contains(t, o.cli("key", "rotate").stdout, "Secrets are stored under the key "+next)
	refusedAtStart(t, o.serve("triggers", "--key-file", o.write("stale.key", string(old))), next)
}
