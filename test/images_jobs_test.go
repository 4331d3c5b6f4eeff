//go:build images

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestImageRunsACommand(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		const flood = `printf 'a\0\377\r\n'; echo err >&2; seq 3000000; head -c 600000 /dev/zero; printf 'no line feed'`
		s.start()
		s.awaitNode("local", outlastv1.NodeState_ready)
		assert.Equal(t, s.engine, s.node("local").ContainerEngine)
		s.write("site/version", "one\n")
		s.apply(`{kind: Project, name: site, path: site}` + "\n" + inImage("flood", "ask_variables_on_launch: true,", flood) +
			inImage("show", "project: site, env: {COLOR: red}, ask_variables_on_launch: true,", `
cat /etc/whereabouts version - $OUTLAST_VARS_FILE; echo " $FLAVOR $COLOR $OUTLAST_JOB_ID"
printf '{"large": "%s"}' $(seq -s- 5000) > $OUTLAST_ARTIFACTS_FILE
sleep 3600 >/dev/null 2>&1 & until [ $(cat /proc/$!/comm) = sleep ]; do :; done; exit 3`))

		job := s.becomes(s.launchWith(&outlastv1.LaunchJobRequest{Template: "show", ExtraVars: `{"n": 9007199254740993}`}), outlastv1.JobStatus_failed)
		assert.Regexp(t, fmt.Sprintf(`^in the image\none\n\{.*"n": ?9007199254740993.*\}\s* vanilla red %d\n$`, job.Id), s.output(job.Id))
		assert.Equal(t, "sh exited with code 3", job.Explanation)
		assert.EqualValues(t, 3, job.GetExitCode())
		assert.Contains(t, job.Artifacts, "-4999-5000")
		assert.Contains(t, timelineText(job), "ended what the job left running: sleep")
		large := s.launchWith(&outlastv1.LaunchJobRequest{Template: "flood", ExtraVars: fmt.Sprintf(`{"text": %q}`, strings.Repeat("x", 3<<20))})
		assertWholeOutput(s.installation, s.succeeds(large).Id, fingerprintOfScript(t, flood))
		s.assertNothingLeft()
	})
}

const imagePlaybook = `
- hosts: all
  gather_facts: false
  tasks:
    - command: cat /etc/whereabouts
      register: read
    - debug: {msg: "<{{ read.stdout }}, {{ given }}, last {{ last_job | default('none') }}>"}
    - set_fact: {last_job: "{{ awx_job_id }}", cacheable: true}
    - set_stats: {data: {host: "{{ inventory_hostname }}"}}
`

func (s *imageSite) applyPlaybook() {
	s.write("site/site.yml", imagePlaybook)
	s.write("lab/hosts", "web1 ansible_connection=local ansible_python_interpreter=/usr/bin/python3")
	s.apply(`
{kind: Project, name: site, path: site}
---
{kind: Inventory, name: lab, path: lab}
---
{kind: JobTemplate, name: play, project: site, inventory: lab, playbook: site.yml, use_fact_cache: true, extra_vars: {given: nothing},
 ask_variables_on_launch: true, execution_environment: ` + siteImage + "}")
}

func TestImageRunsAPlaybook(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.start()
		s.applyPlaybook()
		first := s.succeeds(s.launchWith(&outlastv1.LaunchJobRequest{Template: "play", ExtraVars: `{"given": "{{ 6*7 }}"}`}))
		output, events := s.output(first.Id), allEventsOf(s.installation, first.Id)
		assert.Contains(t, output, "<in the image, {{ 6*7 }}, last none>")
		assert.Contains(t, output, "signed by the callback of the image", "our callback's path adds to that of the image's ansible.cfg")
		assertWholeOutput(s.installation, first.Id, fingerprintOfText(stdoutOfEvents(events)))
		var names []string
		for _, event := range events {
			names = append(names, event.Event)
		}
		assert.Subset(t, names, []string{"playbook_on_start", "runner_on_ok", "playbook_on_stats"})
		assert.JSONEq(t, `{"host": "web1"}`, first.Artifacts)
		assert.Equal(t, []string{"web1"}, s.hostNames(first.Id, false))
		assert.Contains(t, s.output(s.succeeds(s.launch("play")).Id), fmt.Sprintf("last %d>", first.Id))
		s.assertNothingLeft()
	})
}

func TestImageOfAGroupTakesUpdatesToo(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.start()
		s.apply(`
{kind: InstanceGroup, name: default, image: ` + siteImage + `}
---
{kind: Project, name: site, scm_url: /srv/site}
---
{kind: Inventory, name: cloud, sources: [{name: script, source_project: site, source_path: cloud.sh}]}
---
{kind: JobTemplate, name: show, project: site, inventory: cloud, playbook: show.yml}`)
		assert.Contains(t, s.output(s.succeeds(s.launch("show")).Id), "<w1 in the image>")
		for _, kind := range []outlastv1.JobKind{outlastv1.JobKind_project_update, outlastv1.JobKind_inventory_update} {
			updates := s.jobsOfKind(kind)
			require.Len(t, updates, 1)
			assert.Equal(t, siteImage, updates[0].ExecutionEnvironment)
		}
		s.assertNothingLeft()
	})
}

func TestImageThatCannotRunIsAnErrorWithARemedy(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.start()
		s.apply(`
{kind: JobTemplate, name: absent, command: ["true"], execution_environment: "localhost/absent:1"}
---
{kind: JobTemplate, name: lacking, command: [terraform], execution_environment: ` + siteImage + "}\n" + inImage("fine", "", "true"))
		explanation := func(template string) string {
			return s.becomes(s.launch(template), outlastv1.JobStatus_error).Explanation
		}
		assert.Regexp(t, "could not pull the image localhost/absent:1 .*connection refused.*: correct its name", explanation("absent"))
		assert.Contains(t, explanation("lacking"), "install terraform in the image "+siteImage)

		s.wrapEngine(`if [ "$1" = run ]; then shift; set -- run --network=absent "$@"; fi`)
		assert.Regexp(t, "did not run the image .*network.* absent", explanation("fine"))

		// Each is sent to a socket that nothing listens on.
		s.wrapEngine(map[string]string{"docker": `set -- --host=unix://$DIR/dead "$@"`, "podman": `set -- --url=unix://$DIR/dead "$@"`}[s.engine])
		assert.Regexp(t, "the container engine does not work .*/dead.*: see that `"+s.engine+" ps` works", explanation("fine"))
		s.assertNothingLeft()
	})
}

func TestImageThatRunsOutOfMemorySaysSo(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		const glutton = `python3 -c 'b"x" * (1 << 30)'`
		s.wrapEngine(`if [ "$1" = run ]; then shift; set -- run --memory=128m --memory-swap=128m "$@"; fi`)
		s.start()
		s.apply(inImage("dies", "", glutton) + inImage("survives", "", glutton+"; true"))
		assert.Regexp(t, `^it ran out of memory \(OOMKilled\) at its limit of 128 MiB`, s.becomes(s.launch("dies"), outlastv1.JobStatus_failed).Explanation)
		assert.Contains(t, timelineText(s.succeeds(s.launch("survives"))), "OOMKilled")
		s.assertNothingLeft()
	})
}

func TestImageLeavesOnlyWhatAnUnprivilegedAgentCanRemove(t *testing.T) {
	const nobody = 65534
	t.Parallel()
	s := newImageSite(t, "docker") // the rig's podman is root's alone
	_, err := runDockerRig("lend", s.dir)
	require.NoError(t, err)
	s.wrapProgram("$DIR/docker --host=unix://$DIR/docker.sock --config=$DIR/client", "")
	require.NoError(t, os.Chmod(filepath.Dir(binary), 0o755))
	require.NoError(t, os.Chmod(filepath.Dir(s.dir), 0o755))
	require.NoError(t, os.Chown(s.dir, nobody, nobody))
	s.up("--no-agent")
	s.agentData = s.path("node1")
	startAdjusted(t, func(cmd *exec.Cmd) {
		cmd.Dir, cmd.SysProcAttr.Credential = s.dir, &syscall.Credential{Uid: nobody, Gid: nobody, Groups: []uint32{0}}
	}, s.env(), "agent", "--name", "node1", "--data", s.agentData, "--container-engine", s.path("engine"))

	s.applyPlaybook()
	s.succeeds(s.launch("play"))
	s.apply(inImage("litter", "", `id; touch ~/file; ssh -G web1 >/dev/null 2>&1 && mkdir -p a/b && touch a/b/c && chmod 0 a/b a && ! ls /proc/1/fd 2>/dev/null; echo $?; sleep 3600`))
	id := s.launch("litter")
	s.awaitOutput(id, "\n0\n")
	assert.True(t, strings.HasPrefix(s.output(id), "uid=65534(outlast) gid=65534(nogroup) groups=65534(nogroup)\n0"), s.output(id))
	s.ask("kill", s.onlyContainer()) // so that nothing in it can tidy up
	s.becomes(id, outlastv1.JobStatus_error)
	s.assertNothingLeft()
}
