package bus

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/disk"
)

// startLimited runs a server as docs/disks.md configures it, with a stream S. reload changes its limits.
func startLimited(t *testing.T, serverLimit, accountLimit string) (b *Bus, reload func(serverLimit, accountLimit string)) {
	dir := t.TempDir()
	file := filepath.Join(dir, "nats.conf")
	configure := func(serverLimit, accountLimit string) {
		require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
			listen: "127.0.0.1:-1"
			jetstream { store_dir: %q, max_file_store: %s }
			accounts { outlast { jetstream { max_file: %s }, users: [{user: outlast, password: secret}] } }
			`, dir, serverLimit, accountLimit), 0o600))
	}
	configure(serverLimit, accountLimit)
	outside := startOutside(t, file)

	b, err := Connect("nats://outlast:secret@"+outside.Addr().String(), 1, quiet)
	require.NoError(t, err)
	t.Cleanup(b.Close)
	_, err = b.Stream(t.Context(), jetstream.StreamConfig{Name: "S"})
	require.NoError(t, err)
	return b, func(serverLimit, accountLimit string) {
		configure(serverLimit, accountLimit)
		require.NoError(t, outside.Reload())
	}
}

// fill returns the refusal that ends it.
func fill(t *testing.T, b *Bus, use disk.Use) (err error) {
	for sent := 0; err == nil && sent < 200; sent++ {
		_, err = b.Publish(t.Context(), use, &nats.Msg{Subject: "S", Data: make([]byte, 512<<10)})
	}
	require.Equal(t, codes.ResourceExhausted, status.Code(err), "%v", err)
	return err
}

func requireGoesOn(t *testing.T, b *Bus) {
	_, err := b.Publish(t.Context(), disk.Journal, &nats.Msg{Subject: "S"})
	require.NoError(t, err)
	require.NoError(t, b.Stalled())
	require.Eventually(t, func() bool { return b.CheckRoom(t.Context(), disk.NewWork) == nil }, time.Minute, 10*time.Millisecond)
}

func TestUnderAnAccountsLimitTheJournalStopsLast(t *testing.T) {
	b, reload := startLimited(t, "1GB", "40MB")
	require.Regexp(t, `the NATS account has 3\d MiB free of 40 MiB, and new work needs 32 MiB; raise`, fill(t, b, disk.NewWork))
	require.Error(t, b.CheckRoom(t.Context(), disk.NewWork))
	require.Regexp(t, `has 1\d MiB free of 40 MiB, and output needs 16 MiB`, fill(t, b, disk.Output))
	require.NoError(t, b.Stalled())

	require.ErrorContains(t, fill(t, b, disk.Journal), "its account's storage limit")
	require.Error(t, b.Stalled())
	require.ErrorIs(t, b.CheckWritable(), ErrNoRoom)
	reload("1GB", "100MB")
	requireGoesOn(t, b)
}

func TestAServersOwnLimitIsKnownOnlyOnceItIsMet(t *testing.T) {
	b, reload := startLimited(t, "2MB", "-1")
	require.NoError(t, b.CheckRoom(t.Context(), disk.NewWork))
	require.ErrorContains(t, fill(t, b, disk.Output), "raise max_file_store")
	require.ErrorContains(t, fill(t, b, disk.Journal), "raise max_file_store")
	require.ErrorContains(t, b.CheckRoom(t.Context(), disk.NewWork), "raise max_file_store")
	reload("1GB", "-1")
	requireGoesOn(t, b)
}

func TestATiersLimitIsForEachCopy(t *testing.T) {
	tier := func(used uint64, limit int64) jetstream.Tier {
		return jetstream.Tier{Store: used, Limits: jetstream.AccountLimits{MaxStore: limit}}
	}
	account := &jetstream.AccountInfo{Tier: tier(90, 0), Tiers: map[string]jetstream.Tier{"R1": tier(0, 5), "R3": tier(90, 100)}}
	require.Equal(t, disk.Space{Size: 300, Free: 210}, spaceOf(account))
}
