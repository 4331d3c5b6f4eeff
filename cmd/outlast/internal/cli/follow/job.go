package follow

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	lifecycle "github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Wait returns the jobs once they have ended, and says how they did. Meanwhile it tells only what holds
// them up: the queue, an approval, a retry or a silent node. Of each job it needs the id, and of several
// also their inventory sources, which tell them apart.
func (f *Follower) Wait(ctx context.Context, jobs []*outlastv1.Job) ([]*outlastv1.Job, error) {
	return f.attach(ctx, jobs, true)
}

// Follow is Wait, but shows the jobs' output and progress meanwhile.
func (f *Follower) Follow(ctx context.Context, jobs []*outlastv1.Job) ([]*outlastv1.Job, error) {
	return f.attach(ctx, jobs, false)
}

func (f *Follower) attach(ctx context.Context, jobs []*outlastv1.Job, quiet bool) ([]*outlastv1.Job, error) {
	tops := make([]*attachment, len(jobs))
	for i, job := range jobs {
		tops[i] = &attachment{follower: f, lane: f.console.plainLane(), quiet: quiet, slots: newSlots(), freeSlot: func() {}}
		if len(jobs) > 1 {
			tops[i].lane = f.console.labeledLane(job.InventorySource)
		}
	}
	ended := make([]*outlastv1.Job, len(jobs))
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(maxFollowedJobs)
	for i, top := range tops {
		tasks.Go(func() (err error) {
			ended[i], err = top.run(ctx, jobs[i].Id)
			return err
		})
	}
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	for i, job := range ended {
		if tops[i].workflow != nil && !quiet {
			f.saySummary(tops[i].workflow.summary(job))
		}
		f.console.remark(verdict(fmt.Sprintf("Job %d (%s) ", job.Id, display.Name(job)), job)...)
		if canGoOn(job) {
			f.console.remark(display.Dim.Textf("· To go on: outlast relaunch %d --from-failed", job.Id))
		}
	}
	return ended, nil
}

// attachment follows one job: one that was asked for, or that of a workflow's node.
type attachment struct {
	follower *Follower
	lane     *lane
	// path leads to the job's node, as `outer/inner/`. It is empty for a job that was asked for.
	path string
	// quiet leaves out all but what holds the job up.
	quiet    bool
	slots    slots
	freeSlot func()

	told        map[timelineKey]bool
	explanation string
	reading     bool
	workflow    *workflow
	// retries counts the earlier attempts that have been told of.
	retries int
	// stopExplaining is set while explainWaits runs, and returns once that has.
	stopExplaining                    func()
	toldOfUpdate, toldOfWorker, asked atomic.Bool
}

type timelineKey struct {
	time           time.Time
	event, message string
}

func (a *attachment) run(ctx context.Context, id int64) (*outlastv1.Job, error) {
	a.told = map[timelineKey]bool{}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tasks, ctx := errgroup.WithContext(ctx)
	var job *outlastv1.Job
	tasks.Go(func() (err error) {
		defer a.explainWhile(ctx, false, id)
		if job, err = a.follower.watch(ctx, id, func(job *outlastv1.Job) { a.see(ctx, tasks, job) }); err == nil && a.quiet {
			cancel() // Its nodes have nothing more to wait for.
		}
		return err
	})
	err := tasks.Wait()
	if a.quiet && lifecycle.Ended(job.GetStatus()) {
		return job, nil
	}
	if err != nil {
		return nil, err
	}
	// Where a later attempt was placed is no news once its output has been shown.
	a.tell(slices.DeleteFunc(slices.Clone(job.Timeline), is(lifecycle.EventSelectedWorker)))
	warnUnlessWhole(a.lane, job)
	return job, nil
}

func is(event lifecycle.Event) func(*outlastv1.TimelineEntry) bool {
	return func(entry *outlastv1.TimelineEntry) bool { return lifecycle.Event(entry.Event) == event }
}

func (a *attachment) see(ctx context.Context, tasks *errgroup.Group, job *outlastv1.Job) {
	ended := lifecycle.Ended(job.Status)
	a.explainWhile(ctx, !ended && job.Status != lifecycle.Running, job.Id)
	if ended && a.quiet {
		return
	}
	a.tellRetries(job)
	if !a.quiet {
		a.tellProgress(job)
	}
	if !ended && job.Explanation != "" && job.Explanation != a.explanation {
		a.lane.remark(display.Yellow.Text("! "), display.Plain.Text(job.Explanation))
	}
	a.explanation = job.Explanation

	switch {
	case job.Kind == outlastv1.JobKind_workflow_approval:
		if !ended {
			a.askForApproval(job)
		}
	case job.Kind == outlastv1.JobKind_workflow_job:
		// Its nodes need slots to end, so it must hold none.
		a.freeSlot()
		// One that is still queued may not list them yet, or may list more slices than it will have.
		if job.Status == lifecycle.Running || ended {
			if a.workflow == nil {
				a.workflow = newWorkflow(a, job)
			}
			a.workflow.see(ctx, tasks, job)
		}
	case !a.quiet && !a.reading && (job.Status == lifecycle.Running || ended || a.retries > 0):
		a.reading = true
		tasks.Go(func() error {
			defer a.lane.close()
			request := &outlastv1.ReadOutputRequest{Id: job.Id, Follow: true}
			return a.follower.persist(ctx, func(heard func()) error { return a.follower.copyOutput(ctx, request, a.lane, heard) })
		})
	}
}

// explainWhile keeps explainWaits running for as long as the job waits.
func (a *attachment) explainWhile(ctx context.Context, waits bool, id int64) {
	switch {
	case waits && a.stopExplaining == nil:
		ctx, cancel := context.WithCancel(ctx)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			a.explainWaits(ctx, id)
		}()
		a.stopExplaining = func() {
			cancel()
			<-stopped
		}
	case !waits && a.stopExplaining != nil:
		a.stopExplaining()
		a.stopExplaining = nil
	}
}

func (a *attachment) tellRetries(job *outlastv1.Job) {
	if len(job.EarlierAttempts) <= a.retries {
		return
	}
	if a.quiet {
		for _, attempt := range job.EarlierAttempts[a.retries:] {
			a.lane.remark(retried(job, attempt)...)
		}
	} else {
		markRetries(a.lane, job, a.retries)
	}
	a.retries = len(job.EarlierAttempts)
}

func (a *attachment) tellProgress(job *outlastv1.Job) {
	if lifecycle.Ended(job.Status) {
		// What came after its start is told after its output.
		a.tell(job.Timeline[:slices.IndexFunc(job.Timeline, is(lifecycle.EventStarted))+1])
		return
	}
	a.tell(job.Timeline)
}

// tell shows the entries that are new. They cannot be counted, as a long timeline loses its middle.
func (a *attachment) tell(timeline []*outlastv1.TimelineEntry) {
	for _, entry := range timeline {
		key, event := timelineKey{entry.Time.AsTime(), entry.Event, entry.Message}, lifecycle.Event(entry.Event)
		if !a.routine(event) && !a.told[key] {
			a.told[key] = true
			text := entry.Message
			switch {
			case event == lifecycle.EventWaitingForUpdate:
				a.toldOfUpdate.Store(true)
			case event == lifecycle.EventWaitingForWorker, event == lifecycle.EventSelectedWorker && a.toldOfWorker.Load():
				a.toldOfWorker.Store(event == lifecycle.EventWaitingForWorker)
				text = entry.Event + ": " + text
			}
			a.lane.remark(display.Dim.Text("· " + text))
		}
	}
}

// routine tells whether our own lines or the output make an event plain enough.
func (a *attachment) routine(event lifecycle.Event) bool {
	switch event {
	case lifecycle.EventLaunched, lifecycle.EventStarted, lifecycle.EventRetrying, lifecycle.EventEnded:
		return true
	case lifecycle.EventWaitingForWorker, lifecycle.EventSelectedWorker:
		return a.lane.labeled
	default:
		return false
	}
}
