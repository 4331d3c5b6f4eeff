package chaos

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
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
	// cancelUpdate cancels the first update that it waits for.
	cancelUpdate bool
	decisions    []*decision
	// sent is the place among the marks, and version that of the git project, just before it was sent.
	sent, version int

	id, relaunchID atomic.Int64
	latest         atomic.Pointer[outlastv1.Job]
	// done is set when the client has finished. Only then may the fields below be read.
	done atomic.Bool
	// outputs holds the checksum of each reading of the output.
	outputs map[string][]byte
	// traces are the jobs' marks as they were when the client saw the end.
	traces []trace
	// approval is the id of its gate, and shown the revision that the client saw there before it decided.
	approval int64
	shown    string
}

// lastID is that of its relaunch, if it has had one.
func (l *launch) lastID() int64 { return cmp.Or(l.relaunchID.Load(), l.id.Load()) }

func (l *launch) String() string {
	return fmt.Sprintf("job %d (%s, %s)", l.id.Load(), l.template, l.request)
}

// drive launches at a steady rate until stop is closed, and counts the jobs that this must lead to.
// Each load has its turn once, so that a short run has them all, and then they go by weight. Each has a
// bounded backlog, so that those under a limit do not crowd out the rest.
func (s *site) drive(random *rand.Rand, jobsPerSecond float64, jobs *atomic.Int64, stop <-chan struct{}) {
	backlogs := map[string]chan struct{}{}
	for _, l := range loads {
		backlogs[l.template] = make(chan struct{}, 2*l.weight*max(1, l.burst))
	}
	untried := random.Perm(len(loads))
	for due := time.Now(); ; time.Sleep(max(time.Until(due), 5*time.Millisecond)) {
		next := pick(random, loads, func(l load) int { return l.weight })
		if len(untried) > 0 {
			next, untried = loads[untried[0]], untried[1:]
		}
		for range max(1, next.burst) {
			l := drawLaunch(random, next)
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
			if l.usesGit() {
				l.version = s.project.commit()
			}
			s.begin(l, func() { <-backlogs[l.template] })
		}
	}
}

func drawLaunch(random *rand.Rand, of load) *launch {
	l := &launch{load: of, repeat: random.IntN(10) == 0, cancelUpdate: random.IntN(100) < of.cancelsUpdate}
	if l.approved != nil {
		l.decisions = drawDecisions(random, l.timesOut)
	}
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
	l.request, l.outputs, l.sent = fmt.Sprint("request-", len(s.launches)), map[string][]byte{}, s.marks.now()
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
				s.cancel(id)
			case <-s.ctx.Done():
			}
		})
	}
	if l.follow {
		helpers.Go(func() { s.readOutput(l, "followed live", true) })
	}
	seen := func(j *outlastv1.Job) {
		s.observe(l, j)
		if l.cancelUpdate && len(j.Dependencies) > 0 {
			l.cancelUpdate = false
			helpers.Go(func() { s.cancel(j.Dependencies[0]) })
		}
		for _, node := range j.Nodes {
			if node.Id == "gate" && node.JobId != 0 && l.approval == 0 {
				l.approval = node.JobId
				helpers.Go(func() { s.attendApproval(l) })
			}
		}
	}
	if !s.clients.watch(l.String(), id, seen) || l.resumed && (!s.relaunch(l) || !s.clients.watch(l.String(), l.lastID(), seen)) {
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
	response := call(s.clients, "launch "+l.request, request, s.clients.jobs, outlastv1.JobServiceClient.LaunchJob)
	if response == nil {
		return false
	}
	if id := response.Job.Id; !l.id.CompareAndSwap(0, id) && l.id.Load() != id {
		s.problem("one job for each request", "%s was answered again, with job %d", l, id)
	}
	return true
}

// relaunch goes on from a workflow's failure, once the branch has moved.
func (s *site) relaunch(l *launch) (answered bool) {
	if first := l.latest.Swap(nil); first.Status != job.Failed {
		s.problem("workflows follow their edges", "%s should fail at first, and is %s", l, first.Status)
	}
	s.project.commit()
	request := &outlastv1.RelaunchJobRequest{Id: l.id.Load(), FromFailed: true, RequestId: l.request + "-again"}
	l.relaunchID.Store(call(s.clients, "relaunch "+l.String(), request, s.clients.jobs, outlastv1.JobServiceClient.RelaunchJob).GetJob().GetId())
	return l.relaunchID.Load() != 0
}

func (s *site) cancel(id int64) {
	s.mu.Lock()
	s.canceled[id] = true
	s.mu.Unlock()
	call(s.clients, fmt.Sprint("cancel job ", id), &outlastv1.CancelJobRequest{Id: id}, s.clients.jobs, outlastv1.JobServiceClient.CancelJob)
}

func (s *site) wasCanceled(id int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.canceled[id]
}

func (s *site) observe(l *launch, now *outlastv1.Job) {
	before := l.latest.Swap(now)
	was, attempt := before.GetStatus(), before.GetAttempt()
	if now.Attempt < attempt || now.Status != was && (job.Ended(was) || was == job.Running && !job.Ended(now.Status) && now.Attempt == attempt) {
		s.problem("true status", "%s went back from %s in attempt %d to %s in attempt %d", l, was, attempt, now.Status, now.Attempt)
	}
}

func (s *site) readOutput(l *launch, how string, follow bool) {
	if sum := sha256.New(); s.clients.read(l.String(), &outlastv1.ReadOutputRequest{Id: l.id.Load(), Follow: follow}, sum) {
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
