package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	"github.com/outlast-run/outlast/internal/testbed/procs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// findings gives a line for each, from the command line's JSON.
func (o *installation) findings() (lines string) {
	o.t.Helper()
	result := o.cli("doctor", "-o", "json")
	var answer struct {
		Healthy  bool
		Findings []struct{ Check, Severity, Cause, Remedy string }
	}
	require.NoError(o.t, json.Unmarshal([]byte(result.stdout), &answer), result.stderr)
	for _, f := range answer.Findings {
		require.NotEmpty(o.t, f.Remedy)
		lines += fmt.Sprintf("%s %s: %s\n", f.Severity, f.Check, f.Cause)
	}
	require.Equal(o.t, map[bool]int{true: 0, false: 1}[answer.Healthy], result.exitCode)
	return lines
}

func (o *installation) awaitFinding(pattern string) {
	o.t.Helper()
	await(o.t, "the doctor to find "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(o.findings()) })
}

func TestTheDoctorOnUp(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.awaitNode("local", outlastv1.NodeState_ready)
	// The disk's room is the machine's own business.
	await(t, "nothing but the disk to be wrong", func() bool { return regexp.MustCompile(`^(warning nats-room.*\n)?$`).MatchString(o.findings()) })
	assert.Contains(t, o.rest("GET", "/v1/doctor", "").body, `"nats-sync"`)
	assert.Equal(t, http.StatusUnauthorized, o.restAs("", "GET", "/v1/doctor", "").status)

	require.Zero(t, o.cli("pause", "--reason", "freeze").exitCode)
	result := o.cli("doctor")
	assert.Equal(t, 1, result.exitCode)
	assert.Regexp(t, "warning  queue\n  no job starts, .* by admin: freeze\n  Remedy: run `outlast resume`", result.stdout)
}

func TestTheDoctorFindsWhatBreaksInASoundCluster(t *testing.T) {
	t.Parallel()
	w, agent, redis := startWithEverything(t)
	assert.Empty(t, w.findings())
	result := w.cli("doctor")
	assert.Zero(t, result.exitCode)
	assert.Regexp(t, "^Passed: nats, nats-sync, .*redis, tls, certificates, .*\nFound nothing wrong.\n$", result.stdout)

	agent.kill()
	redis.Kill()
	w.replicas["reaper"].stop()
	w.jamEvents(3)
	w.add("exposed", "catalog", "--listen", "0.0.0.0:0", "--advertise", fmt.Sprint("127.0.0.1:", natsproc.ReservePort(t)), "--cluster-tls", "", "--allow-plaintext").awaitReadiness("^ready")
	w.awaitNode("node1", outlastv1.NodeState_unreachable)
	found := w.findings()
	for _, want := range []string{
		"problem services: no reaper is running", `problem redis: placement \w+ can place no job: the Redis at`, "problem nodes: no node takes jobs",
		"warning nodes: no agent is connected for node node1", "warning events: .* 1 chunk of output in partition 3", "warning tls: .* to catalog",
	} {
		assert.Regexp(t, want, found)
	}
	assert.Equal(t, 6, strings.Count(found, "\n"), found)
}

func TestTheDoctorAnswersWhileOthersDoNot(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	require.NoError(t, procs.Signal(o.services["task-manager"].cmd.Process.Pid, syscall.SIGSTOP))
	o.awaitFinding("problem (leader|services): no task-manager")
	require.NoError(t, o.services["task-manager"].cmd.Process.Signal(syscall.SIGCONT))
	o.nats.Signal(0, syscall.SIGSTOP)
	assert.Contains(t, o.findings(), "problem nats: the journal cannot be written")
	o.nats.Kill(0)
	o.awaitFinding("problem nats: .*this gateway is not connected to NATS")
	assert.Equal(t, http.StatusOK, o.rest("GET", "/metrics", "").status)
}

func TestTheDoctorReadsWhetherNATSSyncs(t *testing.T) {
	t.Parallel()
	w := newWatched(t)
	other := w.startNATS("other", safeNATS)
	lazy := w.startNATS("lazy", "jetstream { store_dir: %q }")
	w.startAll()
	assert.Contains(t, w.findings(), "note nats-sync: could not check that NATS has sync_interval: always")
	assert.Contains(t, w.findings(), "warning nats-room: Outlast's NATS account has no storage limit")

	stranger := httptest.NewServer(http.RedirectHandler(lazy+"/varz", http.StatusFound))
	defer stranger.Close()
	closed := fmt.Sprint("127.0.0.1:", natsproc.ReservePort(t))
	for monitors, want := range map[string]string{
		other + "," + lazy:               "problem nats-sync: on NATS server lazy, a write is acknowledged up to 2m0s before it is on disk",
		lazy + "/varz":                   "problem nats-sync: on NATS server lazy,",
		other:                            "warning nats-sync: could not check NATS server lazy: no URL",
		stranger.URL:                     "warning nats-sync: could not check the NATS server at .*: it answered 302",
		"http://user:password@" + closed: "warning nats-sync: could not check the NATS server at http://" + closed + ": .*refused",
	} {
		gateway := w.add("another gateway", "gateway", "--nats-monitor", monitors)
		w.connect("http://"+gateway.awaitOutput(`msg=serving .*address=(\S+)`), w.path("admin.token"))
		found := w.findings()
		assert.Regexp(t, want, found)
		assert.Equal(t, 1, strings.Count(found, "nats-sync"), found)
		assert.NotContains(t, found, "password")
		gateway.stop()
	}

	refused := w.add("another gateway", "gateway", "--nats-monitor", "localhost:8222")
	refused.awaitOutput("entry 1 of --nats-monitor is no http or https URL")
	assert.Equal(t, 2, refused.wait())
}
