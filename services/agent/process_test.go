//go:build linux

package agent

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
)

// brood is shell that starts a child, a daemon in its own session, and a stopped process. Each
// writes its id to a file of that name once it is ready.
const brood = `
sh -c 'echo $$ >$HOME/child; exec sleep 600' &
(setsid sh -c 'echo $$ >$HOME/daemon; exec sleep 600' >/dev/null 2>&1 &)
sh -c 'echo $$ >$HOME/stopped; kill -STOP $$; exec sleep 600' &
until [ -s $HOME/child -a -s $HOME/daemon -a -s $HOME/stopped ]; do sleep 0.01; done
`

func (n *node) assertBroodGone() {
	n.t.Helper()
	for _, name := range []string{"child", "daemon", "stopped"} {
		assert.False(n.t, alive(n.pid(name)), "the %s process is alive", name)
	}
}

func TestCancelGivesEveryProcessTimeToCleanUp(t *testing.T) {
	inEachSetting(t, func(t *testing.T, s setting) {
		n := newNode(t, s.adjust) // its grace outlasts the test, so TERM must be enough
		job := n.assign(shell(brood + `trap 'sleep 0.1; echo cleaned; exit 0' TERM; echo ready; wait`))
		job.awaitOutput("ready")
		job.cancel()
		assert.Empty(t, job.ends(canceled).GetNotes())
		assert.Contains(t, job.output(), "cleaned")
		n.assertBroodGone()
		n.awaitNothingLeft()
	})
}

func TestCancelKillsWhatIgnoresTerm(t *testing.T) {
	inEachSetting(t, func(t *testing.T, s setting) {
		n := newNode(t, s.adjust, shortGrace)
		job := n.assign(shell(`trap '' TERM` + brood + `echo ready; while :; do sleep 600 & sleep 0.01; done`))
		job.awaitOutput("ready")
		job.cancel()
		assert.EqualValues(t, 137, job.ends(canceled).GetExitCode())
		assert.Equal(t, []int{n.agent.Process.Pid}, processesWith("environ", "HOME="+n.home+"\x00"))
		n.assign(command("true")).ends(successful)
	})
}

func TestLeftoversEndWithTheJobAndAreNamed(t *testing.T) {
	inEachSetting(t, func(t *testing.T, s setting) {
		n := newNode(t, s.adjust)
		job := n.assign(shell(brood + "echo done"))
		notes := job.ends(successful).GetNotes()
		n.assertBroodGone()
		require.Len(t, notes, 1)
		assert.Contains(t, notes[0], fmt.Sprintf("(pid %d)", n.pid("daemon")))
		assert.Contains(t, notes[0], fmt.Sprintf("sleep (pid %d)", n.pid("child")))
		assert.Equal(t, "done\n", job.output())
	})
}

func TestOutputHeldByAnOutsiderDoesNotKeepAJobAlive(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell("echo $$ >$HOME/main; " + gate("go") + "printf last"))
	pipe, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", n.pid("main")), os.O_WRONLY, 0)
	require.NoError(t, err)
	defer pipe.Close()
	n.open("go")
	job.ends(successful)
	assert.Equal(t, "last", job.output())
}

func TestTimeoutNeedsNoAgent(t *testing.T) {
	n := newNode(t)
	order := shell("kill -9 " + strconv.Itoa(n.agent.Process.Pid) + "; exec sleep 600")
	order.Timeout = durationpb.New(3 * time.Second)
	job := n.assign(order)
	n.wait()
	await(t, "the supervisor's exit", func() bool { return len(n.supervisors()) == 0 })
	n.start()
	ending := job.ends(failed)
	assert.Contains(t, ending.GetExplanation(), "timed out after 3s")
	assert.EqualValues(t, 143, ending.GetExitCode())
}

func TestRemovedAttemptIsKilledAndItsOutputSent(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell(`trap 'echo last words; exit' TERM; echo ready; sleep 600 & wait`))
	job.awaitOutput("ready")
	job.remove()
	job.ends(canceled)
	assert.Equal(t, "ready\nlast words\n", job.output())
	n.awaitNothingLeft()
}

func TestSupervisorIsReusedUntilItsAgentGoes(t *testing.T) {
	n := newNode(t)
	supervisorOf := func(name string) int {
		n.assign(shell("echo $PPID >$HOME/" + name)).ends(successful)
		n.awaitNothingLeft()
		return n.pid(name)
	}
	first := supervisorOf("first")
	assert.Equal(t, first, supervisorOf("second"))
	assert.Equal(t, []int{first}, n.supervisors())
	environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", first))
	require.NoError(t, err)
	assert.NotContains(t, string(environ), "secret")

	require.NoError(t, syscall.Kill(first, syscall.SIGKILL))
	await(t, "its death", func() bool { return !alive(first) })
	assert.NotEqual(t, first, supervisorOf("third"), "a supervisor that dies idle costs no job")

	n.kill()
	await(t, "the supervisor's exit", func() bool { return len(n.supervisors()) == 0 })
	assert.Empty(t, n.entries("data/supervisors"))
	assert.Empty(t, n.read("data/supervisors.log"))
}

func TestIdleSupervisorExits(t *testing.T) {
	n := newNode(t, func(n *node) { n.settings.Idle = time.Millisecond })
	for range 3 {
		n.assign(command("true")).ends(successful)
	}
	await(t, "the supervisor's exit", func() bool { return len(n.supervisors()) == 0 })
}

func TestASpareSupervisorAlwaysWaits(t *testing.T) {
	n := newNode(t, func(n *node) { n.settings.Idle, n.settings.Spare = time.Millisecond, true })
	await(t, "a spare", func() bool { return len(n.supervisors()) == 1 })
	spare := n.supervisors()[0]
	job := n.assign(shell("echo $PPID >$HOME/supervisor; echo ready; " + gate("go")))
	job.awaitOutput("ready")
	assert.Equal(t, spare, n.pid("supervisor"))
	await(t, "another spare", func() bool { return len(n.supervisors()) == 2 })

	n.open("go")
	job.ends(successful)
	await(t, "the exit of one of the two", func() bool { return len(n.supervisors()) == 1 })
	n.kill()
	await(t, "the exit of the other", func() bool { return len(n.supervisors()) == 0 })
}

func TestKilledSupervisorEndsOnlyItsOwnAttempt(t *testing.T) {
	inEachSetting(t, func(t *testing.T, s setting) {
		n := newNode(t, s.adjust)
		bystander := n.assign(shell("echo ready; " + gate("go")))
		job := n.assign(shell("echo ran >>$HOME/runs" + brood + `
			(env -i sh -c "echo \$\$ >$HOME/bare; exec sleep 600" &)
			echo $PPID >$HOME/supervisor; echo ready; wait`))
		job.awaitOutput("ready")
		bystander.awaitOutput("ready")
		bare := n.pid("bare")
		require.NoError(t, syscall.Kill(n.pid("supervisor"), syscall.SIGKILL))

		ending := job.isLost()
		assert.Contains(t, ending.GetExplanation(), "supervisor on node n1 was killed")
		assert.Contains(t, strings.Join(ending.GetNotes(), ""), fmt.Sprintf("(pid %d)", n.pid("daemon")))
		n.assertBroodGone()
		if !assert.False(t, alive(bare), "a process with no environment still holds the job's output") {
			require.NoError(t, syscall.Kill(bare, syscall.SIGKILL))
		}
		assert.Equal(t, "ran\n", n.read("runs"))
		n.open("go")
		bystander.ends(successful)
		n.awaitNothingLeft()
	})
}

func TestTerminatedSupervisorStopsItsJob(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell(brood + "kill $PPID; wait"))
	assert.Contains(t, job.ends(errored).GetExplanation(), "got SIGTERM")
	n.assertBroodGone()
}
