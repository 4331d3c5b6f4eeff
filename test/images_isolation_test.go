//go:build images

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// startNeighbor leaves a job running that has a secret in a file, and returns that file's path on the node.
func (s *imageSite) startNeighbor(secret string) (id int64, file string) {
	s.apply(inImage("neighbor", "env: {SECRET: "+secret+"},", `printf '{"secret": "%s"}' $SECRET > secret.json; echo ready; sleep 3600`))
	id = s.launch("neighbor")
	s.awaitOutput(id, "ready")
	return id, filepath.Join(s.sharedFolder(), "work", "secret.json")
}

func TestImageSeesNeitherAnotherJobNorTheAgentsSecrets(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.up("--no-agent")
		agent := s.startNode("CLOUD_KEY=of-the-agent", "https_proxy=http://user:of-the-proxy@proxy.invalid")
		neighbor, file := s.startNeighbor("of-the-neighbor")
		s.apply(scriptTemplate("look", fmt.Sprintf(`cat %s %s/../../../spool %s /proc/%d/environ; env; cat ../../*/shared/work/secret.json; true`,
			file, file, s.path("data", "admin.token"), agent.cmd.Process.Pid)))
		secrets := []string{`"of-the-neighbor"`, "OUTLAST_TOKEN=", s.token, "of-the-agent", "of-the-proxy"}

		plain := s.output(s.succeeds(s.launch("look")).Id)
		for _, secret := range secrets {
			require.Contains(t, plain, secret, "outside an image, the same job finds them all")
		}
		s.apply(`{kind: InstanceGroup, name: default, image: ` + siteImage + "}\n" + inImage("survey", "", `
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null; echo
find /outlast -mindepth 1 | sort
for try in 'chmod 777 /outlast/outlast' 'readlink /proc/1/fd/1' 'mknod device c 1 3'; do $try 2>/dev/null || echo "refused: $try"; done`))
		forced, survey := s.output(s.succeeds(s.launch("look")).Id), s.output(s.succeeds(s.launch("survey")).Id)
		assert.Contains(t, forced, "FLAVOR=vanilla")
		for _, secret := range append(secrets, "of-the-neighbor") {
			assert.NotContains(t, forced+survey, secret)
		}
		assert.Equal(t, `/outlast/job
/outlast/job/tmp
/outlast/job/vars.json
/outlast/job/work
/outlast/outlast
refused: chmod 777 /outlast/outlast
refused: readlink /proc/1/fd/1
refused: mknod device c 1 3
`, survey[strings.LastIndex(survey, "\x00\n")+2:])

		settings := s.ask("inspect", s.onlyContainer())
		assert.NotContains(t, settings, "of-the-", "the engine is told neither the job's environment nor the agent's")
		assert.NotContains(t, settings, s.token)
		s.cancel(neighbor)
		s.becomes(neighbor, outlastv1.JobStatus_canceled)
		s.assertNothingLeft()
	})
}

func TestImageCannotMakeTheAgentFollowALink(t *testing.T) {
	underEachEngine(t, func(t *testing.T, s *imageSite) {
		s.start()
		neighbor, file := s.startNeighbor("of-the-neighbor")
		token := s.path("data", "admin.token")
		s.write("site/facts.yml", fmt.Sprintf(`- {hosts: all, gather_facts: false, tasks: [{raw: "ln -s %s /outlast/job/ansible/facts/changed/web1"}]}`,
			s.write("facts", "\"web1\"\n{\"secret\": \"of-the-node\"}")))
		s.write("site/recall.yml", `- {hosts: all, gather_facts: false, tasks: [{debug: {msg: "<{{ secret | default('unknown') }}>"}}]}`)
		s.apply(`
{kind: InstanceGroup, name: default, image: ` + siteImage + `}
---
{kind: Project, name: site, path: site}
---
{kind: Inventory, name: lab, content: web1 ansible_connection=local}
---
{kind: JobTemplate, name: facts, project: site, inventory: lab, playbook: facts.yml, use_fact_cache: true}
---
{kind: JobTemplate, name: recall, project: site, inventory: lab, playbook: recall.yml, use_fact_cache: true}
` + inImage("links", "", fmt.Sprintf(`! cat %s 2>/dev/null && ln -s %s $OUTLAST_ARTIFACTS_FILE && ln -s %s data && ln -s %[3]s ../uploads`, token, file, s.path("data"))) +
			inImage("fifo", "", `mkfifo $OUTLAST_ARTIFACTS_FILE ../outcome ../spool`))

		links := s.succeeds(s.launch("links"))
		assert.NotContains(t, links.Artifacts+s.output(links.Id), "of-the-neighbor")
		assert.Contains(t, s.becomes(s.launch("fifo"), outlastv1.JobStatus_failed).Explanation, "not a regular file")
		assert.Contains(t, timelineText(s.succeeds(s.launch("facts"))), "could not save its facts")
		assert.Contains(t, s.output(s.succeeds(s.launch("recall")).Id), "<unknown>")

		s.cancel(neighbor)
		s.becomes(neighbor, outlastv1.JobStatus_canceled)
		s.assertNothingLeft()
		kept, err := os.ReadFile(token)
		require.NoError(t, err, "clearing up follows no link either")
		assert.Equal(t, s.token, strings.TrimSpace(string(kept)))
	})
}
