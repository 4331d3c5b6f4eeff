//go:build linux

package agent

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

func update(url, ref string) *clusterv1.WorkOrder {
	return &clusterv1.WorkOrder{Work: &clusterv1.WorkOrder_ProjectUpdate{ProjectUpdate: &clusterv1.ProjectUpdate{ScmUrl: url, ScmBranch: ref}}}
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "these tests need git: install it\n%s", output)
	return strings.TrimSpace(string(output))
}

func commit(t *testing.T, repo, version string) string {
	writeFiles(t, repo, map[string]string{"version": version})
	git(t, repo, "init", "--quiet", "--initial-branch=trunk")
	git(t, repo, "add", ".")
	git(t, repo, "commit", "--message", "Make version "+version)
	return git(t, repo, "rev-parse", "HEAD")
}

func TestUpdateFetchesBranchTagOrCommit(t *testing.T) {
	n := newNode(t, func(n *node) { n.env = append(n.env, "GIT_DIR=/elsewhere") })
	repo := t.TempDir()
	revisions := map[string]string{"old": commit(t, repo, "old"), "tagged": commit(t, repo, "tagged")}
	git(t, repo, "tag", "--annotate", "--message=Release", "v1")
	revisions["branched"] = commit(t, repo, "branched")
	git(t, repo, "branch", "cafe")
	revisions["newest"] = commit(t, repo, "newest")
	git(t, repo, "update-server-info")
	static := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(repo, ".git"))))
	defer static.Close()

	for _, c := range []struct{ url, ref, version string }{
		{repo, "", "newest"}, {repo, "cafe", "branched"}, {"file://" + repo, "v1", "tagged"},
		{repo, revisions["old"], "old"}, {repo, revisions["old"][:8], "old"}, {static.URL, "cafe", "branched"},
		{repo, "origin/cafe", "branched"},
	} {
		job := n.assign(update(c.url, c.ref))
		ending := job.ends(successful)
		assert.Equal(t, revisions[c.version], ending.GetFetched().GetRevision())
		assert.Contains(t, job.output(), "Checked out "+revisions[c.version]+": Make version "+c.version)
		user := n.assign(in(ending.GetFetched().GetArchive(), shell("ls -A; cat version")))
		user.ends(successful)
		assert.Equal(t, "version\n"+c.version, user.output())
	}
	n.awaitNothingLeft()
}

func TestUpdateIncludesSubmodules(t *testing.T) {
	n := newNode(t)
	site, roles := n.path("site"), n.path("roles")
	commit(t, roles, "of roles")
	commit(t, site, "1")
	git(t, site, "submodule", "add", "../roles")
	commit(t, site, "2")
	newest := commit(t, roles, "newest of roles")
	assert.Regexp(t, `the submodules in the default branch .* set protocol\.file\.allow`, n.assign(update(site, "")).ends(failed).GetExplanation())

	writeFiles(t, n.home, map[string]string{".gitconfig": "[protocol \"file\"]\nallow = always\n"})
	for track, want := range map[bool]string{false: "of roles", true: "newest of roles"} {
		order := update(site, "")
		order.GetProjectUpdate().ScmTrackSubmodules = track
		job := n.assign(order)
		user := n.assign(in(job.ends(successful).GetFetched().GetArchive(), command("cat", "roles/version")))
		user.ends(successful)
		assert.Equal(t, want, user.output())
		assert.Equal(t, track, strings.Contains(job.output(), "Submodule at "+newest+" roles"))
	}
}

func TestUpdateFetchesWhatARefspecBrings(t *testing.T) {
	n := newNode(t)
	repo := t.TempDir()
	trunk := commit(t, repo, "1")
	git(t, repo, "checkout", "--quiet", "--detach")
	below, proposed := commit(t, repo, "2"), commit(t, repo, "3")
	git(t, repo, "update-ref", "refs/pull/7/head", proposed)
	git(t, repo, "checkout", "--quiet", "trunk")

	const pulls = "refs/pull/*/head:refs/remotes/origin/pr/*"
	for _, c := range []struct{ refspec, ref, want string }{
		{pulls, "pr/7", proposed}, {"+" + pulls, "origin/pr/7", proposed}, {pulls, below[:10], below}, {pulls, "trunk", trunk}, {pulls, "", trunk},
		{"refs/pull/7/head", "FETCH_HEAD", proposed}, {"refs/pull/7/head:refs/heads/master", "master", proposed},
		{"refs/pull/7/head:refs/heads/master", "", trunk},
	} {
		order := update("file://"+repo, c.ref)
		order.GetProjectUpdate().ScmRefspec = c.refspec
		assert.Equal(t, c.want, n.assign(order).ends(successful).GetFetched().GetRevision(), "%+v", c)
	}
	order := update(repo, "")
	order.GetProjectUpdate().ScmRefspec = "refs/absent"
	assert.Contains(t, n.assign(order).ends(failed).GetExplanation(), "with its scm_refspec: couldn't find remote ref refs/absent")
}

func TestFailedUpdateSaysWhy(t *testing.T) {
	n := newNode(t)
	repo := t.TempDir()
	commit(t, repo, "1")
	private := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer private.Close()
	option := "--upload-pack=touch " + n.path("obeyed")

	for _, c := range []struct{ url, ref, want string }{
		{repo, "nope", "couldn't find remote ref nope"},
		{repo, "deadbeef", "no such branch, tag or commit"},
		{repo, "trunk:other", "not the name of a branch"},
		{n.path("absent"), "", "does not appear to be a git repository"},
		{private.URL, "", "terminal prompts disabled"},
		{strings.Replace(private.URL, "//", "//me:hunter2@", 1), "", "Authentication failed"},
		{repo, option, "could not fetch"},
		{option, "", "could not fetch"},
	} {
		job := n.assign(update(c.url, c.ref))
		ending := job.ends(failed)
		assert.Contains(t, ending.GetExplanation(), c.want)
		assert.NotContains(t, ending.GetExplanation()+job.output(), "hunter2")
		assert.Empty(t, ending.GetFetched().GetArchive())
	}
	assert.NoFileExists(t, n.path("obeyed"))

	order := update(repo, "")
	order.Env = map[string]string{"PATH": "/nowhere"}
	assert.Contains(t, n.assign(order).ends(errored).GetExplanation(), "install git on node n1")
}
