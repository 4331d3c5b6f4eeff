package gitfetch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// fetch gets as little history as it can.
func (r repository) fetch(url, ref string, refspecs []string) (commit string, err error) {
	if _, err := r.git("init", "--quiet", "--template="); err != nil {
		return "", err
	}
	// Submodules with relative URLs need the remote to have a name.
	if _, err := r.git("remote", "add", "--", "origin", url); err != nil {
		return "", err
	}
	if len(refspecs) > 0 {
		if commit, err := r.fetchThrough(refspecs, ref); commit != "" || err != nil {
			return commit, err
		}
	}
	target := "FETCH_HEAD"
	err = r.fetchTips(ref)
	if branch, asInAClone := strings.CutPrefix(ref, "origin/"); err != nil && asInAClone {
		err = r.fetchTips("refs/heads/" + branch)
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
	if commit, err = r.resolve(target); err != nil {
		return "", errors.New("the repository has no such branch, tag or commit")
	}
	return commit, nil
}

// fetchThrough fetches the refspecs, and returns the commit of ref if they brought it.
func (r repository) fetchThrough(refspecs []string, ref string) (commit string, err error) {
	if commitID.MatchString(ref) { // it may lie below a tip
		_, err = r.git(append([]string{"fetch", "--quiet", "--no-tags", "--update-head-ok", "--", "origin"}, refspecs...)...)
	} else {
		err = r.fetchTips(refspecs...)
	}
	if err != nil {
		return "", fmt.Errorf("with its scm_refspec: %w", err)
	}
	// HEAD means the server's.
	if ref != "HEAD" {
		for _, name := range []string{"refs/remotes/origin/" + ref, ref} {
			if commit, err := r.resolve(name); err == nil {
				return commit, nil
			}
		}
	}
	return "", nil
}

func (r repository) fetchTips(refspecs ...string) error {
	fetch := func(options ...string) error {
		_, err := r.git(slices.Concat([]string{"fetch", "--quiet", "--no-tags", "--update-head-ok"}, options, []string{"--", "origin"}, refspecs)...)
		return err
	}
	err := fetch("--depth=1")
	if err != nil && strings.Contains(err.Error(), "support shallow") {
		fmt.Println("Fetching again, with history")
		return fetch()
	}
	return err
}

func (r repository) resolve(name string) (commit string, err error) {
	if strings.HasPrefix(name, "-") {
		return "", errors.New("git would take it for an option")
	}
	return r.git("rev-parse", "--quiet", "--verify", name+"^{commit}")
}

func (r repository) fetchSubmodules(track bool) error {
	args := []string{"submodule", "--quiet", "update", "--init", "--recursive"}
	if track {
		args = append(args, "--remote")
	}
	fmt.Println("Fetching submodules")
	if _, err := r.git(args...); err != nil && strings.Contains(err.Error(), "transport 'file' not allowed") {
		return errors.New("git refuses one that lies at a local path: give it a URL, or set protocol.file.allow to always in the git settings of the agent's user")
	} else if err != nil {
		return err
	}
	// The project's revision does not tell where tracked ones are.
	commits, err := r.git("submodule", "status", "--recursive")
	for line := range strings.Lines(commits) {
		fmt.Println("Submodule at", strings.Trim(line, " +\n"))
	}
	return err
}
