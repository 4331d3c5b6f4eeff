//go:build linux

package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const usersFile = "/etc/passwd"

// housePodUser gives a pod's user a name and a home, without which ssh and Ansible fail. An image from
// ansible-builder leaves that to its entry point, which a pod does not run.
func housePodUser(dataDir string) error {
	uid := os.Getuid()
	users, _ := os.ReadFile(usersFile) // With none, addUser says why.
	listed, home := homeIn(string(users), uid), os.Getenv("HOME")
	if !isWritableFolder(home) {
		home = listed
	}
	if !isWritableFolder(home) {
		home = filepath.Join(dataDir, "home")
	}
	if err := errors.Join(os.MkdirAll(home, 0o700), os.Setenv("HOME", home)); err != nil || uid == 0 || isWritableFolder(listed) {
		return err
	}
	return addUser(uid, os.Getgid(), home)
}

// homeIn returns "" for a user that has no entry. os/user would make one up from the environment.
func homeIn(users string, uid int) string {
	for entry := range strings.Lines(users) {
		if fields := strings.Split(entry, ":"); len(fields) == 7 && fields[2] == strconv.Itoa(uid) {
			return fields[5]
		}
	}
	return ""
}

func isWritableFolder(path string) bool {
	return filepath.IsAbs(path) && unix.Access(path+"/", unix.W_OK|unix.X_OK) == nil
}

// addUser is for a container's own file of users. The first entry for an id or a name is the one that counts.
func addUser(uid, gid int, home string) error {
	users, err := os.ReadFile(usersFile)
	if err != nil {
		return err
	}
	entry := fmt.Appendf(nil, "outlast:x:%d:%d::%s:/bin/sh\n", uid, gid, home)
	return os.WriteFile(usersFile, append(entry, users...), 0o644)
}
