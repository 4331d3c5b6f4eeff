// Package gitfetch is the process of a project update: it fetches one commit with git, installs its
// requirements, and packs the tree. It runs under a supervisor like any job, so what it prints is the
// job's output.
package gitfetch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/archive"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/galaxy"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// Mode is the first argument of an update's process. Those of Run follow.
const Mode = "agent-fetch"

// orderVariable holds the ProjectUpdate, as JSON. A command line would show a password in its URL.
const orderVariable = "OUTLAST_PROJECT_UPDATE"

var packages = map[string]string{"git": "git", galaxy.Program: "ansible-core"}

var commitID = regexp.MustCompile(`^[0-9a-fA-F]{4,64}$`)

// Env is what Run needs in its environment.
func Env(update *clusterv1.ProjectUpdate) string {
	return orderVariable + "=" + protojson.MarshalOptions{}.Format(update)
}

// Run updates into dir, and leaves the outcome there. It reports whether the update succeeded.
// where says where to install a missing program.
func Run(dir spool.Dir, where string) (bool, error) {
	order := &clusterv1.ProjectUpdate{}
	if err := errors.Join(protojson.Unmarshal([]byte(os.Getenv(orderVariable)), order), os.Unsetenv(orderVariable)); err != nil {
		return false, err
	}
	fetched, err := update(dir, order)
	ending := &storev1.Ending{Status: outlastv1.JobStatus_successful, Fetched: fetched}
	switch missing, isMissing := errors.AsType[*exec.Error](err); {
	case isMissing:
		explanation := fmt.Sprintf("%s is not on the job's PATH: install %s %s", missing.Name, packages[missing.Name], where)
		ending = &storev1.Ending{Status: outlastv1.JobStatus_error, Explanation: explanation}
	case err != nil:
		ending = &storev1.Ending{Status: outlastv1.JobStatus_failed, Explanation: strings.ToValidUTF8(withoutCredentials(err.Error()), "\uFFFD")}
	}
	outcome, err := proto.Marshal(ending)
	if err != nil {
		return false, err
	}
	return ending.GetStatus() == outlastv1.JobStatus_successful, os.WriteFile(dir.Outcome(), outcome, 0o600)
}

func update(dir spool.Dir, order *clusterv1.ProjectUpdate) (*storev1.Fetched, error) {
	revision, err := checkOut(dir.Work(), order)
	if err != nil {
		return nil, err
	}
	if err := galaxy.Install(dir.Work(), environment(), printLine); err != nil {
		return nil, err
	}
	digest, err := dir.Keep(func(w io.Writer) error { return archive.Pack(w, dir.Work()) })
	if err != nil {
		return nil, fmt.Errorf("could not pack the project: %w", err)
	}
	return &storev1.Fetched{Archive: digest, Revision: revision}, nil
}

// checkOut leaves the tree that the order names in dir, and returns its commit.
func checkOut(dir string, order *clusterv1.ProjectUpdate) (string, error) {
	url, ref := order.GetScmUrl(), order.GetScmBranch()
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
	commit, err := repo.fetch(url, ref, strings.Fields(order.GetScmRefspec()))
	if err == nil {
		_, err = repo.git("checkout", "--quiet", "--force", "--detach", commit)
	}
	if err != nil {
		return "", fmt.Errorf("could not fetch %s: %w", subject, err)
	}
	if _, missing := os.Lstat(dir + "/.gitmodules"); missing == nil {
		if err := repo.fetchSubmodules(order.GetScmTrackSubmodules()); err != nil {
			return "", fmt.Errorf("could not fetch the submodules in %s: %w", subject, err)
		}
	}
	title, err := repo.git("show", "--no-patch", "--no-show-signature", "--format=%s", commit, "--")
	fmt.Printf("Checked out %s: %s\n", commit, title)
	return commit, err
}
