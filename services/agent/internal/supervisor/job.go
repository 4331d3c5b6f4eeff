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

// A job is one attempt, as its supervisor sees it.
type job struct {
	supervisor  *supervisor
	launch      *storev1.SupervisorLaunch
	dir         spool.Dir
	interrupted chan *storev1.Ending // the first reason to stop it
	masker      *mask.Masker
	contained   bool // this supervisor is the one in its container
	spent       bool // the supervisor must not be reused
}

// interrupt stops the job with this ending, unless it is already ending.
func (j *job) interrupt(ending *storev1.Ending) {
	select {
	case j.interrupted <- ending:
	default:
	}
}

// abandoned reports whether the job's spool has been deleted, so that no agent can adopt it.
func (j *job) abandoned() bool {
	_, err := os.Stat(j.dir.Spool())
	return errors.Is(err, fs.ErrNotExist)
}

// run takes the attempt from its marker to its ending. After an error the supervisor exits, and
// the agent makes what it can of the spool.
func (j *job) run() error {
	file, err := spool.Open(j.dir)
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
	} else if size != j.launch.GetSpoolSize() {
		return errVoid
	}
	j.masker = mask.New(j.launch.GetSecrets().GetMasked())
	if j.launch.GetContainer() != nil {
		return j.runImage(file)
	}

	out, err := newOutput(j, file)
	if err != nil {
		return err
	}
	defer out.close()
	start := &storev1.SpoolStart{Supervisor: j.supervisor.name, Cgroup: string(j.cgroup()), Pipe: out.inode}
	if err := file.MarkStarted(start); err != nil {
		return err
	}
	return j.execute(out)
}

// execute starts the job's process, and writes its output and its ending.
func (j *job) execute(out *output) error {
	withdrawKey, err := j.offerKey()
	if err != nil {
		out.closeJobEnd()
		return out.end(endingf(outlastv1.JobStatus_error, "node %s cannot use its SSH key: %v", j.launch.GetNode(), err))
	}
	defer withdrawKey()
	memory := watchMemory(j.launch, cgroupMount)
	pid, err := j.start(out.jobEnd)
	out.closeJobEnd()
	if err != nil {
		return out.end(unstartable(j.launch, err))
	}
	go out.pump()
	ending, err := j.supervise(pid, out)
	if err != nil {
		return err
	}
	memory.explain(ending)
	return out.end(ending)
}

// supervise returns once all the job's processes are gone and its output is in the spool.
func (j *job) supervise(pid int, out *output) (*storev1.Ending, error) {
	children := reap(pid, j.supervisor.sigchld)
	var timedOut <-chan time.Time
	if limit := j.launch.GetTimeout().AsDuration(); limit > 0 {
		timedOut = time.After(limit)
	}
	interruption := j.await(children.mainExited, timedOut)
	if closed(children.mainExited) {
		// It was too late to make a difference, unless output is still held up.
		interruption = j.settle(children, out, timedOut, interruption)
	}

	notes := j.endProcesses(pid, children, interruption != nil)
	report, err := out.finish()
	if err != nil {
		return nil, err
	}
	if interruption == nil && out.overflowed {
		interruption = tooLoud(j.launch.GetOutputLimit())
	}
	ending := interruption
	if ending == nil {
		ending = j.conclude(children.mainStatus, report)
	}
	if closed(children.mainExited) || closed(children.gone) {
		ending.ExitCode = new(exitCode(children.mainStatus))
	}
	j.addResults(ending, report)
	ending.Notes = append(ending.Notes, notes...)
	return ending, nil
}

// await returns nil when done is closed, or sooner with a reason to stop the job.
func (j *job) await(done <-chan struct{}, timedOut <-chan time.Time) *storev1.Ending {
	select {
	case <-done:
		return nil
	case interruption := <-j.interrupted:
		return interruption
	case <-timedOut:
		return tooSlow(j.launch.GetTimeout().AsDuration())
	}
}

// settle gives the processes that outlive the main one a moment to pass on their output. A moment in
// which a full disk held them up does not count; only then can the job still be interrupted.
func (j *job) settle(children *children, out *output, timedOut <-chan time.Time, interruption *storev1.Ending) *storev1.Ending {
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
			interruption = j.await(moment.Done(), timedOut)
			release()
		}
		if interruption != nil {
			return interruption
		}
	}
}

// endProcesses ends whatever still runs, and returns notes for the timeline.
func (j *job) endProcesses(pid int, children *children, interrupted bool) []string {
	if closed(children.gone) {
		return nil
	}
	found := proctree.Descendants()
	var unexpected []proctree.Process
	if !interrupted {
		unexpected = slices.DeleteFunc(slices.Clone(found), j.expectedLeftover)
	}
	tree := proctree.Tree{Find: proctree.Descendants, Gone: children.gone, Group: pid, Cgroup: j.cgroup()}
	killed, survivors := tree.End(found, j.launch.GetGrace().AsDuration())
	// Survivors would count as the next job's, and some kernels kill whatever is next started in a
	// cgroup that was once killed.
	j.spent = killed
	return proctree.Notes(unexpected, survivors)
}

// expectedLeftover recognises what Ansible and git leave by design, such as ControlPersist masters.
func (j *job) expectedLeftover(p proctree.Process) bool {
	switch j.launch.GetKind() {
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

func (j *job) cgroup() proctree.Cgroup {
	if j.supervisor.cgroup == nil {
		return ""
	}
	return proctree.Cgroup(j.supervisor.cgroup.Name())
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
