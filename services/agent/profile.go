//go:build linux

package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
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

// profile takes the one that the server has, or nil.
func (a *agent) profile(told *storev1.Profile) *storev1.Profile {
	// The settings are read first, so that a reconfig is never shown as done beside the probes of before it.
	settings := a.settings.Load()
	profile := a.probes.Describe()
	profile.Labels, profile.Organization, profile.Start = map[string]string{}, settings.Organization, settings.Start
	maps.Copy(profile.Labels, settings.Labels)
	maps.Copy(profile.Labels, a.config.Labels)
	profile.ConfigFile, profile.ConfigError, profile.Reconfigs = strings.ToValidUTF8(a.config.File, "\uFFFD"), settings.failure, settings.reconfigs
	profile.ContainerEngine, profile.StrayJobs = string(a.images.engine.Kind), a.strayJobs()

	if err := a.checkDisk(); err != nil {
		full := &outlastv1.NodeClosure{Reason: outlastv1.NodeClosure_disk_full, Explanation: strings.ToValidUTF8(err.Error(), "\uFFFD")}
		// Its numbers change all the time, and are not worth a write.
		if i := slices.IndexFunc(told.GetClosures(), func(old *outlastv1.NodeClosure) bool { return old.Reason == full.Reason }); i >= 0 {
			full = told.Closures[i]
		}
		profile.Closures = append(profile.Closures, full)
	}
	return profile
}

// exitIfDrained goes by the server's word, as only that proves that no job is on its way. It needs the agent's mutex.
func (a *agent) exitIfDrained() {
	if !a.config.ExitWhenDrained || len(a.attempts) > 0 || !slices.ContainsFunc(a.closedFor, job.IsDrain) {
		return
	}
	if slices.Contains(a.closedFor, outlastv1.NodeClosure_operator) || a.probes.Drains() {
		a.server.exit(0, func() { a.log.Info("the node is drained and has no job left, so the agent exits") })
	}
}
