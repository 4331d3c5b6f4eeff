package chaos

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"

	"github.com/outlast-run/outlast/internal/job"
)

// checks run at the end. Clients report under some of the same names as they go.
var checks = []struct {
	name string
	run  func(*audit)
}{
	{"none lost", noneLost},
	{"one job for each request", noStrays},
	{"each occurrence once, and in time", eachOccurrenceOnce},
	{"one job for each delivery", eachDeliveryOnce},
	{"started once", startedOnce},
	{"true status", trueStatus},
	{"retries", retriedAsAllowed},
	{"workflows follow their edges", workflowsFollowEdges},
	{"artifacts", artifactsPassedOn},
	{"one decision", oneDecision},
	{"exact output", exactOutput},
	{"updates", updatesDecide},
	{"the right revision", rightRevision},
	{"updated on launch", updatedOnLaunch},
	{"limits", withinLimits},
	{"fenced decisions", fencedDecisions},
	{"nothing left", nothingLeft},
	{"an empty ledger", ledgerIsEmpty},
}

func noneLost(a *audit) {
	for _, l := range a.launches {
		if j := a.jobs[l.lastID()]; j == nil || j.Template != l.template {
			a.failf("%s was answered, and is now %v", l, j)
		} else if seen := l.latest.Load().GetStatus(); seen != j.Status {
			a.failf("%s was seen to end as %s", j, seen)
		}
	}
}

func noStrays(a *audit) {
	for _, j := range a.jobs {
		if j.launch == nil && !j.isUpdate() && !a.triggered(j) {
			a.failf("%s belongs to no answered launch", j)
		}
	}
	for _, t := range a.traces {
		j := a.jobs[t.id]
		if j != nil && j.isUpdate() && t.step == inventoryScript || a.triggered(j) && j.Template == t.step {
			continue
		}
		if j == nil || j.launch == nil || j.launch.request != t.request || j.Template != t.step {
			a.failf("a process ran as %+v, and the API has %v", t, j)
		}
	}
}

// startedOnce counts processes by the work that they did, whatever job they belong to. So it also sees a
// node that runs again in a relaunch that should have kept it.
func startedOnce(a *audit) {
	for _, l := range a.launches {
		allowed := l.steps()
		for _, t := range a.marks.of(l.request) {
			if i := slices.Index(allowed, t.step); i >= 0 {
				allowed = slices.Delete(allowed, i, i+1)
			} else {
				a.failf("step %s of %s started once too often, as job %d", t.step, l, t.id)
			}
		}
	}
	for id, traces := range a.tracesOf {
		if j := a.jobs[id]; j != nil && len(traces) > len(j.attempts) {
			a.failf("%s has had %d attempts, and left the marks %+v", j, len(j.attempts), traces)
		}
	}
}

func trueStatus(a *audit) {
	for j, step := range a.commands {
		t, want := j.trace(), job.Failed
		if t.succeeded() {
			want = job.Successful
		}
		switch {
		case t.started() && t.node != j.Node:
			a.failf("%s names the node %q, and left the marks %+v", j, j.Node, t)
		case j.Status == job.Canceled && a.canceled(j.launch), a.spoiledUpdate(j) != nil:
		case j.GivenUp || j.Status != want:
			a.failf("%s left the marks %+v", j, t)
		case step.timeout > 0:
			if ran := j.Finished.AsTime().Sub(j.Created.AsTime()); ran < seconds(float64(step.timeout)) {
				a.failf("%s ended after %v, before its time was up", j, ran)
			}
		case !t.ended || j.ExitCode == nil || int(*j.ExitCode) != t.code:
			a.failf("%s has the exit code %d, and left the marks %+v", j, j.GetExitCode(), t)
		}
	}
}

func retriedAsAllowed(a *audit) {
	for j, step := range a.commands {
		for i, earlier := range j.attempts[:len(j.attempts)-1] {
			t, next := earlier.trace, j.attempts[i+1].trace
			if !t.failed() || earlier.Status != job.Failed || int(earlier.GetExitCode()) != t.code || earlier.Node != t.node {
				a.failf("%s was retried after the attempt %v, which left the marks %+v", j, earlier.Attempt, t)
			}
			if next.started() && next.first < t.last {
				a.failf("%s ran two attempts at once: %+v and %+v", j, t, next)
			}
		}
		if ran := len(a.tracesOf[j.Id]); ran > 1+step.retries || ran <= step.retries && j.trace().failed() && !a.canceled(j.launch) {
			a.failf("%s may be retried %d times, and left the marks %+v", j, step.retries, a.tracesOf[j.Id])
		}
	}
}

var numberedLine = regexp.MustCompile(`job \d+ try \d+ line \d+`)

func exactOutput(a *audit) {
	for j, step := range a.commands {
		var joined []byte
		for _, one := range j.attempts {
			a.checkOutput(j, step, one)
			joined = append(joined, one.output...)
		}
		if !bytes.Equal(joined, j.output) {
			a.failf("%s has %d bytes of output, which are not the %d of its attempts", j, len(j.output), len(joined))
		}
		sum := sha256.Sum256(j.output)
		for how, seen := range j.launch.outputs {
			if !bytes.Equal(seen, sum[:]) {
				a.failf("the output of %s, %s, differed from what is stored", j, how)
			}
		}
	}
}

func (a *audit) checkOutput(j *audited, step step, one attempt) {
	t, printed := one.trace, one.output
	if step.inventory != "" && t.started() {
		printed = append(bytes.Join(numberedLine.FindAll(one.output, -1), []byte("\n")), '\n')
		if bytes.Count(one.output, []byte("TASK [")) != 2 || bytes.Count(one.output, []byte("PLAY RECAP")) != 1 {
			a.failf("%s printed %q", j, one.output)
		}
	}
	// A job that was stopped may have printed more than it had counted.
	least, most := t.printed, min(step.lines, bytes.Count(printed, []byte("\n"))+1)
	if t.ended {
		least = step.lines
	}
	if !bytes.HasPrefix(step.output(t, most), printed) || least > 0 && !bytes.HasPrefix(printed, step.output(t, least)) || !t.started() && len(printed) > 0 {
		a.failf("attempt %d of %s left the marks %+v, and has %d bytes of output, ending in %q", one.Number, j, t, len(printed), printed[max(0, len(printed)-200):])
	}
	sum := sha256.Sum256(one.output)
	if r := one.Receipt; t.started() && (!r.GetVerified() || r.StoredBytes != int64(len(one.output)) || r.WrittenSha256 != hex.EncodeToString(sum[:])) {
		a.failf("attempt %d of %s has %d bytes with the checksum %x, and the receipt %v", one.Number, j, len(one.output), sum, r)
	}
}
