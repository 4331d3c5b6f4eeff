package chaos

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/outlast-run/outlast/internal/testbed/procs"
)

// A part is a replica or an agent, through all its restarts.
type part struct {
	// The fault that is at work on the part holds this.
	sync.Mutex
	site          *site
	name, service string
	args, env     []string
	link          *link

	mu      sync.Mutex
	running *run
}

// A run is one process of a part.
type run struct {
	process *os.Process
	exited  chan struct{}
	// ended is set if the test asked for its end.
	ended bool
	// These say when it began to serve, and when it last began to lead.
	served, led time.Time
}

func (p *part) start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spawn()
}

func (p *part) spawn() {
	cmd := exec.Command(*binary, p.args...)
	cmd.Env = procs.Environ(p.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		panic(err)
	}
	r := &run{process: cmd.Process, exited: make(chan struct{})}
	p.running = r
	go func() {
		last := p.keepLog(r, bufio.NewReader(log))
		err := cmd.Wait()
		close(r.exited)
		p.exited(r, err, last)
	}()
}

// keepLog returns the last line.
func (p *part) keepLog(r *run, log *bufio.Reader) (last string) {
	file, err := os.OpenFile(p.site.path("logs", p.name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	fmt.Fprintf(file, "--- process %d started at %s\n", r.process.Pid, time.Now().Format(clock))
	for {
		line, err := log.ReadString('\n')
		if err != nil {
			return last
		}
		last = line
		_, _ = file.WriteString(line)
		p.mu.Lock()
		switch {
		case strings.Contains(line, "msg=serving"), strings.Contains(line, `msg="connected to the server"`):
			r.served = cmp.Or(r.served, time.Now())
		case strings.Contains(line, "msg=leading"):
			r.led = time.Now()
		case strings.HasPrefix(line, "panic: "), strings.HasPrefix(line, "fatal error: "), strings.Contains(line, "met a bug"):
			p.site.problem("crash", "%s logged: %s", p.name, line)
		}
		p.mu.Unlock()
	}
}

// exited does what a service manager would. The only good reason for a process to exit by itself is
// that it could not reach NATS to begin with.
func (p *part) exited(r *run, err error, lastLine string) {
	time.Sleep(200 * time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.ended {
		return
	}
	if !strings.Contains(lastLine, "cannot connect to NATS") {
		p.site.problem("crash", "%s exited by itself (%v): %s", p.name, err, lastLine)
	}
	p.spawn()
}

func (p *part) state() run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return *p.running
}

func (p *part) serves() bool { return !p.state().served.IsZero() }

func (p *part) signal(signal syscall.Signal) { _ = p.state().process.Signal(signal) }

// end returns once the process is gone.
func (p *part) end(signal syscall.Signal) {
	p.mu.Lock()
	r := p.running
	r.ended = true
	p.mu.Unlock()
	_ = r.process.Signal(signal)
	select {
	case <-r.exited:
	case <-time.After(patience):
		p.site.problem("crash", "%s did not exit when it was %s", p.name, signal)
		// The log then shows where it hung.
		_ = r.process.Signal(syscall.SIGQUIT)
		<-r.exited
	}
}
