//go:build linux

package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/proctree"
)

// Self is this very program, even if its file has since been replaced or removed. So an agent
// only ever hands work to supervisors of its own version.
const Self = "/proc/self/exe"

// logName is the file in the data folder that takes a supervisor's last words.
const logName = "supervisors.log"

// spareDelay keeps the start of a spare from competing with that of a job, and lets a short job give its supervisor back.
const spareDelay = 100 * time.Millisecond

// A Pool starts an agent's supervisors, and keeps idle ones for a while.
type Pool struct {
	dataDir  string
	idleTime time.Duration
	sockets  *os.File // their folder

	mu   sync.Mutex
	idle []*Handle
	// restock is set while the pool keeps a spare.
	restock *time.Timer
}

// NewPool clears away what dead supervisors left in dataDir.
func NewPool(dataDir string, idleTime time.Duration) (*Pool, error) {
	folder := filepath.Join(dataDir, socketsFolder)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	sockets, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	p := &Pool{dataDir: dataDir, idleTime: idleTime, sockets: sockets}
	names, err := sockets.Readdirnames(0)
	if err != nil {
		return nil, errors.Join(err, sockets.Close())
	}
	for _, name := range names {
		if handle, err := p.Attach(name); err == nil {
			handle.Close()
		}
	}
	proctree.SweepCgroups()
	return p, nil
}

// KeepSpare has one supervisor wait at all times, as starting one takes longer than all else between a launch and its process.
func (p *Pool) KeepSpare() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.restock = time.AfterFunc(0, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.restock == nil || len(p.idle) > 0 {
			return
		}
		if handle, err := p.spawn(); err == nil { // The next job meets the same trouble, and reports it.
			p.rest(handle)
		}
	})
}

// Close lets the idle supervisors exit. No other call may be under way, or follow.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, handle := range p.idle {
		handle.Close()
	}
	p.idle, p.restock = nil, nil
	p.sockets.Close()
}

// Get returns an idle supervisor, or a new one.
func (p *Pool) Get() (*Handle, error) {
	p.mu.Lock()
	if p.restock != nil && len(p.idle) <= 1 {
		p.restock.Reset(spareDelay)
	}
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		handle := p.idle[last] // the most recent, so that a surplus expires
		p.idle = p.idle[:last]
		handle.expiry.Stop()
		return handle, nil
	}
	p.mu.Unlock()
	return p.spawn()
}

// Put takes back a supervisor that came from Get and has ended its attempt.
func (p *Pool) Put(handle *Handle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rest(handle)
}

// rest needs the mutex.
func (p *Pool) rest(handle *Handle) {
	p.idle = append(p.idle, handle)
	handle.expiry = time.AfterFunc(p.idleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		spare := p.restock != nil && len(p.idle) == 1
		if i := slices.Index(p.idle, handle); i >= 0 && !spare {
			p.idle = slices.Delete(p.idle, i, i+1)
			handle.Close()
		}
	})
}

// Attach connects to a running supervisor. If it is dead, its socket is removed.
func (p *Pool) Attach(name string) (*Handle, error) {
	conn, err := net.DialUnix("unix", nil, p.address(name))
	if err != nil {
		if errors.Is(err, syscall.ECONNREFUSED) {
			p.removeSocket(name)
		}
		return nil, err
	}
	return &Handle{conn: conn}, nil
}

// address goes through the open folder, as a socket's path may not pass 107 bytes.
func (p *Pool) address(name string) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", p.sockets.Fd(), name)}
}

func (p *Pool) removeSocket(name string) {
	os.Remove(filepath.Join(p.dataDir, socketsFolder, name))
}

func (p *Pool) spawn() (*Handle, error) {
	name := strings.ToLower(rand.Text()[:12])
	listener, err := net.ListenUnix("unix", p.address(name))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	// Connecting first lets the supervisor see its agent go, however soon that happens.
	handle, err := p.Attach(name)
	if err != nil {
		return nil, err
	}
	cmd, err := p.start(name, listener)
	if err != nil {
		handle.Close()
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	go func() {
		if cmd.Wait() != nil {
			p.removeSocket(name)
			proctree.SweepCgroups()
		}
	}()
	return handle, nil
}

func (p *Pool) start(name string, listener *net.UnixListener) (*exec.Cmd, error) {
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	log, err := os.OpenFile(filepath.Join(p.dataDir, logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := &exec.Cmd{
		Path: Self,
		Args: []string{os.Args[0], Mode, p.dataDir, name},
		// None of the agent's secrets, and no more threads than it can use.
		Env:         []string{"GOMAXPROCS=1"},
		Dir:         "/",
		Stderr:      log,
		ExtraFiles:  []*os.File{socket},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	return cmd, cmd.Start()
}

// A Handle is an agent's connection to one supervisor.
type Handle struct {
	conn    *net.UnixConn
	sending sync.Mutex
	expiry  *time.Timer
}

// Close hangs up. The supervisor exits as soon as it is idle.
func (h *Handle) Close() {
	h.conn.Close()
}

// Launch hands over an attempt. If the supervisor is dead, Watch says so.
func (h *Handle) Launch(launch *storev1.SupervisorLaunch) {
	h.send(&storev1.SupervisorRequest{Request: &storev1.SupervisorRequest_Launch{Launch: launch}})
}

// Cancel stops an attempt, if it is still running.
func (h *Handle) Cancel(attemptID string) {
	h.send(&storev1.SupervisorRequest{Request: &storev1.SupervisorRequest_Cancel{Cancel: attemptID}})
}

func (h *Handle) send(request *storev1.SupervisorRequest) {
	h.sending.Lock()
	defer h.sending.Unlock()
	if _, err := protodelim.MarshalTo(h.conn, request); err != nil {
		h.Close()
	}
}

// Watch calls grew whenever the spool has new frames. It returns true once the spool has its
// ending and the supervisor is idle. Otherwise the supervisor has gone, or ctx is done.
func (h *Handle) Watch(ctx context.Context, grew func()) bool {
	defer context.AfterFunc(ctx, h.Close)()
	var notices [256]byte
	for {
		n, err := h.conn.Read(notices[:])
		if err != nil {
			return false
		}
		if slices.Contains(notices[:n], noticeEnded) {
			return true
		}
		grew()
	}
}
