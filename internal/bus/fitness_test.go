package bus

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

// pretendVersion answers one client's handshake and pings, as a server of that version would.
func pretendVersion(t *testing.T, version string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "INFO {\"version\": %q, \"max_payload\": %d}\r\n", version, MaxMessage)
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if lines.Text() == "PING" {
				fmt.Fprint(conn, "PONG\r\n")
			}
		}
	}()
	return listener.Addr().String()
}

func TestAnOldServerIsRefused(t *testing.T) {
	for _, version := range []string{"1.20.0", "2.9.10", "2.14.9"} {
		address := pretendVersion(t, version)
		_, err := Connect(address, 1, quiet)
		require.ErrorIs(t, err, ErrUnfit)
		require.EqualError(t, err, fmt.Sprintf("NATS at %s is version %s, and Outlast needs 2.15 or later; upgrade it (a distribution's package may be too old)", address, version))
	}
	for _, version := range []string{"2.15.0", "2.100.1", "3.0.0-RC.1", "a fork"} {
		b, err := Connect(pretendVersion(t, version), 1, quiet)
		require.NoError(t, err, version)
		b.Close()
	}
}

// startWith runs a server with more settings for itself and for Outlast's account.
func startWith(t *testing.T, ofServer, ofAccount string) (url string) {
	file := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
		listen: "127.0.0.1:-1"
		jetstream { store_dir: %q }
		accounts { outlast { users: [{user: outlast}], %s } }
		no_auth_user: outlast
		%s`, filepath.Dir(file), ofAccount, ofServer), 0o600))
	return startOutside(t, file).ClientURL()
}

func startOutside(t *testing.T, configFile string) *server.Server {
	options, err := server.ProcessConfigFile(configFile)
	require.NoError(t, err)
	options.NoSigs = true
	outside, err := server.NewServer(options)
	require.NoError(t, err)
	outside.Start()
	t.Cleanup(func() { shutDown(outside) })
	require.True(t, outside.ReadyForConnections(time.Minute))
	return outside
}

func TestAServerOrAnAccountThatTakesOnlySmallMessagesIsRefused(t *testing.T) {
	for _, url := range []string{startWith(t, "max_payload: 1048575", ""), startWith(t, "", "limits { max_payload: 1048575 }")} {
		_, err := Connect(url, 1, quiet)
		require.ErrorIs(t, err, ErrUnfit)
		require.ErrorContains(t, err, "takes messages of at most 1048575 bytes, and Outlast needs 1048576; raise max_payload")
	}
	b, err := Connect(startWith(t, "max_payload: 1MB", "limits { max_payload: 1MB }"), 1, quiet)
	require.NoError(t, err)
	b.Close()
}

func TestAnAccountThatWillNeverCreateAStreamIsRefusedWithoutWaiting(t *testing.T) {
	for says, c := range map[string]struct {
		account, otherSubject string
		replicas              int
	}{
		"maximum number of streams": {"jetstream { max_streams: 1 }", "other", 1},
		"subjects overlap":          {"jetstream: enabled", "S", 1},
		"to have max bytes set":     {"jetstream { max_bytes_required: true }", "other", 1},
		"maximum replicas is 5":     {"jetstream: enabled", "other", 6},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		t.Cleanup(cancel)
		b, err := Connect(startWith(t, "", c.account), c.replicas, quiet)
		require.NoError(t, err)
		t.Cleanup(b.Close)
		_, err = b.JetStream.CreateStream(ctx, jetstream.StreamConfig{Name: "OTHER", Subjects: []string{c.otherSubject}, MaxBytes: 1 << 20})
		require.NoError(t, err)

		_, err = b.Stream(ctx, jetstream.StreamConfig{Name: "S"})
		require.ErrorIs(t, err, ErrUnfit, says)
		require.Regexp(t, "^NATS refuses to create S: .*"+says, err.Error())
	}
}
