package chaos

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/job"
)

// A launch is one request of a client, and all that the client was told about it.
type launch struct {
	load
	request string
	// repeat sends the request twice at once, and again when the job has ended.
	repeat bool
	// A launch's output is followed live, or read as soon as it has ended, or neither.
	follow, readAtEnd bool
	// cancel, if there is one, yields when to cancel it.
	cancel func() <-chan time.Time

	id       atomic.Int64
	canceled atomic.Bool
	latest   atomic.Pointer[outlastv1.Job]
	// done is set when the client has finished. Only then may the fields below be read.
	done atomic.Bool
	// outputs holds the checksum of each reading of the output.
	outputs map[string][]byte
	// traces are the jobs' marks as they were when the client saw the end.
	traces []trace
}

func (l *launch) String() string {
	return fmt.Sprintf("job %d (%s, %s)", l.id.Load(), l.template, l.request)
}

// drive launches at a steady rate until stop is closed, and counts the jobs that this must lead to.
// Each load has a bounded backlog, so that those under a limit do not crowd out the rest.
func (s *site) drive(random *rand.Rand, jobsPerSecond float64, jobs *atomic.Int64, stop <-chan struct{}) {
	backlogs := map[string]chan struct{}{}
	for _, l := range loads {
		backlogs[l.template] = make(chan struct{}, 2*l.weight)
	}
	for due := time.Now(); ; time.Sleep(max(time.Until(due), 5*time.Millisecond)) {
		l := drawLaunch(random)
		select {
		case <-stop:
			return
		default:
		}
		select {
		case backlogs[l.template] <- struct{}{}:
		default:
			continue
		}
		if l.cancel == nil {
			jobs.Add(int64(len(l.steps())))
			due = due.Add(seconds(float64(len(l.steps())) / jobsPerSecond))
		}
		if steps[l.template].git {
			s.project.commit()
		}
		s.begin(l, func() { <-backlogs[l.template] })
	}
}

func drawLaunch(random *rand.Rand) *launch {
	l := &launch{load: pick(random, loads, func(l load) int { return l.weight }), repeat: random.IntN(10) == 0}
	if reading := random.IntN(4); l.nodes == "" {
		l.follow, l.readAtEnd = reading == 0 || reading == 1 && steps[l.template].pause > 0, reading == 2
	}
	// Many cancels come within milliseconds, to race with the assignment and the claim.
	if delay := between(random, 0, 8*time.Second) >> random.IntN(8); random.IntN(100) < l.cancels {
		l.cancel = func() <-chan time.Time { return time.After(delay) }
	}
	return l
}

// begin starts a client that sees one launch through.
func (s *site) begin(l *launch, then func()) *launch {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.request, l.outputs = fmt.Sprint("request-", len(s.launches)), map[string][]byte{}
	s.launches = append(s.launches, l)
	go func() {
		s.attend(l)
		l.done.Store(true)
		then()
	}()
	return l
}

// hold launches an endless step. It is canceled by closing release.
func (s *site) hold(template string, release chan time.Time) *launch {
	return s.begin(&launch{load: load{template: template}, cancel: func() <-chan time.Time { return release }}, func() {})
}

func (s *site) attend(l *launch) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	if l.repeat {
		helpers.Go(func() { s.send(l) })
	}
	if !s.send(l) {
		return
	}
	id := l.id.Load()
	if l.cancel != nil {
		helpers.Go(func() {
			select {
			case <-l.cancel():
				l.canceled.Store(true)
				call(s.clients, "cancel "+l.String(), &outlastv1.CancelJobRequest{Id: id}, outlastv1.JobServiceClient.CancelJob)
			case <-s.ctx.Done():
			}
		})
	}
	if l.follow {
		helpers.Go(func() { s.readOutput(l, "followed live", true) })
	}
	if !s.clients.watch(l.String(), id, func(j *outlastv1.Job) { s.observe(l, j) }) {
		return
	}
	l.traces = s.marks.of(l.request)
	for _, t := range l.traces {
		if alive := t.alive(s.dir); len(alive) > 0 {
			s.problem("nothing left", "%s is %s, but processes %v of job %d still run", l, l.latest.Load().GetStatus(), alive, t.id)
		}
	}
	if l.readAtEnd {
		s.readOutput(l, "read at its end", false)
	}
	if l.repeat {
		s.send(l)
	}
}

func (s *site) send(l *launch) (answered bool) {
	request := &outlastv1.LaunchJobRequest{Template: l.template, RequestId: l.request, ExtraVars: fmt.Sprintf(`{"request": %q}`, l.request)}
	response := call(s.clients, "launch "+l.request, request, outlastv1.JobServiceClient.LaunchJob)
	if response == nil {
		return false
	}
	if id := response.Job.Id; !l.id.CompareAndSwap(0, id) && l.id.Load() != id {
		s.problem("one job for each request", "%s was answered again, with job %d", l, id)
	}
	return true
}

func (s *site) observe(l *launch, now *outlastv1.Job) {
	before := l.latest.Swap(now).GetStatus()
	if now.Status != before && (job.Ended(before) || before == job.Running && !job.Ended(now.Status)) {
		s.problem("true status", "%s went back from %s to %s", l, before, now.Status)
	}
}

func (s *site) readOutput(l *launch, how string, follow bool) {
	if sum := sha256.New(); s.clients.read(l.String(), l.id.Load(), follow, sum) {
		l.outputs[how] = sum.Sum(nil)
	}
}

func (s *site) allLaunches() []*launch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.launches)
}

// settle waits for every client to finish, for as long as some do.
func (s *site) settle() (settled bool) {
	for open := s.allLaunches(); len(open) > 0; {
		before := len(open)
		if eventually(patience, func() bool {
			open = slices.DeleteFunc(open, func(l *launch) bool { return l.done.Load() })
			return len(open) < before
		}) {
			continue
		}
		for _, l := range open {
			s.problem("stuck", "%s, whose marks are %+v, was last seen as %v", l, s.marks.of(l.request), l.latest.Load())
		}
		return false
	}
	return true
}

func pick[T any](random *rand.Rand, choices []T, weight func(T) int) T {
	total := 0
	for _, choice := range choices {
		total += weight(choice)
	}
	for i, draw := 0, random.IntN(total); ; i++ {
		if draw -= weight(choices[i]); draw < 0 {
			return choices[i]
		}
	}
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)+1))
}
