//go:build linux

package agent

import (
	"fmt"
	"strings"

	"github.com/outlast-run/outlast/pkg/disk"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// checkDisk fails if the data folder has too little room for another job.
func (a *agent) checkDisk() error {
	// If it cannot be measured, making a job's directory will show what is wrong.
	if space, _ := disk.Measure(a.data.path); !space.Allows(disk.NewWork) {
		return fmt.Errorf("the disk of %s %s; free some room there, or grow the disk", a.data.path, space.Shortage(disk.NewWork))
	}
	return nil
}

// closures lists the node's own reasons to take no new job.
func (a *agent) closures() []*outlastv1.NodeClosure {
	if err := a.checkDisk(); err != nil {
		return []*outlastv1.NodeClosure{{Reason: outlastv1.NodeClosure_disk_full, Explanation: strings.ToValidUTF8(err.Error(), "\uFFFD")}}
	}
	return nil
}
