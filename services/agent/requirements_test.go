//go:build linux

package agent

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// repository commits the files in the node's home, and returns the folder.
func (n *node) repository(t *testing.T, name string, files map[string]string) string {
	writeFiles(t, n.path(name), files)
	commit(t, n.path(name), "1")
	return n.path(name)
}

func role(prefix, name string) map[string]string {
	return map[string]string{prefix + "meta/main.yml": "{}", prefix + "tasks/main.yml": "[{set_stats: {data: {" + name + ": ran}}}]"}
}

func collection(name string) map[string]string {
	files := role("roles/it/", name)
	files["galaxy.yml"], files["README.md"] = "{namespace: acme, name: "+name+", version: 1.0.0, readme: README.md, authors: [acme]}", ""
	return files
}

func TestUpdateInstallsRequirements(t *testing.T) {
	n := newNode(t)
	writeFiles(t, n.path("packed"), role("packed/", "packed"))
	require.NoError(t, exec.Command("tar", "-czf", n.path("packed.tar.gz"), "-C", n.path("packed"), "packed").Run())
	// Neither counts as installed, and neither is preferred.
	writeFiles(t, n.path(".ansible"), role("roles/cloned/", "of_the_node"))
	files := role("own/local/", "local")
	for name, content := range role("vendor/ansible_collections/acme/vendored/roles/it/", "vendored") {
		files[name] = content
	}
	files["ansible.cfg"] = "[defaults]\nroles_path = own:~/.ansible/roles\ncollections_path = vendor\n"
	files["roles/requirements.yml"] = "- {name: cloned, src: 'git+file://" + n.repository(t, "cloned", role("", "cloned")) + "'}"
	files["roles/requirements.yaml"] = "---\n# none yet\n"
	files["collections/requirements.yaml"] = "collections: [{type: git, name: 'file://" + n.repository(t, "one", collection("one")) + "'}]"
	files["requirements.yml"] = "roles: [{name: packed, src: '" + n.path("packed.tar.gz") + "'}]\n" +
		"collections: [{type: git, name: 'file://" + n.repository(t, "two", collection("two")) + "'}]"
	files["site.yml"] = "[{hosts: all, gather_facts: false, roles: [local, cloned, packed, acme.one.it, acme.two.it, acme.vendored.it]}]"
	site := n.repository(t, "site", files)

	project := n.assign(update(site, "")).ends(successful).GetFetched().GetArchive()
	assert.Equal(t, project, n.assign(update(site, "")).ends(successful).GetFetched().GetArchive(), "the same content gives the same archive")
	for _, source := range []string{"cloned", "one", "two", "packed.tar.gz"} {
		require.NoError(t, os.RemoveAll(n.path(source)))
	}
	ending := n.assign(playbook(project, &clusterv1.InventoryPart{Content: localHost})).ends(successful)
	assert.JSONEq(t, `{"local": "ran", "cloned": "ran", "packed": "ran", "one": "ran", "two": "ran", "vendored": "ran"}`, string(ending.GetArtifacts().GetInline()))

	ending = n.assign(update(site, "")).ends(failed)
	assert.Regexp(t, `^could not install what roles/requirements.yml requires: .*git clone`, ending.GetExplanation())
	assert.Nil(t, ending.GetFetched())

	gitProgram, err := exec.LookPath("git")
	require.NoError(t, err)
	require.NoError(t, os.Symlink(gitProgram, n.path("git")))
	order := update(site, "")
	order.Env = map[string]string{"PATH": n.home}
	assert.Contains(t, n.assign(order).ends(errored).GetExplanation(), "ansible-galaxy is not on the job's PATH: install ansible-core on node n1")
	n.awaitNothingLeft()
}
