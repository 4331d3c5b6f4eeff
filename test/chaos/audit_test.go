package chaos

import (
	"bytes"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// An audit sets what the API says at the end of a run beside what the clients and the jobs recorded.
type audit struct {
	*site
	// launches are those whose clients have finished.
	launches []*launch
	traces   []trace
	tracesOf map[int64][]trace
	jobs     map[int64]*audited
	// failf reports a breach of the check that is running.
	failf func(format string, args ...any)
}

type audited struct {
	*outlastv1.Job
	output []byte
	// attempts are those that the API tells of. The last may never have begun.
	attempts []attempt
	// launch led to it, perhaps through workflows. It is nil for an update, and for a stray.
	launch *launch
}

// An attempt sets what the API says of it beside its process's trace, which is empty if there is none.
type attempt struct {
	*outlastv1.Attempt
	output []byte
	trace  trace
}

// trace is that of its last attempt.
func (j *audited) trace() trace { return j.attempts[len(j.attempts)-1].trace }

func (j *audited) isUpdate() bool {
	return j.Kind == outlastv1.JobKind_project_update || j.Kind == outlastv1.JobKind_inventory_update
}

func (j *audited) String() string {
	return fmt.Sprintf("job %d (%s, %s: %q)", j.Id, j.Template, j.Status, j.Explanation)
}

// audit runs every check.
func (s *site) audit() *audit {
	a := &audit{site: s, traces: s.marks.all(), tracesOf: map[int64][]trace{}, jobs: map[int64]*audited{}}
	for _, t := range a.traces {
		a.tracesOf[t.id] = append(a.tracesOf[t.id], t)
	}
	fetched := make(chan struct{})
	go func() {
		defer close(fetched)
		a.fetchJobs()
	}()
	select {
	case <-fetched:
	case <-time.After(5 * patience):
		require.FailNow(s.t, "the API does not answer, though no fault is at work")
	}
	for _, l := range s.allLaunches() {
		a.attribute(l.id.Load(), l)
		a.attribute(l.relaunchID.Load(), l)
		if l.done.Load() {
			a.launches = append(a.launches, l)
		}
	}
	for _, c := range checks {
		a.failf = func(format string, args ...any) { s.problem(c.name, format, args...) }
		c.run(a)
	}
	if s.hasProblems() {
		s.keepJournal()
	}
	return a
}

func (a *audit) fetchJobs() {
	var fetching errgroup.Group
	fetching.SetLimit(128)
	request := &outlastv1.ListJobsRequest{PageSize: 1000}
	for more := true; more; more = request.PageToken != "" {
		page := call(a.clients, "list the jobs", request, a.clients.jobs, outlastv1.JobServiceClient.ListJobs)
		for _, listed := range page.GetJobs() {
			j := &audited{Job: listed}
			a.jobs[j.Id] = j
			fetching.Go(func() error {
				if response := call(a.clients, "get "+j.String(), &outlastv1.GetJobRequest{Id: j.Id}, a.clients.jobs, outlastv1.JobServiceClient.GetJob); response != nil {
					j.Job = response.Job
				}
				j.output = a.fetchOutput(j, 0)
				a.fetchAttempts(j)
				return nil
			})
		}
		request.PageToken = page.GetNextPageToken()
	}
	_ = fetching.Wait()
}

func (a *audit) fetchOutput(j *audited, attempt int32) []byte {
	var output bytes.Buffer
	if j.Kind == outlastv1.JobKind_job {
		a.clients.read(j.String(), &outlastv1.ReadOutputRequest{Id: j.Id, Attempt: attempt}, &output)
	}
	return output.Bytes()
}

func (a *audit) fetchAttempts(j *audited) {
	last := &outlastv1.Attempt{Number: j.Attempt, Status: j.Status, ExitCode: j.ExitCode, Node: j.Node, Started: j.Started, Receipt: j.Receipt}
	for i, told := range append(j.EarlierAttempts, last) {
		one := attempt{Attempt: told}
		if len(j.EarlierAttempts) == 0 {
			one.output = j.output
		} else if told.Started != nil {
			one.output = a.fetchOutput(j, told.Number)
		}
		if traces := a.tracesOf[j.Id]; i < len(traces) {
			one.trace = traces[i]
		}
		j.attempts = append(j.attempts, one)
	}
}

// canceled reports whether a client has asked to cancel a launch.
func (a *audit) canceled(l *launch) bool { return a.wasCanceled(l.id.Load()) }

func (a *audit) attribute(id int64, l *launch) {
	if j := a.jobs[id]; j != nil {
		j.launch = l
		for _, node := range j.Nodes {
			a.attribute(node.JobId, l)
		}
	}
}

// commands yields the jobs that were to run job.sh.
func (a *audit) commands(yield func(*audited, step) bool) {
	for _, j := range a.jobs {
		if j.Kind == outlastv1.JobKind_job && j.launch != nil && j.launch.done.Load() && !yield(j, steps[j.Template]) {
			return
		}
	}
}
