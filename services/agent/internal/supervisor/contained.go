//go:build linux

package supervisor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protodelim"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/engine"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// ContainedMode is the only argument of the supervisor in a job's container.
const ContainedMode = "agent-container"

// ServeContained is that supervisor's main function. It reads a launch from its input, has invoke
// complete it, and writes the job's frames to its output. The end of its input stops the job.
func ServeContained(invoke func(*storev1.SupervisorLaunch, spool.Dir) error) error {
	input, err := takeInput()
	if err != nil {
		return err
	}
	s, err := newSupervisor("", "")
	if err != nil {
		return err
	}
	a := &attempt{supervisor: s, launch: &storev1.SupervisorLaunch{}, dir: engine.SharedPath, interrupted: make(chan *storev1.Ending, 1), contained: true}
	if err := (protodelim.UnmarshalOptions{MaxSize: -1}).UnmarshalFrom(input, a.launch); err != nil {
		return fmt.Errorf("read the launch: %w", err)
	}
	hungUp := a.interruptFromOutside(input)
	frames := frameStream{bufio.NewWriterSize(os.Stdout, len(readBuffer))}
	refusal := invoke(a.launch, a.dir)
	if a.masker = mask.New(a.launch.GetSecrets().GetMasked()); refusal != nil {
		err = newSpooler(a, frames).end(endingf(outlastv1.JobStatus_error, "%v", refusal))
	} else {
		err = a.runContained(frames)
	}
	if err == nil {
		<-hungUp // an engine may drop the last output of a container that has exited
	}
	return err
}

// takeInput leaves /dev/null in its place, for the job to inherit.
func takeInput() (*bufio.Reader, error) {
	input, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	return bufio.NewReader(os.NewFile(uintptr(input), "input")), errors.Join(unix.Dup3(int(null.Fd()), 0, 0), null.Close())
}

func (a *attempt) interruptFromOutside(input io.Reader) (hungUp <-chan struct{}) {
	signals, done, node := make(chan os.Signal, 1), make(chan struct{}), a.launch.GetNode()
	signal.Notify(signals, stopSignals...)
	go func() { a.interrupt(shutDown(node, (<-signals).(syscall.Signal))) }()
	go func() {
		_, _ = io.Copy(io.Discard, input) // an error is its end too
		a.interrupt(canceled())
		close(done)
	}()
	return done
}

func (a *attempt) runContained(frames frameStream) error {
	// The job has this process's user, and could otherwise trace it, or open its input and output in /proc.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	out, err := newOutput(a, frames)
	if err != nil {
		return err
	}
	defer out.close()
	return a.execute(out)
}

// A frameStream is a sink that writes each frame after its length.
type frameStream struct{ to *bufio.Writer }

func (s frameStream) Add(frame *storev1.Frame) error {
	spool.MakePresentable(frame.GetEnding())
	_, err := protodelim.MarshalTo(s.to, frame)
	return err
}

func (s frameStream) Save() error { return s.to.Flush() }

// Cramped is for the supervisor on the node to say, which then stops reading.
func (frameStream) Cramped() bool { return false }
