//go:build images

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/procs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// threeActs prints 1 to 300000, and waits for a gate after each of the first two thirds.
var threeActs = "seq 100000; " + innerGate("second") + "; seq 100001 200000; touch $TMPDIR/printed; " + innerGate("third") +
	`; seq 200001 300000; echo '{"done": true}' > $OUTLAST_ARTIFACTS_FILE`

// outlasts kills and restarts something twice under a job: it prints during the first absence, and ends during the second.
func (s *imageSite) outlasts(kill, restart func()) {
	s.apply(inImage("long", "", threeActs))
	id := s.launch("long")
	s.awaitOutput(id, "\n100000\n")

	kill()
	s.openInner("second")
	s.awaitInner("printed")
	restart()
	s.awaitOutput(id, "\n200000\n")

	kill()
	s.openInner("third")
	await(s.t, "the job to end", func() bool { return len(supervisorsOf(s.agentData)) == 0 })
	assert.Empty(s.t, s.containers(), "it needs no agent for that")
	restart()
	assert.JSONEq(s.t, `{"done": true}`, s.succeeds(id).Artifacts)
	assertWholeOutput(s.installation, id, fingerprintOfScript(s.t, "seq 300000"))
	s.assertNothingLeft()
}

func TestImageOutlastsItsAgent(t *testing.T) {
	underEachEngine(t, func(_ *testing.T, s *imageSite) {
		s.up("--no-agent")
		agent := s.startNode()
		s.outlasts(func() { agent.kill() }, func() { agent = s.startNode() })
	})
}

func TestImageOutlastsUp(t *testing.T) {
	underEachEngine(t, func(_ *testing.T, s *imageSite) {
		s.start()
		s.outlasts(func() { s.server.kill() }, s.start)
	})
}

// stubbornJob and its daemon each say that they got TERM, and go on.
const stubbornJob = `
(setsid sh -c 'trap "echo termed" TERM; touch up; while :; do sleep 1 & wait; done' &)
trap 'echo termed' TERM; until [ -e up ]; do sleep 0.05; done; echo ready; while :; do sleep 1 & wait; done`

func (s *imageSite) startStubborn() (id int64) {
	s.apply(inImage("stubborn", "", stubbornJob))
	id = s.launch("stubborn")
	s.awaitOutput(id, "ready")
	return id
}

func TestImageIsCanceled(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.start()
		s.apply(inImage("polite", "", `trap 'echo stopping; exit 7' TERM; echo ready; sleep 3600 & wait`))
		id := s.launch("polite")
		s.awaitOutput(id, "ready")
		s.cancel(id)
		assert.EqualValues(t, 7, s.becomes(id, outlastv1.JobStatus_canceled).GetExitCode())
		s.assertNothingLeft()
		assertWholeOutput(s.installation, id, fingerprintOfText("ready\nstopping\n"))

		id = s.startStubborn()
		s.server.kill() // a later agent can cancel it too
		s.start()
		asked := time.Now()
		s.cancel(id)
		assert.EqualValues(t, 137, s.becomes(id, outlastv1.JobStatus_canceled).GetExitCode())
		assert.GreaterOrEqual(t, time.Since(asked), stopGrace)
		s.assertNothingLeft()
		assertWholeOutput(s.installation, id, fingerprintOfText("ready\ntermed\ntermed\n"))
	})
}

func TestImageThatDoesNotAnswerIsRemoved(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.start()
		id := s.startStubborn()
		s.ask("kill", "--signal=STOP", s.onlyContainer())
		s.cancel(id)
		assert.Contains(t, timelineText(s.becomes(id, outlastv1.JobStatus_canceled)), "its container did not report its end")
		s.assertNothingLeft()
	})
}

func TestImageTimesOutFromTheJobsOwnStart(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		// The rig has no registry, so a pull gives another name to an image, and takes longer than the timeout.
		s.wrapEngine(`if [ "$1" = pull ]; then sleep 4; set -- tag ` + siteImage + ` localhost/late:test; fi`)
		s.start()
		s.apply(`{kind: JobTemplate, name: slow, timeout: 3, execution_environment: "localhost/late:test", command: [sh, -c, "echo began; sleep 3600"]}`)
		job := s.becomes(s.launch("slow"), outlastv1.JobStatus_failed)
		s.assertNothingLeft()
		s.ask("rmi", "localhost/late:test")
		assert.Contains(t, job.Explanation, "timed out after 3s")
		assert.Contains(t, timelineText(job), "pulled the image localhost/late:test")
		assertWholeOutput(s.installation, job.Id, fingerprintOfText("began\n"))
	})
}

func (s *imageSite) signalSupervisor(signal syscall.Signal) {
	// Another supervisor waits for the next job, and has no child.
	busy := slices.DeleteFunc(supervisorsOf(s.agentData), func(pid int) bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		return !slices.ContainsFunc(threads, func(path string) bool {
			children, _ := os.ReadFile(path)
			return len(children) > 0
		})
	})
	require.Len(s.t, busy, 1)
	require.NoError(s.t, procs.Signal(busy[0], signal))
}

// A supervisor stops reading when the disk is full.
func TestImageLosesNoOutputWhileItIsHeldUp(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.start()
		// A pipe that refuses a write for a second on end shows that every buffer on the way is full.
		s.apply(inImage("flood", "", "echo ready; "+innerGate("go")+`; seq 5000000 &
python3 -c 'import select, time
while select.select([], [1], [], 1)[1]: time.sleep(0.01)'; touch $TMPDIR/held; wait`))
		id := s.launch("flood")
		s.awaitOutput(id, "ready")
		s.signalSupervisor(syscall.SIGSTOP)
		s.openInner("go")
		s.awaitInner("held")
		s.signalSupervisor(syscall.SIGCONT)
		assertWholeOutput(s.installation, s.succeeds(id).Id, fingerprintOfScript(t, "echo ready; seq 5000000"))
		s.assertNothingLeft()
	})
}

func TestImageGoesWithItsSupervisor(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.start()
		id := s.startStubborn()
		s.signalSupervisor(syscall.SIGTERM)
		assert.Contains(t, s.becomes(id, outlastv1.JobStatus_error).Explanation, "got SIGTERM")
		s.assertNothingLeft()

		// With no agent to see to it, the container stops by itself.
		id = s.startStubborn()
		s.server.kill()
		s.signalSupervisor(syscall.SIGKILL)
		await(t, "the container to go", func() bool { return len(s.containers()) == 0 })
		s.start()
		assert.Contains(t, s.becomes(id, outlastv1.JobStatus_error).Explanation, "its supervisor on node local was killed")
		s.assertNothingLeft()

		// One that cannot is removed by the agent.
		id = s.startStubborn()
		s.ask("kill", "--signal=STOP", s.onlyContainer())
		s.signalSupervisor(syscall.SIGKILL)
		assert.Contains(t, s.becomes(id, outlastv1.JobStatus_error).Explanation, "its supervisor on node local was killed")
		s.assertNothingLeft()
		assert.Equal(t, "ready\n", s.output(id))
	})
}

func TestImageRemovedByHandIsAnError(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.start()
		id := s.startStubborn()
		s.ask("kill", s.onlyContainer())
		assert.Contains(t, s.becomes(id, outlastv1.JobStatus_error).Explanation, "nothing removed the container")
		s.assertNothingLeft()
		assertWholeOutput(s.installation, id, fingerprintOfText("ready\n"))
	})
}
