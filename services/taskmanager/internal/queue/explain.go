package queue

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// mostNamed bounds the jobs that an explanation names.
const mostNamed = 5

// Explanation is why a job has not started, as far as the queue knows.
type Explanation struct {
	Wait *outlastv1.Wait
	// Demand is set if nothing but room can be stopping it. Give placement's diagnosis of that to Complete.
	Demand *clusterv1.Demand
	// keeping ends the message, and tells of room that is kept.
	keeping string
}

// Complete adds what placement says. It is safe to repeat.
func (x Explanation) Complete(diagnosis *outlastv1.Wait) {
	switch x.Wait.Reason, x.Wait.Message = diagnosis.Reason, diagnosis.Message; diagnosis.Reason {
	case outlastv1.Wait_capacity, outlastv1.Wait_group_limit, outlastv1.Wait_node_limit:
		x.Wait.Message += x.keeping
	default:
		x.Wait.JobIds = nil
	}
}

// Diagnosis is the part of a completed message that holds for the jobs behind this one too.
func (x Explanation) Diagnosis() string { return strings.TrimSuffix(x.Wait.Message, x.keeping) }

// Explain says why a job has not started. Its Wait is nil for one that has.
func (q *Queue) Explain(j *storev1.Job, now time.Time) (x Explanation) {
	switch e := q.jobs[j.Id]; {
	case job.Stalled(j):
		x.Wait = proto.CloneOf(j.Attempt.Pod.Stall)
	case job.AwaitsPod(j):
		x.Wait = waitFor(outlastv1.Wait_starting, "its pod %s is starting", job.PodName(j.Attempt.Pod))
	case j.Status == job.Waiting:
		x.Wait = waitFor(outlastv1.Wait_starting, "node %s is about to claim it", j.Attempt.Node)
	case j.Status != job.Pending:
	case j.Approval != nil && job.AwaitsUpdates(j):
		x.Wait = explainUpdates(j)
	case j.Approval != nil:
		x.Wait = explainApproval(j.Approval, now)
	case e != nil:
		x = q.explainPending(e, now)
		x.Wait.Place, x.Wait.QueueLength = int32(q.placeOf(e)), int32(q.pending.Len())
	}
	return x
}

func (q *Queue) placeOf(e *entry) int {
	return sort.Search(q.pending.Len(), func(i int) bool {
		other, _ := q.pending.GetAt(i)
		return senior(e, other)
	})
}

func (q *Queue) explainPending(e *entry, now time.Time) (x Explanation) {
	shut := slices.IndexFunc(e.cohort.passages, func(p passage) bool { return q.stops(p, e, 0) })
	switch j := e.Record; {
	case q.pause != nil:
		x.Wait = waitFor(outlastv1.Wait_paused, "%s paused the queue", q.pause.By)
		if q.pause.Reason != "" {
			x.Wait.Message += ": " + q.pause.Reason
		}
	case e.phase == unready:
		x.Wait = explainUpdates(j)
	case e.phase == delayed:
		x.Wait = waitFor(outlastv1.Wait_retry_delay, "attempt %d of %d follows in %s", len(j.EarlierAttempts)+1, j.Retry.GetRetries()+1, until(e.alarm, now))
	case shut >= 0:
		x.Wait = q.explainGate(e.cohort.passages[shut], e)
	case e.behind() != nil:
		x.Wait = waitFor(outlastv1.Wait_blocked, "%s runs one at a time, and job %d goes first", j.Template, e.behind().Record.Id)
		x.Wait.JobIds = []int64{e.behind().Record.Id}
	case !job.NeedsNode(j):
		x.Wait = waitFor(outlastv1.Wait_starting, "it is about to start")
	default:
		x = q.explainRoom(e)
	}
	return x
}

func waitFor(reason outlastv1.Wait_Reason, format string, args ...any) *outlastv1.Wait {
	return &outlastv1.Wait{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func until(then, now time.Time) time.Duration {
	return max(then.Sub(now).Round(time.Second), time.Second)
}

func explainApproval(approval *outlastv1.Approval, now time.Time) *outlastv1.Wait {
	wait := waitFor(outlastv1.Wait_approval, "someone must approve or deny it")
	if approval.Expires != nil {
		wait.Message += fmt.Sprintf(" within %s", until(approval.Expires.AsTime(), now))
	}
	return wait
}

func explainUpdates(j *storev1.Job) *outlastv1.Wait {
	wait, awaited := waitFor(outlastv1.Wait_update, "it needs "), job.Awaited(j)
	var names []string
	for _, input := range awaited[:min(len(awaited), mostNamed)] {
		name := job.DescribeInput(job.KeyOf(j, input))
		if input.UpdateId == 0 {
			names = append(names, fmt.Sprintf("an update of %s, which is yet to be launched", name))
			continue
		}
		names, wait.JobIds = append(names, fmt.Sprintf("the update of %s (job %d)", name, input.UpdateId)), append(wait.JobIds, input.UpdateId)
	}
	wait.Message += series(names, len(awaited))
	return wait
}

// series joins the first of so many names.
func series(names []string, count int) string {
	if count > len(names) {
		names = append(names, fmt.Sprint(count-len(names), " more"))
	}
	return english.WordSeries(names, "and")
}

// nameJobs adds the first of so many jobs to a wait, and returns their names.
func nameJobs(wait *outlastv1.Wait, jobs []*entry, count int) string {
	var ids []string
	for _, e := range jobs[:min(len(jobs), mostNamed)] {
		wait.JobIds, ids = append(wait.JobIds, e.Record.Id), append(ids, fmt.Sprint(e.Record.Id))
	}
	return english.PluralWord(count, "job", "") + " " + series(ids, count)
}

func (q *Queue) explainGate(p passage, e *entry) *outlastv1.Wait {
	wait := &outlastv1.Wait{}
	var subject string
	wait.Reason, subject = q.describe(p.gate, e)
	var causes []string
	if p.through.Len() > 0 {
		var oldest []*entry
		p.through.Scan(func(other *entry) bool {
			oldest = append(oldest, other)
			return len(oldest) < mostNamed
		})
		causes = append(causes, fmt.Sprintf(takenBy[p.kind], nameJobs(wait, oldest, p.through.Len())))
	}
	if holders := p.heldAgainst(e); len(holders) > 0 {
		slices.SortFunc(holders, byAge)
		causes = append(causes, "is kept for "+nameJobs(wait, holders, len(holders))+", after a long wait")
	}
	wait.Message = subject + " " + strings.Join(causes, ", and ")
	return wait
}

var takenBy = map[stage]string{
	turnGate:      "is in use by workflow %s",
	lockGate:      "is held by %s",
	slicesGate:    "is in use by sliced %s",
	templateGate:  "is in use by %s",
	hostGate:      "is locked by %s",
	projectGate:   "is being updated by %s",
	inventoryGate: "is being updated, or has an ad hoc command on it, in %s",
	sourceGate:    "is being updated by %s",
}

func (q *Queue) describe(g *gate, e *entry) (outlastv1.Wait_Reason, string) {
	switch {
	case g.kind == lockGate && g.within != 0:
		return outlastv1.Wait_lock, fmt.Sprintf("within workflow job %d, lock %s", g.within, g.name)
	case g.kind == lockGate && q.limitOf(g) > 1:
		return outlastv1.Wait_lock, fmt.Sprintf("lock %s, with a count of %d,", g.name, q.limitOf(g))
	case g.kind == lockGate:
		return outlastv1.Wait_lock, "lock " + g.name
	case g.kind == hostGate:
		return outlastv1.Wait_hosts, q.describeHosts(g, e)
	case g.kind == projectGate:
		return outlastv1.Wait_blocked, "project " + g.name
	case g.kind == inventoryGate || g.kind == sourceGate && g.source == "":
		return outlastv1.Wait_blocked, "inventory " + g.name
	case g.kind == sourceGate:
		return outlastv1.Wait_blocked, fmt.Sprintf("source %s of inventory %s", g.source, g.name)
	case g.name != e.Record.Template:
		return outlastv1.Wait_blocked, fmt.Sprintf("%s, which is nested in it, runs one at a time and", g.name)
	default:
		return outlastv1.Wait_blocked, g.name + " runs one at a time, and"
	}
}

func (q *Queue) describeHosts(g *gate, e *entry) string {
	shut := 0
	for _, p := range e.cohort.passages {
		if p.kind == hostGate && q.stops(p, e, 0) {
			shut++
		}
	}
	if shut == 1 {
		return "host " + g.name
	}
	return fmt.Sprintf("%d of its %d hosts are taken; %s", shut, len(e.Hosts), g.name)
}

func (q *Queue) explainRoom(e *entry) Explanation {
	x := Explanation{Wait: &outlastv1.Wait{}, Demand: q.demandOf(e)}
	if keepers := q.keepersAhead(e); len(keepers) > 0 {
		x.keeping = "; room is kept for " + nameJobs(x.Wait, keepers, len(keepers))
	}
	if kept := e.hold.room(); kept.GetNode() != "" {
		x.keeping += "; as it has waited long, room is kept for it on node " + kept.Node
	}
	return x
}
