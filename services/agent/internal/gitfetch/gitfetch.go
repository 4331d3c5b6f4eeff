// Package gitfetch is the process of a project update: it fetches one commit with git, and packs
// its tree. It runs under a supervisor like any job, so what it prints is the job's output.
package gitfetch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/archive"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/cache"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// Mode is the first argument of an update's process. The attempt's directory and the node's name follow.
const Mode = "agent-fetch"

const (
	urlVariable = "OUTLAST_SCM_URL"
	refVariable = "OUTLAST_SCM_BRANCH"
)

var commitID = regexp.MustCompile(`^[0-9a-fA-F]{4,64}$`)

// Env is what Run needs in its environment.
func Env(update *clusterv1.ProjectUpdate) []string {
	return []string{urlVariable + "=" + update.GetScmUrl(), refVariable + "=" + update.GetScmBranch()}
}

// Run updates into dir, and leaves the outcome there. It reports whether the update succeeded.
func Run(dir spool.Dir, node string) (bool, error) {
	ending := &storev1.Ending{Status: outlastv1.JobStatus_successful, Fetched: &storev1.Fetched{}}
	var err error
	if ending.Fetched.Revision, err = checkOut(dir.Work(), os.Getenv(urlVariable), os.Getenv(refVariable)); err == nil {
		ending.Fetched.Archive, err = pack(dir)
	}
	switch {
	case errors.Is(err, exec.ErrNotFound):
		ending = &storev1.Ending{Status: outlastv1.JobStatus_error, Explanation: "git is not on the job's PATH: install git on node " + node}
	case err != nil:
		ending = &storev1.Ending{Status: outlastv1.JobStatus_failed, Explanation: strings.ToValidUTF8(err.Error(), "\uFFFD")}
	}
	outcome, err := proto.Marshal(ending)
	if err != nil {
		return false, err
	}
	return ending.GetStatus() == outlastv1.JobStatus_successful, os.WriteFile(dir.Outcome(), outcome, 0o600)
}

// checkOut leaves the tree of ref in dir, and returns its commit.
func checkOut(dir, url, ref string) (string, error) {
	// These would make it a refspec, which can name many commits.
	if strings.ContainsAny(ref, ":*^") || strings.HasPrefix(ref, "+") {
		return "", fmt.Errorf("%q is not the name of a branch, tag or commit: correct the project's scm_branch", ref)
	}
	subject := ref
	if ref == "" {
		ref, subject = "HEAD", "the default branch"
	}
	subject += " of " + withoutCredentials(url)
	fmt.Println("Fetching", subject)

	repo := repository{dir: dir}
	commit, err := repo.fetch(url, ref)
	if err == nil {
		_, err = repo.git("checkout", "--quiet", "--detach", commit)
	}
	if _, missing := os.Lstat(dir + "/.gitmodules"); err == nil && missing == nil {
		fmt.Println("Fetching submodules")
		_, err = repo.git("submodule", "--quiet", "update", "--init", "--recursive")
	}
	if err != nil {
		return "", fmt.Errorf("could not fetch %s: %w", subject, err)
	}
	title, err := repo.git("show", "--no-patch", "--no-show-signature", "--format=%s", commit, "--")
	fmt.Printf("Checked out %s: %s\n", commit, title)
	return commit, err
}

// fetch gets as little history as it can.
func (r repository) fetch(url, ref string) (commit string, err error) {
	if _, err := r.git("init", "--quiet", "--template="); err != nil {
		return "", err
	}
	// Submodules with relative URLs need the remote to have a name.
	if _, err := r.git("remote", "add", "--", "origin", url); err != nil {
		return "", err
	}
	target := "FETCH_HEAD"
	_, err = r.git("fetch", "--quiet", "--no-tags", "--depth=1", "--", "origin", ref)
	if err != nil && strings.Contains(err.Error(), "support shallow") {
		fmt.Println("Fetching again, with history")
		_, err = r.git("fetch", "--quiet", "--no-tags", "--", "origin", ref)
	}
	if err != nil && commitID.MatchString(ref) {
		// No server gives a commit for a shortened id, and some give none by its id at all.
		fmt.Println("Looking for that commit in the whole history")
		target = ref
		_, err = r.git("fetch", "--quiet", "--tags", "origin")
	}
	if err != nil {
		return "", err
	}
	if commit, err = r.git("rev-parse", "--quiet", "--verify", target+"^{commit}"); err != nil {
		return "", errors.New("the repository has no such branch, tag or commit")
	}
	return commit, nil
}

func pack(dir spool.Dir) (digest string, err error) {
	file, err := os.OpenFile(dir.Upload(), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := archive.Pack(file, dir.Work()); err != nil {
		return "", fmt.Errorf("could not pack the project: %w", err)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	return cache.Digest(file)
}
