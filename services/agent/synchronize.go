//go:build linux

package agent

import (
	"context"
	"regexp"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

const (
	// For a server that names none.
	defaultReportInterval = 10 * time.Second
	reportedDigests       = 100
	// Each profile is a write to the journal. Past a burst, only one that closes the node does not wait its turn.
	profileBurst, profilePause = 20, 200 * time.Millisecond
)

// An attempt's id names its directory.
var validAttemptID = regexp.MustCompile(`^[\w-][\w.=-]{0,127}$`)

// synchronize holds a stream to the server for as long as the agent runs.
func (a *agent) synchronize(ctx context.Context) {
	for failures := 0; ; failures++ {
		connected, err := a.converse(ctx)
		if ctx.Err() != nil {
			return
		}
		if refusesToken(err) || status.Code(err) == codes.AlreadyExists {
			a.server.quit(err)
			return
		}
		if connected {
			failures = 0
			a.interruptRunning()
		}
		if failures == 0 {
			a.log.Warn("cannot reach the server; jobs run on, and the agent keeps trying", "reason", status.Convert(err).Message())
		}
		if pause(ctx, failures) != nil {
			return
		}
		a.server.redial()
	}
}

func (a *agent) interruptRunning() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range a.attempts {
		if t.assignment.Load().GetClaimed() {
			t.interrupt()
		}
	}
}

// converse serves one stream until it breaks.
func (a *agent) converse(ctx context.Context) (connected bool, err error) {
	streamCtx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	profile := a.profile(nil)
	stream, first, err := a.server.greet(streamCtx, hangUp, &clusterv1.Hello{
		Node: a.config.Name, DataId: a.data.id, BootId: a.bootID,
		Capacity: int32(a.config.Capacity), Groups: a.config.Groups, Version: a.config.Version, Profile: profile,
	})
	if err != nil {
		return false, err
	}
	a.apply(ctx, first, true)
	a.log.Info("connected to the server", "capacity", a.config.Capacity, "groups", a.config.Groups)
	a.running.Go(func() { a.keepReporting(streamCtx, stream, first.GetReportInterval().AsDuration(), profile) })
	for {
		answer, err := stream.Recv()
		if err != nil {
			return true, err
		}
		a.apply(ctx, answer, false)
	}
}

func (a *agent) keepReporting(ctx context.Context, stream clusterv1.AgentService_SynchronizeClient, interval time.Duration, told *storev1.Profile) {
	if interval <= 0 {
		interval = defaultReportInterval
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	report := func() error {
		return stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Report{Report: a.report()}})
	}
	pace := rate.NewLimiter(rate.Every(profilePause), profileBurst)
	for err := report(); err == nil; {
		var later <-chan time.Time
		switch profile := a.profile(told); {
		case proto.Equal(profile, told):
		case pace.Allow() || len(profile.Closures) > len(told.Closures):
			if told = profile; stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Profile{Profile: profile}}) != nil {
				return
			}
		default:
			later = time.After(profilePause)
		}
		select {
		case <-ticker.C:
			err = report()
		case <-a.changed:
		case <-later:
		case <-ctx.Done():
			return
		}
	}
}

// report never omits an attempt that this agent claimed by its position, as the directory comes
// before the claim.
func (a *agent) report() *clusterv1.Report {
	report := &clusterv1.Report{Cached: append(a.cache.Recent(reportedDigests), a.images.recent()...)}
	a.mu.Lock()
	defer a.mu.Unlock()
	report.Position = a.position
	for id, t := range a.attempts {
		if t.onDisk.Load() {
			report.AttemptIds = append(report.AttemptIds, id)
		}
	}
	return report
}

// apply takes in an answer. The first on a stream is whole: what it leaves out is removed.
func (a *agent) apply(ctx context.Context, answer *clusterv1.SynchronizeResponse, whole bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.exitIfDone()
	a.hearReconfigs(answer.GetReconfigs())
	a.position, a.closedFor = answer.GetPosition(), answer.GetClosedFor()
	if whole {
		a.journal = answer.GetJournal()
		listed := map[string]bool{}
		for _, assignment := range answer.GetAssignments() {
			listed[assignment.GetAttemptId()] = true
		}
		for id, t := range a.attempts {
			switch {
			case listed[id]:
				t.stray = false
			case t.journal == "" || t.journal == a.journal:
				t.stray = false
				t.remove()
			case !t.stray:
				a.leaveAlone(t)
			}
			t.reconnected.raise()
		}
	}
	for _, assignment := range answer.GetAssignments() {
		a.assign(ctx, assignment)
	}
	for _, id := range answer.GetRemoved() {
		if t := a.attempts[id]; t != nil {
			t.remove()
		}
	}
}

// assign needs the agent's mutex.
func (a *agent) assign(ctx context.Context, assignment *clusterv1.Assignment) {
	id := assignment.GetAttemptId()
	switch t := a.attempts[id]; {
	case t != nil:
		t.update(assignment)
	case assignment.GetClaimed():
		// Its directory is gone, or another agent has it. The report tells the server so.
	case !validAttemptID.MatchString(id):
		a.log.Error("ignoring an attempt whose id cannot name a directory", "job", assignment.GetJobId(), "attempt", id)
	default:
		t = a.newAttempt(id)
		t.update(assignment)
		a.attempts[id] = t
		a.pursue(ctx, t)
	}
}
