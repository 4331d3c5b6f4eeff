package ledger

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	"github.com/outlast-run/outlast/internal/testbed/redisproc"
)

func awaitReserved(t *testing.T, l Ledger, attempt string) (book Book) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		book, err = l.Exchange(t.Context(), reserving(attempt), start)
		assert.NoError(c, err)
		assert.True(c, book.Reserved)
	}, 2*time.Minute, 20*time.Millisecond)
	return book
}

func TestRedisThatIsFrozenKilledAndFlushed(t *testing.T) {
	server := redisproc.Start(t, "requirepass swordfish")
	l := dial(t, strings.Replace(server.URL(), "//", "//:swordfish@", 1))
	awaitReserved(t, l, "a")
	for _, harm := range []func(){func() { server.Signal(syscall.SIGSTOP) }, server.Kill} {
		harm()
		_, err := l.Exchange(t.Context(), Change{}, start)
		require.ErrorContains(t, err, fmt.Sprint("the Redis at 127.0.0.1:", server.Port))
		assert.NotContains(t, err.Error(), "swordfish")
	}
	server.Restart()
	assert.Equal(t, []string{"b"}, awaitReserved(t, l, "b").attempts(), "it needs no refill, not even of its script")
}

func TestEveryKeyInRedisExpires(t *testing.T) {
	server := redisproc.Start(t)
	l, change := dial(t, server.URL()), reserving("a")
	change.Position, change.Settled = 1, []string{"other"}
	exchanged(t, l, change, start)
	require.Equal(t, len(l.keys), server.Keys())
	for _, key := range l.keys {
		assert.Positive(t, server.Do("PTTL", key).Val(), key)
	}
}

func TestRedisThroughASentinelAndAFailover(t *testing.T) {
	t.Parallel()
	master := redisproc.Start(t)
	redisproc.Start(t, fmt.Sprint("replicaof 127.0.0.1 ", master.Port))
	require.Eventually(t, func() bool { return strings.Contains(master.Do("INFO", "replication").String(), "state=online") }, time.Minute, 20*time.Millisecond)
	sentinel := redisproc.StartSentinel(t, "ledger", master)
	l := dial(t, sentinel.URL()+"?master_name=ledger")
	awaitReserved(t, l, "a")
	assert.Positive(t, master.Keys())
	require.Eventually(t, func() bool { return strings.Contains(sentinel.Do("INFO", "sentinel").String(), "slaves=1") }, time.Minute, 20*time.Millisecond)
	master.Kill()
	awaitReserved(t, l, "b")
}

func TestASilentSentinelIsLeft(t *testing.T) {
	t.Parallel()
	// Each Sentinel names another master, which shows the one in use and spares an election.
	masters := []*redisproc.Server{redisproc.Start(t), redisproc.Start(t)}
	sentinels := []*redisproc.Server{redisproc.StartSentinel(t, "ledger", masters[0]), redisproc.StartSentinel(t, "ledger", masters[1])}
	l := dial(t, fmt.Sprint(sentinels[0].URL(), "?master_name=ledger&addr=127.0.0.1:", sentinels[1].Port))
	awaitReserved(t, l, "a")
	inUse := masters[1].Keys()
	sentinels[inUse].Signal(syscall.SIGSTOP)
	masters[inUse].Kill()

	// It takes four calls that run out of patience. With the library's own time-outs, it takes dozens.
	unanswered := 0
	require.Eventually(t, func() bool {
		_, err := l.Exchange(t.Context(), reserving("b"), start)
		if errors.Is(err, context.DeadlineExceeded) {
			unanswered++
		}
		return err == nil
	}, 2*time.Minute, 20*time.Millisecond)
	assert.Less(t, unanswered, 12)
}

func TestAProbeFailsWhereAReservationWould(t *testing.T) {
	server := redisproc.Start(t)
	l, probe := dial(t, server.URL()), Change{Probe: true}
	assert.Empty(t, exchanged(t, l, probe, start).Open)
	assert.Zero(t, server.Keys())
	exchanged(t, l, reserving("a"), start)
	assert.Equal(t, []string{"a"}, exchanged(t, l, probe, start).attempts())

	server.Do("CONFIG", "SET", "maxmemory", "1")
	_, err := l.Exchange(t.Context(), probe, start)
	require.ErrorContains(t, err, "OOM")
	server.Do("CONFIG", "SET", "maxmemory", "0")
	server.Do("REPLICAOF", "127.0.0.1", natsproc.ReservePort(t))
	_, err = l.Exchange(t.Context(), probe, start)
	require.ErrorContains(t, err, "READONLY")
}

func TestRedisOverTLS(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	self := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	both := filepath.Join(t.TempDir(), "both.pem")
	require.NoError(t, os.WriteFile(both,
		append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), 0o600))
	// Go reads this once, and no other test here makes it.
	t.Setenv("SSL_CERT_FILE", both)

	server := redisproc.Start(t, "port 0", "tls-port $PORT", "tls-auth-clients no", "tls-cert-file "+both, "tls-key-file "+both)
	assert.True(t, exchanged(t, dial(t, fmt.Sprint("rediss://127.0.0.1:", server.Port)), reserving("a"), start).Reserved)
	_, err = dial(t, fmt.Sprint("rediss://localhost:", server.Port)).Exchange(t.Context(), Change{}, start)
	assert.ErrorContains(t, err, "certificate")
}

func TestABadRedisURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{"127.0.0.1:6379", "http://:swordfish@host", "redis://:swordfish/x@host", "redis://:12/swordfish@host", "redis://:swordfish@host?master_name=m&typo=1"} {
		_, err := NewRedis(url, "id", nil)
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "swordfish")
	}
}
