//go:build linux

package supervisor

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protodelim"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/proctree"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// Mode is the first argument of a supervisor. The data folder and its own name follow.
const Mode = "agent-supervisor"

// Where in the data folder attempts and supervisors' sockets are.
const (
	AttemptsFolder = "attempts"
	socketsFolder  = "supervisors"
)

// What a supervisor tells its agent. When it will take no more attempts, it hangs up instead.
const (
	noticeGrew  = 'g' // the spool has new frames
	noticeEnded = 'e' // the spool has its ending, and the supervisor is idle
)

const listenerFD = 3

// Handling these also undoes nohup and the like, whose ignored signals jobs would inherit.
var stopSignals = []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}

type supervisor struct {
	dataDir, name string
	cgroup        *os.File // nil if there is none
	sigchld       chan os.Signal
	agent         atomic.Pointer[net.UnixConn]
}

// Serve is the supervisor's main function.
func Serve(dataDir, name string) error {
	listener, err := inheritListener()
	if err != nil {
		return fmt.Errorf("only an agent can start a supervisor: %w", err)
	}
	defer os.Remove(filepath.Join(dataDir, socketsFolder, name))
	s, err := newSupervisor(dataDir, name)
	if err != nil {
		return err
	}
	if cgroup, err := proctree.NewCgroup(name); err == nil {
		s.cgroup = cgroup
		defer proctree.Cgroup(cgroup.Name()).Remove()
	}
	requests := make(chan *storev1.SupervisorRequest)
	go s.listen(listener, requests)
	return s.serve(requests)
}

func newSupervisor(dataDir, name string) (*supervisor, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	// Both are niceties: a name for ps other than "exe", and keeping from jobs the files that
	// whoever started the agent left open.
	_ = os.WriteFile("/proc/self/comm", []byte("outlast-super"), 0)
	_ = unix.CloseRange(listenerFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)

	s := &supervisor{dataDir: dataDir, name: name, sigchld: make(chan os.Signal, 1)}
	signal.Notify(s.sigchld, syscall.SIGCHLD)
	return s, nil
}

func inheritListener() (*net.UnixListener, error) {
	file := os.NewFile(listenerFD, "socket")
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	unixListener, ok := listener.(*net.UnixListener)
	if !ok {
		return nil, errors.New("not a Unix socket")
	}
	return unixListener, nil
}

// listen passes on the requests of one agent after another, and nil when one goes.
func (s *supervisor) listen(listener *net.UnixListener, requests chan<- *storev1.SupervisorRequest) {
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			requests <- nil
			return
		}
		s.agent.Store(conn)
		s.notify(noticeGrew) // what was spooled since this agent dialled went unannounced
		for reader := bufio.NewReader(conn); ; {
			request := &storev1.SupervisorRequest{}
			if err := (protodelim.UnmarshalOptions{MaxSize: -1}).UnmarshalFrom(reader, request); err != nil {
				break
			}
			requests <- request
		}
		s.agent.Store(nil)
		conn.Close()
		requests <- nil
	}
}

func (s *supervisor) serve(requests <-chan *storev1.SupervisorRequest) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, stopSignals...)

	var current *attempt
	finished := make(chan error)
	for retiring := false; ; {
		select {
		case request := <-requests:
			switch {
			case request == nil && current == nil:
				return nil
			case request == nil && current.abandoned():
				// Each new agent calls every supervisor, and hangs up on those that it has no attempt for.
				current.interrupt(canceled())
			case request.GetLaunch() != nil && current == nil:
				current = s.newAttempt(request.GetLaunch())
				go func(a *attempt) { finished <- a.run() }(current)
			case current != nil && request.GetCancel() == current.launch.GetAttemptId():
				current.interrupt(canceled())
			}
		case received := <-signals:
			if current == nil {
				return nil
			}
			retiring = true
			current.interrupt(shutDown(current.launch.GetNode(), received.(syscall.Signal)))
		case err := <-finished:
			if errors.Is(err, errVoid) {
				return nil
			} else if err != nil {
				return fmt.Errorf("attempt %s: %w", current.launch.GetAttemptId(), err)
			}
			if retiring || current.spent || !s.notify(noticeEnded) {
				// No agent may be there to do it, and the inputs can hold secrets.
				return current.dir.Scrub(current.launch.GetScratch())
			}
			current = nil
		}
	}
}

func (s *supervisor) newAttempt(launch *storev1.SupervisorLaunch) *attempt {
	return &attempt{
		supervisor:  s,
		launch:      launch,
		dir:         spool.Dir(filepath.Join(s.dataDir, AttemptsFolder, launch.GetAttemptId())),
		interrupted: make(chan *storev1.Ending, 1),
	}
}

// notify reports whether the notice was sent. It never waits, so a frozen agent holds up no job;
// one whose socket is full has notices enough.
func (s *supervisor) notify(notice byte) (sent bool) {
	conn := s.agent.Load()
	if conn == nil {
		return false
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // fails only if the agent has just gone
		_, err := unix.Write(int(fd), []byte{notice})
		sent = err == nil
	})
	return sent
}
