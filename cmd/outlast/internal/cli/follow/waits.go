package follow

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// WatchJob does not tell why a job waits, so that is asked for: first after a moment, which most jobs
// do not wait, and then ever less often.
const (
	moment       = time.Second
	longestPause = 5 * time.Second
)

// explainWaits says why the job waits, and again whenever it is for another reason, until ctx ends.
// The numbers and names within one reason change too often to be news.
func (a *attachment) explainWaits(ctx context.Context, id int64) {
	var told outlastv1.Wait_Reason
	defer func() { a.follower.crowd.leave(told) }()
	for pause := moment; ; pause = min(pause*5/4, longestPause) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		// A failure costs only the remark, and the watch tells of an outage.
		response, _ := a.follower.queue.ExplainJob(ctx, &outlastv1.ExplainJobRequest{Id: id})
		wait := response.GetWait()
		if wait == nil || wait.Reason == told || a.goesWithoutSaying(wait.Reason) {
			continue
		}
		a.follower.crowd.leave(told)
		if told = wait.Reason; !a.follower.crowd.join(told) {
			continue
		}
		var place display.Span
		if wait.QueueLength > 1 && wait.Place > 0 {
			place = display.Dim.Textf(" (%s in the queue)", display.Place(wait))
		}
		a.lane.remark(display.LookOf(lifecycle.Pending).Span(), display.Because(wait.Message), place)
	}
}

func (a *attachment) goesWithoutSaying(reason outlastv1.Wait_Reason) bool {
	switch reason {
	case outlastv1.Wait_starting, outlastv1.Wait_unschedulable, outlastv1.Wait_quota, outlastv1.Wait_pod:
		return true // The timeline tells of a pod.
	case outlastv1.Wait_update:
		return a.toldOfUpdate.Load()
	case outlastv1.Wait_approval:
		return a.asked.Load()
	default:
		return forWorker(reason) && a.toldOfWorker.Load()
	}
}

func forWorker(reason outlastv1.Wait_Reason) bool {
	switch reason {
	case outlastv1.Wait_capacity, outlastv1.Wait_group_limit, outlastv1.Wait_node_limit, outlastv1.Wait_no_node,
		outlastv1.Wait_never_fits, outlastv1.Wait_unavailable:
		return true
	default:
		return false
	}
}

// crowd counts the jobs that wait for each reason, so that a wide workflow does not tell of a pause or
// a full fleet once for every node.
type crowd struct {
	mu      sync.Mutex
	waiting map[outlastv1.Wait_Reason]int
}

func (c *crowd) join(reason outlastv1.Wait_Reason) (news bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[reason]++
	shared := reason == outlastv1.Wait_paused || forWorker(reason) && reason != outlastv1.Wait_no_node && reason != outlastv1.Wait_never_fits
	return !shared || c.waiting[reason] == 1
}

func (c *crowd) leave(reason outlastv1.Wait_Reason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[reason]--
}

// askForApproval shows a pending approval once, when it is known what would be approved.
func (a *attachment) askForApproval(job *outlastv1.Job) {
	unfetched := func(r *outlastv1.ProjectRevision) bool { return r.Revision == "" }
	if slices.ContainsFunc(job.Revisions, unfetched) || a.asked.Swap(true) {
		return
	}
	lines := [][]display.Span{{display.Yellow.Textf("? waits for approval, as job %d", job.Id)}}
	add := func(tone display.Tone, text string) { lines = append(lines, []display.Span{tone.Text("  " + text)}) }
	for line := range strings.Lines(job.Approval.GetDescription()) {
		add(display.Plain, strings.TrimRight(line, "\r\n"))
	}
	for _, revision := range job.Revisions {
		add(display.Plain, "Project "+display.Revision(revision))
	}
	if expires := job.Approval.GetExpires(); expires != nil {
		add(display.Plain, "Expires "+display.Deadline(expires, time.Now()))
	}
	add(display.Bold, display.HowToDecide(job.Id))
	a.lane.remarkLines(lines...)
}
