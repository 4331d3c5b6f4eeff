package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// stopGrace is how long an agent leaves between TERM and KILL.
const stopGrace = 5 * time.Second

// stopFamily starts a child, a child in its own session and a daemon with no environment, and ends
// at TERM. Each of those notes its TERM in the file "termed", and only the first then ends.
const stopFamily = `
member() { echo "trap 'echo $1 >> $DIR/termed; $2' TERM; echo \$\$ >> $DIR/family; while :; do sleep 0.05; done"; }
echo $$ >> $DIR/family
sh -c "$(member child exit)" 2>/dev/null &
setsid sh -c "$(member setsid :)" 2>/dev/null &
(env -i PATH=$PATH IN=$DIR/ setsid sh -c "$(member daemon :)" >/dev/null 2>&1 &)
until [ $(wc -l < $DIR/family) = 4 ]; do sleep 0.02; done
echo ready
wait`

func livingFamily(o *installation) []string {
	return slices.DeleteFunc(o.lines("family"), func(pid string) bool {
		_, err := os.Stat("/proc/" + pid)
		return err != nil
	})
}

// upAsEachUser runs a test with the current user's `up` and, if that is root, with nobody's. The test
// gets a function that starts it again.
func upAsEachUser(t *testing.T, test func(t *testing.T, o *installation, upAgain func())) {
	const nobody = 65534
	t.Parallel()
	users := map[string]*syscall.Credential{"own user": nil}
	if os.Getuid() == 0 {
		users["nobody"] = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	for name, user := range users {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := &installation{t: t, dir: scratch(t)}
			if user != nil {
				require.NoError(t, os.Chmod(filepath.Dir(binary), 0o755))
				require.NoError(t, os.Chmod(filepath.Dir(o.dir), 0o755))
				require.NoError(t, os.Chown(o.dir, nobody, nobody))
			}
			up := func() {
				o.server = startAdjusted(t, func(cmd *exec.Cmd) { cmd.Dir, cmd.SysProcAttr.Credential = o.dir, user }, nil,
					"up", "--data", o.path("data"), "--listen", "127.0.0.1:0", "--capacity", "1")
				o.connect(o.server.awaitOutput(`is up at (\S+)\n`), o.path("data", "admin.token"))
			}
			up()
			test(t, o, up)
		})
	}
}

func TestCanceledOnlyOnceEveryProcessIsGone(t *testing.T) {
	upAsEachUser(t, func(t *testing.T, o *installation, _ func()) {
		o.apply(scriptTemplate("family", stopFamily))
		id := o.launch("family")
		o.awaitOutput(id, "ready")
		require.Len(t, livingFamily(o), 4)

		asked := time.Now()
		assert.Contains(t, o.cliExits(0, "cancel", fmt.Sprint(id)).stdout, "is stopping")
		job := o.becomes(id, outlastv1.JobStatus_canceled)
		assert.Empty(t, livingFamily(o))
		assert.ElementsMatch(t, []string{"child", "setsid", "daemon"}, o.lines("termed"), "each gets TERM, once")
		assert.GreaterOrEqual(t, time.Since(asked), stopGrace, "KILL waits for the grace period")
		assert.EqualValues(t, 143, job.GetExitCode())
		assert.False(t, job.GivenUp)
		assertWholeOutput(o, id, fingerprintOfText("ready\n"))
	})
}

func TestCancelWaitsForANodeThatIsAway(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	agent := o.startAgent("edge1")
	o.apply(scriptTemplate("long", `trap 'echo stopping; exit' TERM; echo $$ > $DIR/family; echo ready; sleep 3600 & wait`))
	id := o.launch("long")
	o.awaitOutput(id, "ready")
	agent.kill()
	o.awaitNode("edge1", outlastv1.NodeState_unreachable)

	o.cancel(id)
	// Only the journal is left to remember it.
	o.server.kill()
	o.up("--no-agent")
	job := o.job(id)
	assert.Equal(t, outlastv1.JobStatus_running, job.Status)
	assert.True(t, job.CancelRequested)
	assert.Len(t, livingFamily(o), 1)

	o.startAgent("edge1")
	assert.False(t, o.becomes(id, outlastv1.JobStatus_canceled).GivenUp)
	assert.Empty(t, livingFamily(o))
	assertWholeOutput(o, id, fingerprintOfText("ready\nstopping\n"))
}

func TestTimeoutNeedsNoServer(t *testing.T) {
	upAsEachUser(t, func(t *testing.T, o *installation, upAgain func()) {
		const timeout = 4 * time.Second
		// The job kills `up` itself, so that this comes before its timeout however slow the test is.
		script := `kill -9 $(cat $DIR/up.pid); echo $$ >> $DIR/family; setsid sleep 3600 & echo $! >> $DIR/family; echo ready; wait`
		o.apply(scriptTemplate("blocker", gate("go")) +
			fmt.Sprintf("---\n{kind: JobTemplate, name: slow, timeout: %s, command: [sh, -c, %q]}", timeout, script))
		assertTimedOut := func(id int64) {
			t.Helper()
			assert.Contains(t, o.becomes(id, outlastv1.JobStatus_failed).Explanation, "timed out after 4s")
			assert.Empty(t, livingFamily(o))
			assertWholeOutput(o, id, fingerprintOfText("ready\n"))
		}

		// Its time in the queue does not count, and it is stopped while nothing else runs.
		o.write("up.pid", fmt.Sprint(o.server.cmd.Process.Pid))
		o.becomes(o.launch("blocker"), outlastv1.JobStatus_running)
		id := o.launch("slow")
		time.Sleep(timeout / 2)
		released := time.Now()
		o.open("go")
		o.server.wait()
		await(t, "the timeout", func() bool { return len(o.lines("family")) == 2 && len(livingFamily(o)) == 0 })
		assert.GreaterOrEqual(t, time.Since(released), timeout)
		upAgain()
		assertTimedOut(id)

		// A server that is back at once does not make it forget.
		require.NoError(t, os.Remove(o.path("go.open")))
		o.write("up.pid", fmt.Sprint(o.server.cmd.Process.Pid))
		o.becomes(o.launch("blocker"), outlastv1.JobStatus_running)
		id = o.launch("slow")
		o.open("go")
		o.server.wait()
		upAgain()
		assertTimedOut(id)
	})
}
