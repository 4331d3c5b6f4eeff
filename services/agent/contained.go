//go:build linux

package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
	"github.com/outlast-run/outlast/services/agent/internal/supervisor"
)

// invokeInImage is invoke for the first process of a job's container, whose environment is the image's.
func invokeInImage(launch *storev1.SupervisorLaunch, dir spool.Dir) error {
	order := &clusterv1.WorkOrder{}
	if err := proto.Unmarshal(launch.GetContainer().GetOrder(), order); err != nil {
		return err
	}
	if err := becomeOwner(dir); err != nil {
		return fmt.Errorf("node %s cannot run it as its agent's user %s: %w. See that the container engine does not remap users or make images read-only",
			launch.GetNode(), supervisor.Where(launch), err)
	}
	return invoke(launch, order, dir, dir.Temp(), inheritedEnv(os.Environ()))
}

// becomeOwner leaves root for the owner of dir, so that the agent can remove whatever the job makes.
// Under a rootless engine, that owner is the container's root.
func becomeOwner(dir spool.Dir) error {
	var owner syscall.Stat_t
	if err := syscall.Stat(string(dir), &owner); err != nil || owner.Uid == 0 {
		return err
	}
	// ssh and Ansible need their user to have a name and a home.
	if err := addUser(int(owner.Uid), int(owner.Gid), dir.Home()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(int(owner.Gid)), syscall.Setuid(int(owner.Uid))); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(dir.Home(), 0o700), os.Setenv("HOME", dir.Home()))
}
