//go:build images

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// bareImage is Debian with Ansible and git. siteImage adds what imageRecipe does.
	bareImage = "localhost/outlast-bare:test"
	siteImage = "localhost/outlast-site:test"
)

// imageRecipe makes what no node has, so that a job which finds it must be in the image.
const imageRecipe = `set -e
echo 'in the image' > /etc/whereabouts
mkdir -p /etc/ansible /srv/callbacks /srv/site
printf '[defaults]\ncallback_plugins = /srv/callbacks\n' > /etc/ansible/ansible.cfg
cat > /srv/callbacks/signature.py <<'END'
from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "signature"
    def v2_playbook_on_stats(self, stats):
        self._display.display("signed by the callback of the image")
END
cd /srv/site
cat > cloud.sh <<'END'
#!/bin/sh
echo "{\"web\": {\"hosts\": [\"w1\"], \"vars\": {\"role\": \"$(cat /etc/whereabouts)\"}}, \"_meta\": {\"hostvars\": {}}}"
END
chmod +x cloud.sh
echo '- {hosts: all, gather_facts: false, tasks: [{debug: {msg: "<{{ inventory_hostname }} {{ role }}>"}}]}' > show.yml
git init -q -b main && git add -A && git -c user.name=test -c user.email=test@example.invalid commit -q -m Begin`

// dockerRig is the script of the engines that `make test-images` has started.
var dockerRig, _ = filepath.Abs("rigs/docker")

func runDockerRig(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(dockerRig, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("rigs/docker %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

var buildImages = sync.OnceValue(func() error {
	rootfs, err := runDockerRig("rootfs")
	if err != nil {
		return err
	}
	for _, engine := range containerEngines {
		for _, args := range [][]string{
			{"import", "--change=ENV PATH=/usr/bin:/bin", "--change=ENV LANG=C.UTF-8", "--change=ENV FLAVOR=vanilla", rootfs, bareImage},
			{"run", "--name=recipe", bareImage, "sh", "-c", imageRecipe},
			// Neither of these may keep a job from running.
			{"commit", `--change=ENTRYPOINT ["/bin/false"]`, "--change=USER 1234", "recipe", siteImage},
			{"rm", "recipe"},
		} {
			if _, err := runDockerRig(append([]string{engine}, args...)...); err != nil {
				return err
			}
		}
	}
	return nil
})

var containerEngines = []string{"docker", "podman"}

// imageSite is an installation whose nodes have one of the rig's engines.
type imageSite struct {
	*installation
	engine string
	// agentData is the data folder of the agent that runs the jobs.
	agentData string
}

func underEachEngine(t *testing.T, test func(t *testing.T, s *imageSite)) {
	t.Parallel()
	for _, engine := range containerEngines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, newImageSite(t, engine))
		})
	}
}

func newImageSite(t *testing.T, engine string) *imageSite {
	require.NoError(t, buildImages())
	s := &imageSite{installation: &installation{t: t, dir: scratch(t)}, engine: engine}
	s.agentData = s.path("data", "agent")
	s.wrapEngine("")
	t.Cleanup(func() {
		for _, id := range s.containers() {
			s.ask("rm", "--force", id)
		}
	})
	return s
}

// wrapEngine writes the script that agents take for their engine. It runs some shell first, and marks
// containers as this test's.
func (s *imageSite) wrapEngine(first string) {
	s.wrapProgram(dockerRig+" "+s.engine, first)
}

func (s *imageSite) wrapProgram(program, first string) {
	s.writeScript("engine.new", first+`
if [ "$1" = run ]; then shift; set -- run --label=test=$DIR "$@"; fi
exec `+program+` "$@"`)
	require.NoError(s.t, os.Rename(s.path("engine.new"), s.path("engine")))
}

func (s *imageSite) start() {
	s.t.Helper()
	s.up("--capacity", "16", "--container-engine", s.path("engine"))
}

// startNode starts an agent beside an `up` that has none.
func (s *imageSite) startNode(env ...string) *process {
	s.t.Helper()
	s.agentData = s.path("node1")
	agent := startProcess(s.t, append(s.env(), env...),
		"agent", "--name", "node1", "--data", s.agentData, "--capacity", "16", "--container-engine", s.path("engine"))
	s.awaitNode("node1", outlastv1.NodeState_ready)
	return agent
}

// ask runs the real engine.
func (s *imageSite) ask(args ...string) string {
	s.t.Helper()
	output, err := runDockerRig(append([]string{s.engine}, args...)...)
	require.NoError(s.t, err)
	return output
}

// containers lists this test's, running or not.
func (s *imageSite) containers() []string {
	s.t.Helper()
	return strings.Fields(s.ask("ps", "--all", "--quiet", "--filter=label=test="+s.dir))
}

func (s *imageSite) onlyContainer() string {
	s.t.Helper()
	containers := s.containers()
	require.Len(s.t, containers, 1)
	return containers[0]
}

// assertNothingLeft is for when all jobs have ended. Their containers must be gone by then.
func (s *imageSite) assertNothingLeft() {
	s.t.Helper()
	assert.Empty(s.t, s.containers())
	await(s.t, "the removal of all jobs' files", func() bool {
		entries, err := os.ReadDir(filepath.Join(s.agentData, "attempts"))
		require.NoError(s.t, err)
		return len(entries) == 0
	})
	log, _ := os.ReadFile(filepath.Join(s.agentData, "supervisors.log"))
	assert.Empty(s.t, string(log))
}

// inImage is a template that runs a script in siteImage. Its other fields each end in a comma.
func inImage(name, fields, script string) string {
	return fmt.Sprintf("---\n{kind: JobTemplate, name: %q, execution_environment: %s, %s command: [sh, -c, %q]}\n", name, siteImage, fields, script)
}

// innerGate is gate for a job that cannot see the test's folder.
func innerGate(name string) string { return "until [ -e $TMPDIR/" + name + " ]; do sleep 0.05; done" }

// sharedFolder is that of the only job that the agent has.
func (s *imageSite) sharedFolder() string {
	s.t.Helper()
	var found []string
	await(s.t, "one job's folder", func() bool {
		found, _ = filepath.Glob(filepath.Join(s.agentData, "attempts", "*", "shared"))
		return len(found) == 1
	})
	return found[0]
}

func (s *imageSite) openInner(gate string) {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(filepath.Join(s.sharedFolder(), "tmp", gate), nil, 0o644))
}

// awaitInner returns once the job has made a file in its TMPDIR.
func (s *imageSite) awaitInner(name string) {
	s.t.Helper()
	await(s.t, "the job's file "+name, func() bool {
		_, err := os.Stat(filepath.Join(s.sharedFolder(), "tmp", name))
		return err == nil
	})
}

func timelineText(j *outlastv1.Job) (text string) {
	for _, entry := range j.Timeline {
		text += entry.Message + "\n"
	}
	return text
}
