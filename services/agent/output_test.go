//go:build linux

package agent

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/procs"
)

func numbers(from, to int) string {
	var text strings.Builder
	for i := from; i <= to; i++ {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func TestOutputIsBytes(t *testing.T) {
	n := newNode(t)
	noise := make([]byte, 3<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	require.NoError(t, err)
	noise = append(noise, "\x00\r\n\xe2\x82"...)
	require.NoError(t, os.WriteFile(n.path("noise"), noise, 0o644))
	job := n.assign(command("cat", n.path("noise")))
	job.ends(successful)
	assert.True(t, bytes.Equal(noise, []byte(job.output())))
}

func TestHugeLineIsNeverHeldWhole(t *testing.T) {
	const size = 100 << 20
	n := newNode(t)
	job := n.assign(shell(fmt.Sprintf("echo $PPID >$HOME/supervisor; head -c %d /dev/zero", size)))
	assert.EqualValues(t, size, job.ends(successful).GetOutputBytes())
	for _, pid := range []int{n.pid("supervisor"), n.agent.Process.Pid} {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		require.NoError(t, err)
		peakKiB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		require.NoError(t, err)
		assert.Less(t, peakKiB<<10, size)
	}
}

func TestOutputGetsThroughASlowLink(t *testing.T) {
	n := newNode(t, longLinger)
	n.server.locked(func() { n.server.linkBytes = 500_000 })
	job := n.assign(command("seq", "100000", "400000"))
	job.ends(successful)
	assert.True(t, numbers(100000, 400000) == job.output(), "the output differs")
}

func TestUnfinishedLineIsShown(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell("printf 'Working'; " + gate("go") + "while :; do printf .; sleep 0.01; done"))
	job.awaitOutput("Working")
	n.open("go")
	job.awaitOutput("Working..")
}

func TestShortJobTakesOneCall(t *testing.T) {
	n := newNode(t, longLinger)
	job := n.assign(shell("echo one; sleep 0.05; echo two"))
	job.ends(successful)
	n.awaitNothingLeft()
	n.server.locked(func() { assert.Equal(t, 1, job.appends) })
}

func TestOutputLimit(t *testing.T) {
	n := newNode(t, func(n *node) { n.settings.OutputBytes = 1 << 20 })
	n.assign(shell("head -c 1048576 /dev/zero")).ends(successful)
	for _, script := range []string{"head -c 1048577 /dev/zero", "yes"} {
		ending := n.assign(shell(script)).ends(failed)
		assert.Contains(t, ending.GetExplanation(), "limit of 1.0 MiB")
		assert.EqualValues(t, 1<<20, ending.GetOutputBytes())
	}
}

func TestResumesWhereverTheServerIs(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell("seq 300000; "+gate("go")+"seq 300001 600000"), func(j *fakeJob) { j.loseAppendAnswers = true })
	n.server.await("a repeated call", func() bool { return job.appends > 1 })
	n.server.locked(func() { job.loseAppendAnswers = false })
	job.awaitOutput("300000\n")
	n.server.locked(func() { job.frames = job.frames[:2] })
	n.open("go")
	job.ends(successful)
	assert.True(t, job.output() == numbers(1, 600000))
}

func TestSpoolIsKeptUntilRemovalButInputsAreNot(t *testing.T) {
	n := newNode(t, longLinger)
	job := n.assign(shell("echo kept; touch file $TMPDIR/file"), func(j *fakeJob) { j.keep = true })
	job.ends(successful)
	await(t, "the removal of inputs", func() bool {
		return len(n.entries("data/attempts/"+job.id())) == 1 && len(n.entries("tmp")) == 0
	})
	assert.Equal(t, []string{job.id()}, n.server.nextReport())

	// The server comes back from a backup that lacks the output.
	n.server.refuse(errAway)
	n.server.locked(func() { job.frames, job.ended = nil, make(chan struct{}) })
	n.server.refuse(nil)
	job.ends(successful)
	assert.Equal(t, "kept\n", job.output())

	n.kill()
	n.start()
	n.server.nextReport()
	job.remove()
	n.awaitNothingLeft()
	n.server.locked(func() { assert.Equal(t, 2, job.appends, "what is stored is not sent again") })
}

func TestFrozenAgentHoldsUpNoJob(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell("echo ready; " + gate("go") + "head -c 30000000 /dev/zero; echo $$ >$HOME/done"))
	job.awaitOutput("ready")
	require.NoError(t, procs.Signal(n.agent.Process.Pid, syscall.SIGSTOP))
	n.open("go")
	n.pid("done")
	require.NoError(t, n.agent.Process.Signal(syscall.SIGCONT))
	assert.EqualValues(t, 30000006, job.ends(successful).GetOutputBytes())
}
