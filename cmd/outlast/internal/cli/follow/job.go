package follow

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	lifecycle "github.com/outlast-run/outlast/pkg/job"
)

// Wait returns the job once it has ended, and says how it did.
func (f *Follower) Wait(ctx context.Context, id int64) (*outlastv1.Job, error) {
	job, err := f.watch(ctx, id, func(*outlastv1.Job) {})
	if err != nil {
		return nil, err
	}
	f.sayVerdict(job)
	return job, nil
}

// Follow is Wait, but shows the job's output and progress meanwhile.
func (f *Follower) Follow(ctx context.Context, id int64) (*outlastv1.Job, error) {
	top := &attachment{follower: f, lane: f.console.plainLane(), slots: newSlots(), freeSlot: func() {}}
	job, err := top.run(ctx, id)
	if err != nil {
		return nil, err
	}
	if top.workflow != nil {
		f.saySummary(top.workflow.summary(job))
	}
	f.sayVerdict(job)
	return job, nil
}

// attachment follows one job: the one asked for, or that of a workflow's node.
type attachment struct {
	follower *Follower
	lane     *lane
	// path leads to the job's node, as `outer/inner/`. It is empty for the job asked for.
	path     string
	slots    slots
	freeSlot func()

	told        map[timelineKey]bool
	explanation string
	reading     bool
	workflow    *workflow
}

type timelineKey struct {
	time           time.Time
	event, message string
}

func (a *attachment) run(ctx context.Context, id int64) (*outlastv1.Job, error) {
	a.told = map[timelineKey]bool{}
	tasks, ctx := errgroup.WithContext(ctx)
	var job *outlastv1.Job
	tasks.Go(func() (err error) {
		job, err = a.follower.watch(ctx, id, func(job *outlastv1.Job) { a.see(ctx, tasks, job) })
		return err
	})
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	a.tell(job.Timeline)
	warnUnlessWhole(a.lane, job)
	return job, nil
}

// warnUnlessWhole keeps the output just shown from being taken for all that the job wrote.
func warnUnlessWhole(shownOn *lane, job *outlastv1.Job) {
	if look, expected := display.ReceiptOf(job); expected && !job.Receipt.GetVerified() {
		shownOn.remark(look.Span())
	}
}

func (a *attachment) see(ctx context.Context, tasks *errgroup.Group, job *outlastv1.Job) {
	if lifecycle.Ended(job.Status) {
		// What came after its start is told after its output.
		start := slices.IndexFunc(job.Timeline, func(entry *outlastv1.TimelineEntry) bool {
			return lifecycle.Event(entry.Event) == lifecycle.EventStarted
		})
		a.tell(job.Timeline[:start+1])
	} else {
		a.tell(job.Timeline)
		if job.Explanation != "" && job.Explanation != a.explanation {
			a.lane.remark(display.Yellow.Text("! "), display.Plain.Text(job.Explanation))
		}
		a.explanation = job.Explanation
	}

	switch {
	case job.Kind == outlastv1.JobKind_workflow_job:
		// Its nodes need slots to end, so it must hold none.
		a.freeSlot()
		// One that is still queued may not list them yet.
		if a.workflow == nil || len(a.workflow.steps) == 0 {
			a.workflow = newWorkflow(a, job.Nodes)
		}
		a.workflow.see(ctx, tasks, job)
	case !a.reading && (job.Status == outlastv1.JobStatus_running || lifecycle.Ended(job.Status)):
		a.reading = true
		tasks.Go(func() error {
			defer a.lane.close()
			request := &outlastv1.ReadOutputRequest{Id: job.Id, Follow: true}
			return a.follower.persist(ctx, func(heard func()) error { return a.follower.copyOutput(ctx, request, a.lane, heard) })
		})
	}
}

// tell shows the entries that are new. They cannot be counted, as a long timeline loses its middle.
func (a *attachment) tell(timeline []*outlastv1.TimelineEntry) {
	for _, entry := range timeline {
		key := timelineKey{entry.Time.AsTime(), entry.Event, entry.Message}
		if !a.routine(lifecycle.Event(entry.Event)) && !a.told[key] {
			a.told[key] = true
			a.lane.remark(display.Dim.Text("· " + entry.Message))
		}
	}
}

// routine tells whether our own lines or the output make an event plain enough.
func (a *attachment) routine(event lifecycle.Event) bool {
	switch event {
	case lifecycle.EventLaunched, lifecycle.EventStarted, lifecycle.EventEnded:
		return true
	case lifecycle.EventSelectedWorker:
		return a.path != ""
	default:
		return false
	}
}

func (f *Follower) sayVerdict(job *outlastv1.Job) {
	f.console.remark(verdict(fmt.Sprintf("Job %d (%s) ", job.Id, job.Template), job)...)
}

// verdict says how a job ended, in how long and why, such as "✗ failed after 2.1s: it exited with 3".
func verdict(subject string, job *outlastv1.Job) []display.Span {
	verb, preposition, explanation := job.Status.String(), " after ", job.Explanation
	switch job.Status {
	case outlastv1.JobStatus_successful:
		verb, preposition = "succeeded", " in "
	case outlastv1.JobStatus_error:
		verb = "ended in error"
	case outlastv1.JobStatus_canceled:
		if strings.HasPrefix(explanation, "canceled by ") {
			verb, explanation = explanation, ""
		}
		verb = "was " + verb
	}
	if job.Started != nil {
		verb += preposition + display.Took(job.Started, job.Finished, time.Now())
	}
	look := display.LookOf(job.Status)
	return []display.Span{look.Tone.Text(look.Mark + " " + subject + verb), because(explanation)}
}

func because(explanation string) display.Span {
	if explanation == "" {
		return display.Span{}
	}
	return display.Plain.Text(": " + explanation)
}
