package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// On a disk this small, new work needs 32 MiB free, output 16 and a spool 8.
const (
	mib           = 1 << 20
	smallDiskSize = 128 * mib
)

// smallDisk is a file system that the test shares with Outlast.
type smallDisk struct {
	t   *testing.T
	dir string
}

func mountSmallDisk(t *testing.T, dir string) smallDisk {
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", smallDiskSize)), namespaceRemedy)
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return smallDisk{t, dir}
}

func (d smallDisk) free() int64 {
	space, err := disk.Measure(d.dir)
	require.NoError(d.t, err)
	return space.Free
}

// leave takes all but so many bytes.
func (d smallDisk) leave(bytes int64) {
	file, err := os.OpenFile(d.dir+"/filler", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(d.t, err)
	defer file.Close()
	for d.free() > bytes {
		if _, err := file.Write(make([]byte, min(mib, max(0, d.free()-bytes)))); !errors.Is(err, syscall.ENOSPC) {
			require.NoError(d.t, err)
		}
	}
}

func (d smallDisk) release() { require.NoError(d.t, os.Remove(d.dir+"/filler")) }

func (d smallDisk) grow(size int) {
	require.NoError(d.t, syscall.Mount("tmpfs", d.dir, "tmpfs", syscall.MS_REMOUNT, fmt.Sprint("size=", size)))
}

func upOnSmallDisk(t *testing.T, flags ...string) (*installation, smallDisk) {
	o := &installation{t: t, dir: scratch(t)}
	d := mountSmallDisk(t, o.path("data"))
	o.up(flags...)
	return o, d
}

// diskManifest has a job that counts, once its gate is open, and one that waits for ever.
func diskManifest(count int) string {
	return fmt.Sprintf(`
{kind: JobTemplate, name: count, allow_simultaneous: true, command: [sh, -c, 'echo $OUTLAST_JOB_ID >> $DIR/starts; echo 0; %s; seq %d; touch $DIR/counted']}
---
{kind: JobTemplate, name: linger, command: [sh, -c, 'echo lingering; %s']}
---
{kind: JobTemplate, name: quick, allow_simultaneous: true, command: [echo, done]}
`, gate("count"), count, gate("never"))
}

func (o *installation) requireCounted(id int64, count int) {
	o.t.Helper()
	o.succeeds(id)
	var want []byte
	for i := range count + 1 {
		want = fmt.Appendln(want, i)
	}
	got := o.output(id)
	require.True(o.t, got == string(want), "the output has %d bytes, and is not the %d that were printed", len(got), len(want))
	require.Equal(o.t, []string{fmt.Sprint(id)}, o.lines("starts"))
}

func (o *installation) requireLaunchRefused(says string) {
	o.t.Helper()
	_, err := o.jobs.LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: "quick"})
	require.Equal(o.t, codes.ResourceExhausted, status.Code(err), "%v", err)
	require.Regexp(o.t, says, err.Error())
}

func TestNATSStopsShortOfAFullDiskAndGoesOnWhenItGrows(t *testing.T) {
	withOwnMounts(t, func() {
		// It prints 29 MiB, which is more than the disk will have.
		const count = 4_000_000
		o, d := upOnSmallDisk(t, "--no-agent")
		agent := o.startAgent("edge", "--capacity", "4")
		o.apply(diskManifest(count))
		request := &outlastv1.LaunchJobRequest{Template: "count", RequestId: "first"}
		counting, lingering := o.launchWith(request), o.launch("linger")
		queued := o.launch("linger")
		o.awaitOutput(counting, "0\n")
		o.awaitOutput(lingering, "lingering")

		d.leave(24 * mib)
		o.requireLaunchRefused(`the disk of \S+/data/nats has 2\d MiB free of 128 MiB, and new work needs 32 MiB; free some room`)
		require.Equal(t, counting, o.launchWith(request))
		require.Equal(t, http.StatusTooManyRequests, o.rest("POST", "/v1/jobs", `{"template": "quick"}`).status)
		require.Contains(t, o.cli("apply", "-f", o.path("manifest.yaml")).stderr, "new work needs 32 MiB")
		require.Contains(t, o.rest("GET", "/readyz", "").body, "refusing new work")
		o.cancel(queued)
		o.cancel(lingering)
		o.becomes(lingering, outlastv1.JobStatus_canceled)

		o.open("count")
		agent.awaitOutput(`could not send a job's output.* output needs 16 MiB`)
		await(t, "the job to print all", func() bool { _, err := os.Stat(o.path("counted")); return err == nil })
		require.Greater(t, d.free(), int64(12*mib))

		address := strings.TrimPrefix(o.url, "http://")
		o.server.kill()
		o.up("--no-agent", "--listen", address)
		o.awaitNode("edge", outlastv1.NodeState_ready)
		require.Equal(t, outlastv1.JobStatus_running, o.job(counting).Status)
		require.Equal(t, outlastv1.JobStatus_canceled, o.job(queued).Status)
		require.Equal(t, "lingering\n", o.output(lingering))

		// By far more than was free when NATS started.
		d.grow(2 * smallDiskSize)
		o.requireCounted(counting, count)
		o.succeeds(o.launch("quick"))
		require.Equal(t, "ready\n", o.rest("GET", "/readyz", "").body)
	})
}

func TestAShortJobsResultLeavesTheReserveAlone(t *testing.T) {
	withOwnMounts(t, func() {
		o, d := upOnSmallDisk(t, "--no-agent")
		agent := o.startAgent("edge")
		o.apply(`{kind: JobTemplate, name: silent, command: [sh, -c, '` + gate("end") + `']}`)
		id := o.launch("silent")
		o.becomes(id, outlastv1.JobStatus_running)
		d.leave(12 * mib)
		o.open("end")
		agent.awaitOutput(`could not send a job's output.* output needs 16 MiB`)
		d.release()
		o.succeeds(id)
	})
}

func TestAnUploadThatDoesNotFitIsRefusedAndLeavesNothing(t *testing.T) {
	withOwnMounts(t, func() {
		o, d := upOnSmallDisk(t)
		o.apply(diskManifest(1))
		noise := make([]byte, 30*mib)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		o.write("site/large", string(noise))
		project := o.write("project.yaml", "{kind: Project, name: site, path: ./site}")

		d.leave(50 * mib)
		require.Contains(t, o.cli("apply", "-f", project).stderr, "new work needs 32 MiB")
		await(t, "the upload's room to be freed", func() bool { return d.free() > 45*mib })
		o.succeeds(o.launch("quick"))

		d.release()
		require.Zero(t, o.cli("apply", "-f", project).exitCode)
	})
}

func TestUpRestartsNATSAfterAnotherFilledTheDisk(t *testing.T) {
	withOwnMounts(t, func() {
		const count = 3_000_000
		o, d := upOnSmallDisk(t, "--no-agent")
		o.startAgent("edge", "--capacity", "4")
		o.apply(diskManifest(count))
		retired := o.launch("quick")
		o.awaitRetired(retired)
		o.succeeds(retired)
		counting, lingering := o.launch("count"), o.launch("linger")
		o.awaitOutput(counting, "0\n")
		o.awaitOutput(lingering, "lingering")
		var queued []int64
		for range 200 {
			queued = append(queued, o.launch("linger"))
		}

		// Each cancel is written to the journal, and soon one finds no room in the file's last page.
		d.leave(0)
		o.open("count")
		answers := make(chan error, len(queued))
		go func() {
			for _, id := range queued {
				_, err := o.jobs.CancelJob(o.ctx, &outlastv1.CancelJobRequest{Id: id})
				answers <- err
			}
		}()
		o.server.awaitOutput(`the disk is full, so nothing can be stored`)
		await(t, "/readyz to fail", func() bool { return o.rest("GET", "/readyz", "").status == http.StatusServiceUnavailable })
		o.requireLaunchRefused(`NATS cannot write to \S+: the disk is full.*free some room`)
		require.Equal(t, outlastv1.JobStatus_running, o.job(counting).Status)
		require.Equal(t, "0\n", o.output(counting))
		require.Equal(t, outlastv1.JobStatus_successful, o.job(retired).Status)

		d.release()
		o.server.awaitOutput(`there is room again`)
		o.requireCounted(counting, count)
		for _, id := range queued {
			if err := <-answers; status.Code(err) == codes.Unavailable {
				o.cancel(id) // on a slow machine, the one that met the full disk has timed out
			} else {
				require.NoError(t, err)
			}
		}
		o.succeeds(o.launch("quick"))

		// What was acknowledged on either side of the failed write is on the disk.
		o.server.kill()
		o.up("--no-agent")
		o.requireCounted(counting, count)
		for _, id := range queued {
			require.Equal(t, outlastv1.JobStatus_canceled, o.job(id).Status)
		}
	})
}

func TestAWriteTornByAFullDiskCostsNothingThatWasAcknowledged(t *testing.T) {
	withOwnMounts(t, func() {
		d := mountSmallDisk(t, t.TempDir()+"/data")
		start := func() (*bus.Server, *bus.Bus, jetstream.Stream) {
			server, err := bus.StartServer(d.dir, slog.New(slog.NewTextHandler(t.Output(), nil)))
			require.NoError(t, err)
			t.Cleanup(server.Stop)
			b, err := server.Connect()
			require.NoError(t, err)
			t.Cleanup(b.Close)
			stream, err := b.Stream(t.Context(), jetstream.StreamConfig{Name: "S"})
			require.NoError(t, err)
			return server, b, stream
		}
		server, b, _ := start()

		random := rand.New(rand.NewPCG(1, 1))
		acknowledged := map[uint64][]byte{}
		publish := func() bool {
			// A write that fails is never answered.
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			data := bytes.Repeat([]byte{byte(random.Int())}, 1+random.IntN(mib/2))
			ack, err := b.Publish(ctx, disk.Journal, &nats.Msg{Subject: "S", Data: data})
			if err == nil {
				require.NotContains(t, acknowledged, ack.Sequence)
				acknowledged[ack.Sequence] = data
			}
			return err == nil
		}
		for range 5 {
			d.leave(random.Int64N(3 * mib))
			await(t, "NATS to meet the full disk", func() bool { return !publish() && b.Stalled() != nil })
			d.release()
			await(t, "NATS to go on", func() bool { return b.Stalled() == nil && publish() })
		}

		b.Close()
		server.Stop()
		_, _, stream := start()
		for sequence, data := range acknowledged {
			msg, err := stream.GetMsg(t.Context(), sequence)
			require.NoError(t, err)
			require.True(t, bytes.Equal(data, msg.Data), "message %d has changed", sequence)
		}
		// A reader of the journal stops at a gap.
		require.Equal(t, stream.CachedInfo().State.LastSeq, stream.CachedInfo().State.Msgs)
	})
}

func TestReadsAreRefusedWhileAnOutsideNATSTakesNoWrite(t *testing.T) {
	server, err := natsserver.NewServer(&natsserver.Options{
		Host: "127.0.0.1", Port: -1, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: mib / 2,
	})
	require.NoError(t, err)
	server.Start()
	defer server.Shutdown()
	require.True(t, server.ReadyForConnections(patience))
	log := slog.New(slog.DiscardHandler)
	b, err := bus.Connect(server.ClientURL(), 1, log)
	require.NoError(t, err)
	defer b.Close()
	j, err := journal.Open(t.Context(), b, journal.Options{Log: log})
	require.NoError(t, err)
	defer j.Close()
	other, err := b.Stream(t.Context(), jetstream.StreamConfig{Name: "S"})
	require.NoError(t, err)
	_, err = b.JetStream.Publish(t.Context(), "S", make([]byte, mib/2))
	require.NoError(t, err)

	syncs := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		return j.Sync(ctx)
	}
	await(t, "a refusal", func() bool { return status.Code(syncs()) == codes.ResourceExhausted })
	require.NoError(t, other.Purge(t.Context()))
	await(t, "the journal to go on", func() bool { return syncs() == nil })
}

func TestUpSaysInOneLineThatItsDiskIsFull(t *testing.T) {
	withOwnMounts(t, func() {
		o := &installation{t: t, dir: scratch(t)}
		d := mountSmallDisk(t, o.path("data"))
		for _, says := range []string{"no space left on device", "the disk is full: it has 0 B free of 128 MiB"} {
			d.leave(0)
			refused := runCLI(t, o.dir, nil, "up", "--data", d.dir, "--listen", "127.0.0.1:0")
			require.Equal(t, 2, refused.exitCode)
			require.Regexp(t, `^[^\n]*`+says+`[^\n]*\n$`, refused.stdout+refused.stderr)
			d.release()
			o.up()
			o.server.stop()
		}
	})
}

func TestAJobOfUpCannotPrintTheJournalOutOfRoom(t *testing.T) {
	withOwnMounts(t, func() {
		o, d := upOnSmallDisk(t)
		o.apply(diskManifest(1) + "---\n{kind: JobTemplate, name: flood, command: [seq, '1000000000']}")
		d.leave(40 * mib)
		flood := o.launch("flood")
		await(t, "the job to be held up", func() bool { return d.free() < 8*mib })
		o.server.awaitOutput(`node local takes no new job`)
		require.Greater(t, d.free(), int64(2*mib))
		o.cancel(flood)

		d.release()
		o.becomes(flood, outlastv1.JobStatus_canceled)
		o.succeeds(o.launch("quick"))
		require.NotContains(t, o.server.output(), "nothing can be stored")
	})
}

func TestGivingUpAFloodFreesTheDisk(t *testing.T) {
	withOwnMounts(t, func() {
		o, d := upOnSmallDisk(t)
		o.apply(diskManifest(1) + "---\n{kind: JobTemplate, name: flood, command: ['yes']}")
		flood := o.launch("flood")
		await(t, "the job to be held up", func() bool { return d.free() < 8*mib })
		require.Equal(t, 200, o.rest("POST", fmt.Sprintf("/v1/jobs/%d:cancel", flood), `{"force": true}`).status)
		o.server.awaitOutput("dropping the rest of the output")
		// What was stored in the meantime stays, and the spool held at least as much.
		await(t, "its spool to be freed", func() bool { return d.free() > 32*mib })
	})
}

func TestOutputBehindATeeWaitsForRoom(t *testing.T) {
	withOwnMounts(t, func() {
		o := startUp(t, "--no-agent")
		d := mountSmallDisk(t, o.path("node1"))
		o.startAgent("node1")
		const count = 20_000 // more than one pipe holds, and less than two
		o.apply(fmt.Sprintf(`{kind: JobTemplate, name: count, command: [bash, -c, 'echo $OUTLAST_JOB_ID >> $DIR/starts; exec > >(tee /dev/null); echo 0; %s; echo 1; sleep 0.5; seq 2 %d; touch $DIR/counted']}`,
			gate("count"), count))
		id := o.launch("count")
		o.awaitOutput(id, "0")
		d.leave(4 * mib)
		o.open("count")
		await(t, "the main process to exit", func() bool { _, err := os.Stat(o.path("counted")); return err == nil })
		// What is tested is that this much time ends nothing.
		time.Sleep(2 * time.Second)
		d.release()
		o.requireCounted(id, count)
	})
}

func TestANodeWithAFullDiskTakesNoJobUntilThereIsRoom(t *testing.T) {
	withOwnMounts(t, func() {
		const count = 200_000
		o := startUp(t, "--no-agent")
		d := mountSmallDisk(t, o.path("cramped"))
		agent := o.startAgent("cramped", "--capacity", "100")
		o.apply(diskManifest(count))
		counting := o.launch("count")
		o.awaitOutput(counting, "0\n")

		d.leave(0)
		o.open("count")
		// This one is most likely sent there before the node's next report, and must come back.
		first := o.launch("quick")
		await(t, "the node to close", func() bool { return strings.Contains(o.rest("GET", "/v1/nodes", "").body, `"disk_full"`) })
		const says = `cramped +\S* ?closed .*the disk of \S+/cramped has .* free of 128 MiB, and new work needs 32 MiB`
		require.Regexp(t, says, o.cli("nodes").stdout)
		o.becomes(first, outlastv1.JobStatus_pending)

		agent.stop()
		o.awaitNode("cramped", outlastv1.NodeState_unreachable)
		startProcess(t, o.env(), "agent", "--name", "cramped", "--data", o.path("cramped"), "--capacity", "100")
		o.awaitNode("cramped", outlastv1.NodeState_closed)
		require.Regexp(t, says, o.cli("nodes").stdout)

		spare := o.startAgent("spare", "--capacity", "1")
		require.Equal(t, "spare", o.succeeds(first).Node)
		spare.stop()
		o.awaitNode("spare", outlastv1.NodeState_unreachable)
		second := o.launch("quick")
		require.Equal(t, outlastv1.JobStatus_running, o.job(counting).Status)

		d.release()
		o.requireCounted(counting, count)
		require.Equal(t, "cramped", o.succeeds(second).Node)
		require.NotContains(t, o.cli("nodes").stdout, "closed")
	})
}
