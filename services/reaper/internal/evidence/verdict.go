package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
)

const (
	// silenceLimit is how long a connected node may send no report.
	silenceLimit = 4 * cluster.ReportInterval
	// claimLimit is how long a ready node may hold an assignment that it does not claim.
	claimLimit = 30 * time.Second
	// timeoutMargin is how long a node must be away, past a job's timeout, before the job is given up.
	// Its supervisor has stopped it by then; the wait is for the true result.
	timeoutMargin = 15 * time.Minute
)

// Action is what to do about a node or a job.
type Action int

// The actions.
const (
	// MarkUnreachable is the only one that is about the node.
	MarkUnreachable Action = iota
	// Withdraw returns the job to the queue.
	Withdraw
	// End is for a job that is known to be gone.
	End
	// GiveUp is for a job whose fate is unknown.
	GiveUp
)

// Verdict holds only while the node's and the job's records have these versions.
type Verdict struct {
	Action      Action
	Node        string
	NodeVersion journal.Position
	Job         int64
	JobVersion  journal.Position
	Reason      string
}

func (p *placed) verdict(action Action, format string, args ...any) []Verdict {
	return []Verdict{{action, p.Attempt.Node, p.node.version, p.Id, p.version, fmt.Sprintf(format, args...)}}
}

func sorted(verdicts []Verdict) []Verdict {
	slices.SortFunc(verdicts, func(a, b Verdict) int { return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Node, b.Node)) })
	return verdicts
}

// Hear takes a node's report. Absence from it is evidence only if it comes from the data folder that
// claimed the job, and was made after the claim.
func (w *Watch) Hear(report *clusterv1.NodeReport) (verdicts []Verdict) {
	n := w.nodes[report.Node]
	if n == nil {
		return nil
	}
	if n.record.GetConnectionId() == report.ConnectionId {
		n.silent = 0
	}
	listed := slices.Sorted(slices.Values(report.Report.GetAttemptIds()))
	for _, p := range n.jobs {
		_, there := slices.BinarySearch(listed, p.Attempt.Id)
		gone := !there && p.Status == job.Running && p.Attempt.Claim.GetDataId() == report.DataId && p.version <= journal.Position(report.Report.GetPosition())
		if gone && p.Attempt.Restored {
			verdicts = append(verdicts, p.verdict(End, "it ended on node %s after the backup that was restored, so its result and the rest of its output are lost; "+
				"check what it did before you launch it again", report.Node)...)
		} else if gone {
			verdicts = append(verdicts, p.verdict(End, "node %s no longer has this job: its directory in the agent's data folder is gone, so it was stopped. "+
				"Its output may be incomplete; check what it did before you launch it again", report.Node)...)
		}
	}
	return sorted(verdicts)
}

// Counting reports whether passing time could lead to a verdict soon. Only then is it worth proving
// that the control plane listens.
func (w *Watch) Counting() bool {
	for _, n := range w.nodes {
		if n.silent > 2*cluster.ReportInterval {
			return true
		}
	}
	return len(w.doubtful) > 0
}

// Listened takes a time, ending now, in which any node that spoke would have been heard and served.
func (w *Watch) Listened(elapsed time.Duration, now time.Time) (verdicts []Verdict) {
	for name, n := range w.nodes {
		if !n.ready() {
			continue
		}
		if n.silent += elapsed; n.silent > silenceLimit {
			verdicts = append(verdicts, Verdict{Action: MarkUnreachable, Node: name, NodeVersion: n.version})
		}
	}
	for _, p := range w.doubtful {
		p.waited += elapsed
		verdicts = append(verdicts, w.judge(p, now)...)
	}
	return sorted(verdicts)
}

// Deaf takes a time in which a node may have spoken unheard. Every count starts again, so that each
// node gets its whole allowance once the control plane is back.
func (w *Watch) Deaf() {
	for _, n := range w.nodes {
		n.silent = 0
	}
	for _, p := range w.doubtful {
		p.waited = 0
	}
}

func (w *Watch) judge(p *placed, now time.Time) []Verdict {
	name := p.Attempt.Node
	lostAfter, timeout := w.lostAfter[p.Attempt.Group], time.Duration(p.Timeout)*time.Second
	switch {
	case p.Status == job.Waiting && !p.node.ready():
		return p.verdict(Withdraw, "node %s became unreachable before it claimed the job", name)
	case p.Status == job.Waiting && !job.Takes(p.node.record):
		return p.verdict(Withdraw, "%s", job.Refusal(p.node.record))
	case w.outdated(p):
		return p.verdict(Withdraw, "its pod has not started, and group %s has changed since it was placed", p.Attempt.Group)
	case p.Status == job.Waiting && p.waited >= claimLimit:
		return p.verdict(Withdraw, "node %s did not claim the job within %s; its agent's log may say why", name, claimLimit)
	case p.Status == job.Waiting:
		return nil
	case lostAfter > 0 && p.waited >= lostAfter:
		return p.verdict(GiveUp, "%s has been away for %s, the lost_after of group %s", p.absentee(), lostAfter, p.Attempt.Group)
	case timeout > 0 && p.waited >= timeoutMargin && now.Sub(p.Started.AsTime()) >= timeout+timeoutMargin:
		return p.verdict(GiveUp, "its timeout of %s is long past, and %s is still away", timeout, p.absentee())
	}
	return nil
}

func (p *placed) absentee() string {
	if machine := p.Attempt.Pod.GetAbsentMachine(); machine != "" {
		return "its pod's machine " + machine
	}
	return "node " + p.Attempt.Node
}
