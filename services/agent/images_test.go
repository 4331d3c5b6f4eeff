//go:build linux

package agent

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/types/known/durationpb"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// scriptedEngine notes its calls in "calls", and does for each verb what the file of that name says.
// `make test-images` has the real ones.
const scriptedEngine = `#!/bin/sh
if [ "$1" = --version ]; then echo 'podman version 0'; exit; fi
echo "$*" >> $HOME/calls
for argument; do case $argument in --volume=*:/outlast/job:*) shared=${argument#*=}; shared=${shared%%:*};; esac; done
if [ -e $HOME/$1.sh ]; then . $HOME/$1.sh; fi
`

func withEngine(n *node) {
	n.settings.ContainerEngine = n.path("engine")
	// A file that this process has open for writing cannot be run by a child that it forks meanwhile.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(n.t, os.WriteFile(n.path("engine"), []byte(scriptedEngine), 0o755))
}

func (n *node) engineDoes(verb, script string) {
	require.NoError(n.t, os.WriteFile(n.path(verb+".sh"), []byte(script), 0o644))
}

// containerReports has the next container run a script, send frames, and wait for the end of its input.
func (n *node) containerReports(script string, frames ...*storev1.Frame) {
	var stream bytes.Buffer
	for _, frame := range frames {
		_, err := protodelim.MarshalTo(&stream, frame)
		require.NoError(n.t, err)
	}
	require.NoError(n.t, os.WriteFile(n.path("frames"), stream.Bytes(), 0o644))
	n.engineDoes("run", "cd $shared; "+script+"\ncat $HOME/frames; cat > $HOME/input")
}

func inImage(image string) *clusterv1.WorkOrder {
	order := command("the-program")
	order.Image = image
	return order
}

// succeededWith is a true ending for a job with that output.
func succeededWith(output string, adjust func(*storev1.Ending)) *storev1.Frame {
	sum := sha256.Sum256([]byte(output))
	ending := &storev1.Ending{Status: successful, ExitCode: new(int32), OutputSha256: sum[:]}
	adjust(ending)
	return &storev1.Frame{Ending: ending}
}

func TestAContainerGetsItsOrderOnItsInputAndNothingOfTheAgent(t *testing.T) {
	n := newNode(t, withEngine, func(n *node) { n.env = append(n.env, "CLOUD_KEY=of-the-agent") })
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("learned")))
	n.containerReports("mkdir uploads; printf learned > uploads/"+digest,
		&storev1.Frame{Stdout: []byte("hello")}, succeededWith("hello", func(e *storev1.Ending) { e.Facts = digest }))
	order := inImage("example.com/ee:1")
	order.Env = map[string]string{"PASSWORD": "of-the-job"}
	job := n.assign(order)

	assert.Equal(t, "learned", string(n.server.blob(job.ends(successful).GetFacts())))
	assert.Contains(t, n.read("input"), "of-the-job")
	assert.NotContains(t, n.read("input"), "of-the-agent")
	assert.NotContains(t, n.read("calls"), "of-the-")
	assert.Contains(t, n.read("calls"), " -- example.com/ee:1 ")
	n.awaitNothingLeft()
	n.server.await("a report of the image", func() bool { return slices.Contains(n.server.report.GetCached(), "example.com/ee:1") })
	n.server.locked(func() { assert.Equal(t, "podman", n.server.hello.GetProfile().GetContainerEngine()) })
}

func TestWhatAContainerReportsIsChecked(t *testing.T) {
	n := newNode(t, withEngine, func(n *node) { n.settings.OutputBytes = 100 })
	require.NoError(t, os.Mkdir(n.path("private"), 0o700))
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("secret")))
	require.NoError(t, os.WriteFile(n.path("private", digest), []byte("secret"), 0o600))
	ending := func(adjust func(*storev1.Ending)) []*storev1.Frame {
		return []*storev1.Frame{succeededWith("", adjust)}
	}
	namingBlob := ending(func(e *storev1.Ending) { e.Facts = digest })
	for _, c := range []struct {
		script string
		frames []*storev1.Frame
		says   string
	}{
		{"mkdir uploads; ln -s $HOME/private/" + digest + " uploads", namingBlob, "escapes"},
		{"ln -s ../../../../private uploads", namingBlob, "escapes"},
		{"mkdir uploads; mkfifo uploads/" + digest, namingBlob, "not a regular file"},
		{"mkdir uploads; truncate -s 2G uploads/" + digest, namingBlob, "that the server would take"},
		{"mkdir uploads; touch uploads/" + digest, namingBlob, "does not match"},
		{"", ending(func(e *storev1.Ending) { e.Facts = "../spool" }), "no digest"},
		{"", ending(func(e *storev1.Ending) { e.Status = 0 }), "not final"},
		{"", ending(func(e *storev1.Ending) { e.Notes = make([]string, 1000) }), "too large"},
		{"", []*storev1.Frame{succeededWith("lost on the way", func(*storev1.Ending) {})}, "checksum"},
		{"", []*storev1.Frame{{Stdout: make([]byte, 101)}}, "limit on output"},
		{"", slices.Repeat([]*storev1.Frame{{}}, 101), "limit on output"},
		{`printf '\377\377\377\177'`, nil, "no frame"},
	} {
		n.containerReports(c.script, c.frames...)
		assert.Regexp(t, "refused what its container reported .*"+c.says, n.assign(inImage("ee")).ends(errored).GetExplanation())
	}
	assert.Nil(t, n.server.blob(digest))
	n.awaitNothingLeft()
}

func TestAContainerThatCannotBeRemovedIsNamed(t *testing.T) {
	n := newNode(t, withEngine)
	n.containerReports("", &storev1.Frame{Stdout: []byte("half an event"), Continued: true})
	const dead = "echo 'the daemon is gone' >&2; exit 1"
	n.engineDoes("run", "cat $HOME/frames; "+dead)
	n.engineDoes("ps", dead)
	job := n.assign(inImage("ee"))
	ending := job.ends(errored)
	assert.Contains(t, ending.GetExplanation(), "(the daemon is gone)")
	assert.Contains(t, strings.Join(ending.GetNotes(), "\n"), "rm --force outlast-"+job.id())
	assert.Equal(t, "half an event", job.output())
	assert.False(t, job.frames[len(job.frames)-2].GetContinued())
}

func TestTheNodeEnforcesATimeOutThatAContainerIgnores(t *testing.T) {
	n := newNode(t, withEngine, func(n *node) { n.settings.Grace = 50 * time.Millisecond })
	n.engineDoes("run", "exec sleep 3600")
	order := inImage("ee")
	order.Timeout = durationpb.New(time.Millisecond)
	job := n.assign(order)
	assert.Contains(t, job.ends(failed).GetExplanation(), "timed out after 1ms")
	assert.Contains(t, n.read("calls"), "rm --force --volumes outlast-"+job.id())
}

func TestACancelEndsAPull(t *testing.T) {
	n := newNode(t, withEngine)
	n.engineDoes("image", "exit 1")
	n.engineDoes("pull", "sleep 3600 & echo $! > $HOME/puller; wait")
	job := n.assign(inImage("ee"))
	puller := n.pid("puller")
	job.cancel()
	job.ends(canceled)
	await(t, "the pull to end", func() bool { return !alive(puller) })
	assert.NotContains(t, n.read("calls"), "run ")
	n.server.nextReport()
	n.server.locked(func() { assert.Empty(t, n.server.report.GetCached()) })
}

func TestOnlyAnImagesNameReachesTheEngine(t *testing.T) {
	n := newNode(t, withEngine)
	for _, name := range []string{"--privileged", "oci-archive:/var/backup.tar", "dir:../x", "two words"} {
		assert.Contains(t, n.assign(inImage(name)).ends(errored).GetExplanation(), "is not the name of an image")
	}
	assert.Empty(t, n.read("calls"))
	n.containerReports("", succeededWith("", func(*storev1.Ending) {}))
	for _, name := range []string{"ee", "quay.io/ansible/awx-ee:24.6.1", "[::1]:5000/a_b/c", "localhost:5000/ee:v1@sha256:" + strings.Repeat("0f", 32)} {
		n.assign(inImage(name)).ends(successful)
	}
}

func TestAContainerOfAnEarlierBootIsRemoved(t *testing.T) {
	n := newNode(t, withEngine)
	n.server.nextReport()
	n.kill()
	claim := &storev1.Claim{Nonce: "nonce", DataId: n.server.hello.GetDataId(), BootId: "an earlier boot"}
	var jobs []*fakeJob
	for _, marked := range []bool{true, false} {
		job := n.assign(inImage("ee"), func(j *fakeJob) { j.claim, j.assignment.Claimed = claim, true })
		file, err := spool.Create(n.dir(job), &storev1.SpoolOpening{JobId: n.jobs, Impact: 1, Nonce: claim.GetNonce(), BootId: claim.GetBootId()})
		require.NoError(t, err)
		if marked {
			require.NoError(t, file.MarkStarted(&storev1.SpoolStart{Supervisor: "gone", Engine: n.path("engine")}))
		}
		require.NoError(t, file.Close())
		jobs = append(jobs, job)
	}
	n.start()
	for _, job := range jobs {
		job.isLost()
		assert.Contains(t, n.read("calls"), "rm --force --volumes outlast-"+job.id())
	}
}

func TestChoosingAnEngine(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", folder)
	install := func(name, script string) {
		require.NoError(t, os.WriteFile(folder+"/"+name, []byte("#!/bin/sh\n"+script), 0o755))
	}
	chosen := func(config Config) string {
		found, err := newImages(config, nil, slog.New(slog.DiscardHandler))
		if err != nil {
			return err.Error()
		}
		return string(found.engine.Kind)
	}
	assert.Empty(t, chosen(Config{}))
	assert.Regexp(t, `^--container-engine: .*"docker".* not found.*; give the name or path`, chosen(Config{ContainerEngine: "docker"}))
	install("docker", "echo Docker version 20")
	install("podman", "exit 1")
	assert.Equal(t, "docker", chosen(Config{}))
	install("podman", "echo podman version 4")
	assert.Equal(t, "podman", chosen(Config{}))
	assert.Equal(t, "docker", chosen(Config{ContainerEngine: folder + "/docker"}))
	assert.Empty(t, chosen(Config{ContainerEngine: "none"}))
	assert.Empty(t, chosen(Config{PodUID: "uid"}))
	install("lxc", "echo 5.0")
	assert.Contains(t, chosen(Config{ContainerEngine: "lxc"}), "neither podman nor docker")
}

func TestAnImageNeedsAnEngineExceptInAPod(t *testing.T) {
	order := func() *clusterv1.WorkOrder {
		order := shell("echo $HOME")
		order.Image = "ee"
		return order
	}
	t.Run("node", func(t *testing.T) {
		n := newNode(t, func(n *node) { n.settings.ContainerEngine = noEngine })
		assert.Contains(t, n.assign(order()).ends(errored).GetExplanation(), "no container engine for the image ee")
	})
	t.Run("pod", func(t *testing.T) {
		n := newNode(t, func(n *node) { n.settings.PodUID = "uid" })
		job := n.assign(order())
		job.ends(successful)
		assert.Equal(t, n.home+"\n", job.output())
	})
}
