package serve

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/certs"
)

func runSecrets(args ...string) error {
	command := secretsCommand()
	command.SetArgs(args)
	command.SetOut(io.Discard)
	command.SetErr(io.Discard)
	return command.Execute()
}

// makeSecrets returns all that is in the folder afterwards, by path.
func makeSecrets(t *testing.T, dir string, flags ...string) map[string]string {
	t.Helper()
	require.NoError(t, runSecrets(append(flags, dir)...))
	return filesIn(t, dir)
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		info, err := entry.Info()
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, "others can read %s", path)
		if !entry.IsDir() {
			data, err := os.ReadFile(filepath.Join(dir, path))
			require.NoError(t, err)
			files[path] = string(data)
		}
		return nil
	}))
	return files
}

func changed(before, after map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(path string) bool { return before[path] == after[path] })
}

// isTrusted reports whether an agent would take a part's certificate for a name.
func isTrusted(t *testing.T, files map[string]string, part, name string) bool {
	pair, err := tls.X509KeyPair([]byte(files[part+"/tls.crt"]), []byte(files[part+"/tls.key"]))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(files["agent/ca.crt"]))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name})
	return err == nil
}

func TestEachPartGetsOnlyItsOwnSecrets(t *testing.T) {
	files := makeSecrets(t, t.TempDir(), "--host", "outlast.example,192.0.2.7", "--store-host", "db.example")
	for secret, holders := range map[string][]string{
		"authority/ca.key":        {"authority/ca.key"},
		"services/tls.key":        {"services/tls.key"},
		"key/secret.key":          {"key/secret.key"},
		"gateway/admin.token":     {"gateway/admin.token"},
		"gateway/join.token":      {"gateway/join.token", "agent/join.token"},
		"services/nats.password":  {"services/nats.password", "nats/password.conf"},
		"services/redis.password": {"services/redis.password", "redis/password.conf"},
	} {
		assert.ElementsMatch(t, holders, slices.DeleteFunc(slices.Collect(maps.Keys(files)), func(path string) bool {
			return !strings.Contains(files[path], files[secret])
		}), secret)
	}
	for name, parts := range map[string][]string{
		certs.ServicesName: {"services"},
		"gateway":          {"gateway"},
		"gateway.outlast":  {"gateway"},
		"outlast.example":  {"gateway"},
		"192.0.2.7":        {"gateway"},
		"nats-2.nats":      {"nats"},
		"redis":            {"redis"},
		"db.example":       {"nats", "redis"},
		"127.0.0.1":        {"gateway", "nats", "redis"},
	} {
		for _, part := range []string{"services", "gateway", "nats", "redis"} {
			assert.Equal(t, slices.Contains(parts, part), isTrusted(t, files, part, name), "%s as %s", part, name)
		}
	}
}

func TestSecretsChangeOnlyWhatIsAskedOrMissing(t *testing.T) {
	dir := t.TempDir()
	files := makeSecrets(t, dir, "--host", "old.example")
	again := func(flags ...string) []string {
		before := files
		files = makeSecrets(t, dir, flags...)
		return changed(before, files)
	}
	assert.Empty(t, again())
	assert.Empty(t, again("--host", "OLD.example"))
	assert.Equal(t, []string{"gateway/tls.crt", "gateway/tls.key"}, again("--host", "new.example"))
	assert.Equal(t, []string{
		"gateway/tls.crt", "gateway/tls.key", "nats/tls.crt", "nats/tls.key", "redis/tls.crt", "redis/tls.key", "services/tls.crt", "services/tls.key",
	}, again("--renew"))
	assert.True(t, isTrusted(t, files, "gateway", "old.example") && isTrusted(t, files, "gateway", "new.example"))

	for _, path := range []string{"services/nats.password", "gateway/join.token", "redis/ca.crt"} {
		require.NoError(t, os.Remove(filepath.Join(dir, path)))
	}
	assert.Equal(t, []string{"agent/join.token", "gateway/join.token", "nats/password.conf", "services/nats.password"}, again())
	assert.Equal(t, files["authority/ca.crt"], files["redis/ca.crt"])
}

func TestSecretsNeverMixAuthorities(t *testing.T) {
	for name, spoil := range map[string]func(authority string) error{
		"gone":   os.RemoveAll,
		"no key": func(authority string) error { return os.Remove(filepath.Join(authority, "ca.key")) },
		"another": func(authority string) error {
			other := t.TempDir()
			makeSecrets(t, other)
			require.NoError(t, os.RemoveAll(authority))
			return os.Rename(filepath.Join(other, "authority"), authority)
		},
	} {
		dir := t.TempDir()
		makeSecrets(t, dir)
		require.NoError(t, spoil(filepath.Join(dir, "authority")))
		before := filesIn(t, dir)
		assert.ErrorContains(t, runSecrets(dir, "--renew"), "put it back", name)
		assert.Empty(t, changed(before, filesIn(t, dir)), name)
	}
}

func TestSecretsRefuseWhatIsNoHost(t *testing.T) {
	dir := t.TempDir()
	for _, host := range []string{"https://outlast.example", "outlast.example:7700", "a,,b", "a, b", "me@outlast.example", "bücher.example", "a..b"} {
		assert.ErrorContains(t, runSecrets(dir, "--host", host), "is no host", host)
	}
	assert.Empty(t, filesIn(t, dir))
}
