//go:build linux

package agent

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/testbed/procs"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

const countRun = "echo $OUTLAST_JOB_ID >>$HOME/runs; "

func TestJobOutlastsItsAgent(t *testing.T) {
	asEachUser(t, func(t *testing.T, user func(*node)) {
		n := newNode(t, user)
		job := n.assign(shell(countRun + "echo one; " + gate("a") + "echo two; " + gate("b") + "echo three; " + gate("c") + "exit 7"))
		job.awaitOutput("one")
		n.kill()
		n.open("a")
		n.start()
		job.awaitOutput("two")
		assert.Equal(t, 0, n.signal(syscall.SIGINT))
		n.start()
		n.server.nextReport()
		n.open("b")
		job.awaitOutput("three")
		n.open("c")
		assert.EqualValues(t, 7, job.ends(failed).GetExitCode())
		assert.Equal(t, "one\ntwo\nthree\n", job.output())
		assert.Equal(t, "1\n", n.read("runs"))
		n.awaitNothingLeft()
		await(t, "the exit of the earlier agent's supervisor", func() bool { return len(n.supervisors()) == 0 })
	})
}

func TestJobEndsWhileItsAgentIsAway(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell("echo one; " + gate("go") + `printf '{"a":"%020000d"}' 1 >$OUTLAST_ARTIFACTS_FILE; echo two`))
	job.awaitOutput("one")
	n.kill()
	n.open("go")
	await(t, "the supervisor's exit", func() bool { return len(n.supervisors()) == 0 })
	assert.NoFileExists(t, n.dir(job).Vars())
	assert.Empty(t, n.entries("tmp"))
	n.start()
	assert.NotEmpty(t, job.ends(successful).GetArtifacts().GetDigest())
	assert.Equal(t, "one\ntwo\n", job.output())
	n.awaitNothingLeft()
}

func TestWhatWasDecidedWhileAwayIsCarriedOut(t *testing.T) {
	n := newNode(t)
	var jobs [3]*fakeJob
	for i := range jobs {
		jobs[i] = n.assign(shell(fmt.Sprintf("echo $$ >$HOME/%d; echo ready; exec sleep 600", i)))
		jobs[i].awaitOutput("ready")
	}
	n.kill()
	jobs[0].cancel()
	jobs[1].remove()
	n.server.locked(func() { delete(n.server.jobs, jobs[2].id()) })
	n.start()
	jobs[0].ends(canceled)
	jobs[1].ends(canceled)
	n.awaitNothingLeft()
	assert.False(t, alive(n.pid("2")))
}

func TestClaimedButNotStartedRunsOnce(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell(countRun), func(j *fakeJob) { j.loseClaimAnswers = true })
	n.server.await("the claim", func() bool { return job.claim != nil })
	n.kill()
	assert.Empty(t, n.read("runs"))
	n.server.locked(func() { job.loseClaimAnswers = false })
	n.start()
	job.ends(successful)
	assert.Equal(t, "1\n", n.read("runs"))
}

// A frozen supervisor holds an unread launch while the next agent runs the attempt elsewhere.
func TestLaunchFromADeadAgentIsVoid(t *testing.T) {
	n := newNode(t)
	n.assign(shell("echo $PPID >$HOME/supervisor")).ends(successful)
	n.awaitNothingLeft()
	frozen := n.pid("supervisor")
	require.NoError(t, procs.Signal(frozen, syscall.SIGSTOP))
	job := n.assign(shell(countRun), func(j *fakeJob) { j.keep = true })
	n.awaitLaunch(job)
	n.kill()
	n.start()
	job.ends(successful)
	before, err := os.ReadFile(n.dir(job).Spool())
	require.NoError(t, err)

	require.NoError(t, syscall.Kill(frozen, syscall.SIGCONT))
	await(t, "its exit", func() bool { return !alive(frozen) })
	after, err := os.ReadFile(n.dir(job).Spool())
	require.NoError(t, err)
	assert.Equal(t, before, after)
	assert.Equal(t, "2\n", n.read("runs"))
}

// awaitLaunch returns once the agent has prepared the job and let go of its spool.
func (n *node) awaitLaunch(job *fakeJob) {
	await(n.t, "the job's inputs", func() bool { _, err := os.Stat(n.dir(job).Vars()); return err == nil })
	file, err := spool.Open(n.dir(job))
	require.NoError(n.t, err)
	defer file.Close()
	await(n.t, "the spool's lock", file.TryLock)
	file.Unlock()
	n.server.nextReport()
}

func TestSupervisorAndAgentBothKilled(t *testing.T) {
	asEachUser(t, func(t *testing.T, user func(*node)) {
		n := newNode(t, user)
		job := n.assign(shell(countRun + brood + "echo $PPID >$HOME/supervisor; echo ready; wait"))
		job.awaitOutput("ready")
		n.kill()
		require.NoError(t, syscall.Kill(n.pid("supervisor"), syscall.SIGKILL))
		appendTo(t, n.dir(job).Spool(), "\x01\x02\x03\x04\xff\x00\x00\x00\x04torn")
		n.start()
		job.isLost()
		n.assertBroodGone()
		assert.Equal(t, "1\n", n.read("runs"))
		n.awaitNothingLeft()
		assert.Empty(t, n.entries("data/supervisors"))
	})
}

func appendTo(t *testing.T, path, text string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	_, err = file.WriteString(text)
	require.NoError(t, err)
	require.NoError(t, file.Close())
}

func TestAfterAReboot(t *testing.T) {
	n := newNode(t)
	n.server.nextReport()
	n.kill()
	line := func(text string) *storev1.Frame { return &storev1.Frame{Stdout: []byte(text)} }
	ours := &storev1.Claim{Nonce: "nonce", DataId: n.server.hello.GetDataId(), BootId: "an earlier boot"}
	// left sets up what the server has of a job, and what reached the node's disk.
	left := func(claim *storev1.Claim, stored []*storev1.Frame, marked bool, spooled ...*storev1.Frame) *fakeJob {
		job := n.assign(shell(countRun), func(j *fakeJob) { j.claim, j.assignment.Claimed, j.frames = claim, claim != nil, stored })
		file, err := spool.Create(n.dir(job), &storev1.SpoolOpening{JobId: n.jobs, Impact: 1, Nonce: ours.GetNonce(), BootId: ours.GetBootId()})
		require.NoError(t, err)
		defer file.Close()
		if marked {
			require.NoError(t, file.MarkStarted(&storev1.SpoolStart{Supervisor: "gone"}))
		}
		for _, frame := range spooled {
			require.NoError(t, file.Add(frame))
		}
		require.NoError(t, file.Save())
		return job
	}
	unclaimed := left(nil, nil, false)
	running := left(ours, nil, true, line("a"), &storev1.Frame{Stdout: []byte("b"), Continued: true})
	appendTo(t, n.dir(running).Spool(), strings.Repeat("\x00", 4096))
	behind := left(ours, []*storev1.Frame{line("a"), line("b")}, true, line("a"))
	misled := left(ours, []*storev1.Frame{line("a"), line("b"), line("c")}, true, line("a"))
	n.server.locked(func() { misled.lagsOnce = true })
	markerLost := left(ours, nil, false)
	ended := left(ours, nil, true, &storev1.Frame{Ending: &storev1.Ending{Status: successful}})
	lostBlob := "sha256:" + strings.Repeat("0", 64)
	blobLost := left(ours, nil, true, &storev1.Frame{Ending: &storev1.Ending{Status: successful, Fetched: &storev1.Fetched{Archive: lostBlob}}})
	writeFiles(t, filepath.Dir(n.dir(blobLost).Upload(lostBlob)), map[string]string{filepath.Base(n.dir(blobLost).Upload(lostBlob)): ""})
	factsLost := left(ours, nil, true, &storev1.Frame{Ending: &storev1.Ending{Status: successful, Facts: lostBlob}})
	another := left(&storev1.Claim{Nonce: "another agent's"}, nil, false)
	blank := left(ours, nil, true)
	require.NoError(t, os.Truncate(n.dir(blank).Spool(), 0))
	n.start()

	unclaimed.ends(successful)
	assert.Contains(t, running.isLost().GetExplanation(), "node n1 restarted")
	assert.Equal(t, "ab", running.output())
	assert.False(t, running.frames[len(running.frames)-2].GetContinued())
	assert.Equal(t, errored, behind.awaitEnding().GetStatus())
	assert.Nil(t, behind.awaitEnding().GetOutputSha256(), "the node cannot vouch for what it lost")
	assert.Equal(t, "ab", behind.output())
	assert.Equal(t, errored, misled.awaitEnding().GetStatus())
	assert.Equal(t, "abc", misled.output())
	markerLost.isLost()
	assert.Equal(t, successful, ended.awaitEnding().GetStatus())
	assert.Contains(t, blobLost.awaitEnding().GetExplanation(), "could not upload its archive")
	assert.Equal(t, successful, factsLost.awaitEnding().GetStatus())
	assert.Contains(t, strings.Join(factsLost.awaitEnding().GetNotes(), ""), "could not upload its facts")
	n.awaitNothingLeft()
	n.server.locked(func() { assert.Empty(t, append(another.frames, blank.frames...)) })
	assert.Equal(t, "1\n", n.read("runs"))
}

func TestAnEndingThatTheServerLostIsSentAgain(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell("echo one"), func(j *fakeJob) { j.keep = true })
	job.awaitEnding()
	n.server.locked(func() { job.frames, job.ended, job.keep = nil, make(chan struct{}), false })
	job.ends(successful)
	assert.Equal(t, "one\n", job.output())
	n.awaitNothingLeft()
}

func TestDamagedSpoolStillEnds(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell("echo one; " + gate("go") + "echo two"))
	job.awaitOutput("one")
	appendTo(t, n.dir(job).Spool(), "a stray write")
	n.open("go")
	assert.Contains(t, job.isLost().GetExplanation(), "damaged")
	n.awaitNothingLeft()
}

func TestRandomKillsLoseAndRepeatNothing(t *testing.T) {
	const rounds, perRound = 25, 8
	n := newNode(t, func(n *node) { n.settings.Capacity = 4 })
	random := rand.New(rand.NewPCG(1, 2))
	var jobs []*fakeJob
	for range rounds {
		for range perRound {
			jobs = append(jobs, n.assign(shell(countRun+"seq 500; sleep 0.01; seq 501 $((500+OUTLAST_JOB_ID))")))
		}
		aim := jobs[len(jobs)-1-random.IntN(perRound)]
		n.server.await("a claim", func() bool { return aim.claim != nil })
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		n.kill()
		n.start()
	}
	for i, job := range jobs {
		job.ends(successful)
		assert.Equal(t, numbers(1, 501+i), job.output())
	}
	assert.ElementsMatch(t, strings.Fields(numbers(1, len(jobs))), strings.Fields(n.read("runs")))
	n.awaitNothingLeft()
}
