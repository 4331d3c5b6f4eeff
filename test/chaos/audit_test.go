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
	traceOf  map[int64]trace
	jobs     map[int64]*audited
	// failf reports a breach of the check that is running.
	failf func(format string, args ...any)
}

type audited struct {
	*outlastv1.Job
	output []byte
	// launch led to it, perhaps through workflows. It is nil for a project update, and for a stray.
	launch *launch
}

func (j *audited) String() string {
	return fmt.Sprintf("job %d (%s, %s: %q)", j.Id, j.Template, j.Status, j.Explanation)
}

// audit runs every check.
func (s *site) audit() *audit {
	a := &audit{site: s, traces: s.marks.all(), traceOf: map[int64]trace{}, jobs: map[int64]*audited{}}
	for _, t := range a.traces {
		a.traceOf[t.id] = t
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
		page := call(a.clients, "list the jobs", request, outlastv1.JobServiceClient.ListJobs)
		for _, listed := range page.GetJobs() {
			j := &audited{Job: listed}
			a.jobs[j.Id] = j
			fetching.Go(func() error {
				if response := call(a.clients, "get "+j.String(), &outlastv1.GetJobRequest{Id: j.Id}, outlastv1.JobServiceClient.GetJob); response != nil {
					j.Job = response.Job
				}
				var output bytes.Buffer
				if j.Kind == outlastv1.JobKind_job {
					a.clients.read(j.String(), j.Id, false, &output)
				}
				j.output = output.Bytes()
				return nil
			})
		}
		request.PageToken = page.GetNextPageToken()
	}
	_ = fetching.Wait()
}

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
