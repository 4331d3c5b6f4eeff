//go:build kube

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outlast-run/outlast/internal/job"
)

func TestKubeAPodsUserHasANameAndAHome(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	// With -G, ssh looks its user up and prints its settings, but connects to nothing.
	k.write("site/play.yml", `[{hosts: localhost, gather_facts: false, tasks: [
  {shell: 'touch "$HOME/file" && { ssh -G localhost 2>&1 | grep -i "user "; }', register: said}, {debug: {var: said.stdout}}]}]`)
	// Like an image from ansible-builder, this lets group 0 write to /etc/passwd.
	asBuilt := func(uid string) string {
		return `{spec: {securityContext: {runAsUser: ` + uid + `, runAsGroup: 0}, volumes: [{name: etc, emptyDir: {}}],
   initContainers: [{name: users, image: "` + ansibleImage + `", securityContext: {runAsUser: 0},
     command: [install, -m, "664", /etc/passwd, /copy/], volumeMounts: [{name: etc, mountPath: /copy}]}],
   containers: [{volumeMounts: [{name: etc, mountPath: /etc/passwd, subPath: passwd}]}]}}`
	}
	cases := map[string]struct{ override, want string }{
		"unknown":   {asBuilt("4242"), "user outlast"},
		"homeless":  {asBuilt("65534"), "user outlast"},
		"root":      {`{spec: {securityContext: {runAsUser: 0}}}`, "user root"},
		"read-only": {`{spec: {containers: [{securityContext: {runAsUser: 4242, readOnlyRootFilesystem: true}}]}}`, "No user exists for uid 4242"},
	}
	k.define(`[{kind: InstanceGroup, name: pods, $POD}, {kind: Project, name: site, path: site}]`)
	var flags []string
	for name, test := range cases {
		k.define(`[{kind: InstanceGroup, name: ` + name + `, $POD, pod_spec_override: ` + test.override + `},
 {kind: JobTemplate, name: ` + name + `, instance_groups: [` + name + `], project: site, playbook: play.yml}]`)
		flags = append(flags, "--group", name)
	}
	k.startGroupAgent(flags...)
	ids := map[string]int64{}
	for name := range cases {
		ids[name] = k.launch(name)
	}
	for name, test := range cases {
		k.ends(ids[name], job.Successful)
		assert.Contains(t, k.output(ids[name]), test.want, name)
	}
	k.awaitNothingLeft()
}
