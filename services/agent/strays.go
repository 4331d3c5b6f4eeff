//go:build linux

package agent

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const reportedStrays = 100

// leaveAlone needs the agent's mutex.
func (a *agent) leaveAlone(t *attempt) {
	t.stray = true
	a.log.Error("leaving a job alone that this server has never heard of: it has another journal than the one that assigned it, "+
		"so it was restored from a backup, or its NATS has lost its data or is the wrong one", "attempt", t.id)
	if a.config.PodUID != "" {
		a.server.quit(status.Error(codes.PermissionDenied, "the server does not know this pod's job"))
	}
}

func (a *agent) strayJobs() (strays []*outlastv1.StrayJob) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range a.attempts {
		if t.stray {
			strays = append(strays, &outlastv1.StrayJob{Id: t.jobID.Load(), Directory: strings.ToValidUTF8(string(t.dir), "\uFFFD"), Running: !t.ended.isSet()})
		}
	}
	slices.SortFunc(strays, func(a, b *outlastv1.StrayJob) int {
		return cmp.Or(cmp.Compare(a.Id, b.Id), cmp.Compare(a.Directory, b.Directory))
	})
	return strays[:min(len(strays), reportedStrays)]
}
