//go:build linux

package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
	"github.com/outlast-run/outlast/services/agent/internal/proctree"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// settleTime is how long processes that still hold the job's output may outlive its main process
// before they are ended. The `tee` of `exec > >(tee log)` needs a moment to pass on the last lines.
const settleTime = 500 * time.Millisecond

// errVoid means that a later agent has taken the attempt over since it was launched.
var errVoid = errors.New("the launch is void")

// An attempt is one run of a job, as its supervisor sees it.
type attempt struct {
	supervisor  *supervisor
	launch      *storev1.SupervisorLaunch
	dir         spool.Dir
	interrupted chan *storev1.Ending // the first reason to stop it
	masker      *mask.Masker
	contained   bool // this supervisor is the one in its container
	spent       bool // the supervisor must not be reused
}

// interrupt stops the job with this ending, unless it is already ending.
func (a *attempt) interrupt(ending *storev1.Ending) {
	select {
	case a.interrupted <- ending:
	default:
	}
}

// abandoned reports whether the job's spool has been deleted, so that no agent can adopt it.
func (a *attempt) abandoned() bool {
	_, err := os.Stat(a.dir.Spool())
	return errors.Is(err, fs.ErrNotExist)
}

// run takes the attempt from its marker to its ending. After an error the supervisor exits, and
// the agent makes what it can of the spool.
func (a *attempt) run() error {
	file, err := spool.Open(a.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return errVoid
	} else if err != nil {
		return err
	}
	defer file.Close()
	if !file.TryLock() {
		return errVoid
	}
	if size, err := file.Size(); err != nil {
		return err
	} else if size != a.launch.GetSpoolSize() {
		return errVoid
	}
	a.masker = mask.New(a.launch.GetSecrets().GetMasked())
	if a.launch.GetContainer() != nil {
		return a.runImage(file)
	}

	out, err := newOutput(a, file)
	if err != nil {
		return err
	}
	defer out.close()
	start := &storev1.SpoolStart{Supervisor: a.supervisor.name, Cgroup: string(a.cgroup()), Pipe: out.inode}
	if err := file.MarkStarted(start); err != nil {
		return err
	}
	return a.execute(out)
}

// execute starts the job's process, and writes its output and its ending.
func (a *attempt) execute(out *output) error {
	withdrawKey, err := a.offerKey()
	if err != nil {
		out.closeJobEnd()
		return out.end(endingf(outlastv1.JobStatus_error, "node %s cannot use its SSH key: %v", a.launch.GetNode(), err))
	}
	defer withdrawKey()
	memory := watchMemory(a.launch, cgroupMount)
	pid, err := a.start(out.jobEnd)
	out.closeJobEnd()
	if err != nil {
		return out.end(unstartable(a.launch, err))
	}
	go out.pump()
	ending, err := a.supervise(pid, out)
	if err != nil {
		return err
	}
	memory.explain(ending)
	return out.end(ending)
}

// supervise returns once all the job's processes are gone and its output is in the spool.
func (a *attempt) supervise(pid int, out *output) (*storev1.Ending, error) {
	children := reap(pid, a.supervisor.sigchld)
	var timedOut <-chan time.Time
	if limit := a.launch.GetTimeout().AsDuration(); limit > 0 {
		timedOut = time.After(limit)
	}
	interruption := a.await(children.mainExited, timedOut)
	if closed(children.mainExited) {
		// It was too late to make a difference, unless output is still held up.
		interruption = a.settle(children, out, timedOut, interruption)
	}

	notes := a.endProcesses(pid, children, interruption != nil)
	report, err := out.finish()
	if err != nil {
		return nil, err
	}
	if interruption == nil && out.overflowed {
		interruption = tooLoud(a.launch.GetOutputLimit())
	}
	ending := interruption
	if ending == nil {
		ending = a.conclude(children.mainStatus, report)
	}
	if closed(children.mainExited) || closed(children.gone) {
		ending.ExitCode = new(exitCode(children.mainStatus))
	}
	a.addResults(ending, report)
	ending.Notes = append(ending.Notes, notes...)
	return ending, nil
}

// await returns nil when done is closed, or sooner with a reason to stop the job.
func (a *attempt) await(done <-chan struct{}, timedOut <-chan time.Time) *storev1.Ending {
	select {
	case <-done:
		return nil
	case interruption := <-a.interrupted:
		return interruption
	case <-timedOut:
		return tooSlow(a.launch.GetTimeout().AsDuration())
	}
}

// settle gives the processes that outlive the main one a moment to pass on their output. A moment in
// which a full disk held them up does not count; only then can the job still be interrupted.
func (a *attempt) settle(children *children, out *output, timedOut <-chan time.Time, interruption *storev1.Ending) *storev1.Ending {
	for {
		holds := out.holds.Load()
		select {
		case <-children.gone:
			return nil
		case <-out.drained:
			return nil
		case <-time.After(settleTime):
		}
		if out.holds.Load() == holds {
			return nil
		}
		if interruption == nil {
			moment, release := context.WithTimeout(context.Background(), fullDiskPause)
			interruption = a.await(moment.Done(), timedOut)
			release()
		}
		if interruption != nil {
			return interruption
		}
	}
}

// endProcesses ends whatever still runs, and returns notes for the timeline.
func (a *attempt) endProcesses(pid int, children *children, interrupted bool) []string {
	if closed(children.gone) {
		return nil
	}
	found := proctree.Descendants()
	var unexpected []proctree.Process
	if !interrupted {
		unexpected = slices.DeleteFunc(slices.Clone(found), a.expectedLeftover)
	}
	tree := proctree.Tree{Find: proctree.Descendants, Gone: children.gone, Group: pid, Cgroup: a.cgroup()}
	killed, survivors := tree.End(found, a.launch.GetGrace().AsDuration())
	// Survivors would count as the next job's, and some kernels kill whatever is next started in a
	// cgroup that was once killed.
	a.spent = killed
	return proctree.Notes(unexpected, survivors)
}

// expectedLeftover recognises what Ansible and git leave by design, such as ControlPersist masters.
func (a *attempt) expectedLeftover(p proctree.Process) bool {
	switch a.launch.GetKind() {
	case storev1.SupervisorLaunch_playbook, storev1.SupervisorLaunch_inventory_update:
		// A master renames itself, and one that goes through a jump host has an `ssh -W` beside it.
		args := p.Args()
		return p.Name == "ssh" && (strings.HasPrefix(args[0], "ssh: ") || slices.Contains(args, "-W"))
	case storev1.SupervisorLaunch_project_update:
		return true
	default:
		return false
	}
}

func (a *attempt) cgroup() proctree.Cgroup {
	if a.supervisor.cgroup == nil {
		return ""
	}
	return proctree.Cgroup(a.supervisor.cgroup.Name())
}

// children follows the supervisor's child processes. As it is a subreaper, every process of the
// job is one of them or below one.
type children struct {
	mainExited chan struct{}
	mainStatus syscall.WaitStatus // set before either is closed
	gone       chan struct{}      // closed first, if the main process was the last
}

// reap waits on signals, as a thread blocked in wait4 would keep Go's runtime polling it.
func reap(main int, sigchld <-chan os.Signal) *children {
	c := &children{mainExited: make(chan struct{}), gone: make(chan struct{})}
	go func() {
		for exited := false; !closed(c.gone); {
			<-sigchld
			for {
				var status syscall.WaitStatus
				pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
				if err != nil {
					close(c.gone)
				}
				if pid <= 0 {
					break
				}
				if pid == main && !exited {
					c.mainStatus, exited = status, true
				}
			}
			if exited && !closed(c.mainExited) {
				close(c.mainExited)
			}
		}
	}()
	return c
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
