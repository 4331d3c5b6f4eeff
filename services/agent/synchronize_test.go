//go:build linux

package agent

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

func TestCapacityFormula(t *testing.T) {
	for _, c := range []struct {
		cpus       float64
		mib        int64
		adjustment float64
		want       int
	}{
		{4, 16384, 1, 143}, {4, 16384, 0, 16}, {4, 16384, 0.5, 79},
		{64, 4096, 1, 256}, {64, 4096, 0, 20},
		{0.1, 512, 1, 1}, {1.5, 2048, 1, 6},
		{1, 12448, 0.29, 33}, // 100 × 0.29 is below 29 in floating point
	} {
		assert.Equal(t, c.want, capacityOf(c.cpus, c.mib<<20, c.adjustment), "%+v", c)
	}
}

func TestHelloHasDefaultsAndALastingIdentity(t *testing.T) {
	n := newNode(t, func(n *node) { n.settings.Capacity, n.settings.CapacityAdjustment = 0, 1 })
	n.server.nextReport()
	n.kill()
	first := n.server.hello
	assert.Equal(t, []string{"default"}, first.GetGroups())
	assert.GreaterOrEqual(t, first.GetCapacity(), int32(4))
	assert.NotEmpty(t, first.GetDataId())
	assert.NotEmpty(t, first.GetBootId())
	n.start()
	n.server.await("another Hello", func() bool { return n.server.hello != first && n.server.hello.GetDataId() == first.GetDataId() })
}

func TestCapacityHoldsClaimsBackAcrossARestart(t *testing.T) {
	n := newNode(t, func(n *node) { n.settings.Capacity = 2 })
	impact := func(units int32) func(*fakeJob) {
		return func(j *fakeJob) { j.assignment.Impact, j.assignment.Oversize = units, units > 2 }
	}
	assertHeldBack := func(job *fakeJob) {
		t.Helper()
		await(t, "its directory", func() bool { return strings.Contains(strings.Join(n.server.nextReport(), " "), job.id()) })
		n.server.nextReport()
		n.server.locked(func() { assert.Zero(t, job.claims) })
	}
	first := n.assign(shell("echo ready; "+gate("first")), impact(1))
	first.awaitOutput("ready")
	oversize := n.assign(shell("echo ready; "+gate("oversize")), impact(5))
	assertHeldBack(oversize)
	n.kill()
	n.start()
	assertHeldBack(oversize)
	n.open("first")
	oversize.awaitOutput("ready")

	small, withdrawn, unwanted := n.assign(command("true")), n.assign(shell(countRun)), n.assign(shell(countRun))
	assertHeldBack(small)
	withdrawn.remove()
	unwanted.cancel()
	assert.Equal(t, "canceled before it started", unwanted.ends(canceled).GetExplanation())
	n.open("oversize")
	small.ends(successful)
	n.assign(command("true"), impact(2)).ends(successful)
	n.awaitNothingLeft()
	assert.Empty(t, n.read("runs"))
}

func TestAnothersAttemptIsNeitherStartedNorReported(t *testing.T) {
	n := newNode(t)
	claimed := n.assign(shell(countRun), func(j *fakeJob) { j.assignment.Claimed = true })
	raced := n.assign(shell(countRun), func(j *fakeJob) { j.claim = &storev1.Claim{Nonce: "another agent's"} })
	escaping := n.assign(shell(countRun), func(j *fakeJob) { j.assignment.AttemptId = "../escape" })
	n.server.await("the claim", func() bool { return raced.claims > 0 })
	await(t, "an empty report", func() bool { return len(n.server.nextReport()) == 0 })
	n.awaitNothingLeft()
	n.server.locked(func() { assert.Zero(t, claimed.claims+escaping.claims) })
	assert.Empty(t, n.read("runs"))
}

func TestOutageIsLoggedOnceAndEndsNoJob(t *testing.T) {
	n := newNode(t)
	job := n.assign(shell("echo one; " + gate("go") + "echo two"))
	job.awaitOutput("one")
	n.server.network.cut(12) // at gRPC's own pace, so many tries would outlast the test
	n.open("go")
	job.ends(successful)
	assert.Equal(t, "one\ntwo\n", job.output())
	assert.Equal(t, 1, strings.Count(n.read("log"), "level=WARN"))
}

func TestRefusedAgentExitsWithOneLine(t *testing.T) {
	t.Parallel()
	for code, want := range map[codes.Code]string{
		codes.Unauthenticated: "OUTLAST_TOKEN", codes.PermissionDenied: "reason=no", codes.AlreadyExists: "another name",
	} {
		t.Run(code.String(), func(t *testing.T) {
			n := newNode(t, func(n *node) { n.server.refuse(status.Error(code, "no")) })
			assert.Equal(t, 2, n.wait())
			assert.Contains(t, n.read("log"), want)
			assert.Equal(t, 1, strings.Count(n.read("log"), "\n"))
		})
	}
}
