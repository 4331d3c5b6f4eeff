//go:build linux

package supervisor

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/ansible"
)

// pauseTime is how long an unfinished line is held back in case the rest follows.
const pauseTime = 200 * time.Millisecond

// readBuffer takes all that a pipe holds. Jobs run one at a time, so they can share it.
var readBuffer [64 << 10]byte

// A decoder turns what a process writes into frames.
type decoder interface {
	io.Writer
	Flush() error
	Close() (ansible.Verdict, error)
}

// output carries a job's stdout and stderr from one pipe to the spool.
type output struct {
	*spooler
	decoder decoder

	pipe   *os.File
	jobEnd int
	inode  uint64

	drained chan struct{} // closed when pump returns; until then the rest is its own
	err     error
	room    int64 // bytes left under the limit

	overflowed bool
}

func newOutput(a *attempt, to sink) (*output, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	var info unix.Stat_t
	if err := errors.Join(unix.Fstat(ends[0], &info), unix.SetNonblock(ends[0], true)); err != nil {
		return nil, err
	}
	o := &output{
		spooler: newSpooler(a, to),
		pipe:    os.NewFile(uintptr(ends[0]), "output"), jobEnd: ends[1], inode: info.Ino,
		drained: make(chan struct{}), room: a.launch.GetOutputLimit(),
	}
	if runsAnsible(a.launch) {
		o.decoder = ansible.NewDecoder(texts(a.launch.GetEnv()), a.masker, o.emit)
	} else {
		o.decoder = &plainDecoder{emit: o.emit, now: time.Now, masking: a.masker.Stream()}
	}
	return o, nil
}

func (o *output) closeJobEnd() { unix.Close(o.jobEnd) }

func (o *output) close() { o.pipe.Close() }

// pump spools output until no process holds the pipe, or finish is called.
func (o *output) pump() {
	defer close(o.drained)
	if o.err = o.copy(); o.err != nil {
		o.attempt.interrupt(&storev1.Ending{}) // it is never written: finish returns the error
	}
}

func (o *output) copy() error {
	var flushAt time.Time
	for {
		if err := o.pipe.SetReadDeadline(flushAt); err != nil {
			return err
		}
		if o.finishing.Load() {
			return o.copyRest()
		}
		n, err := o.pipe.Read(readBuffer[:])
		switch {
		case err == nil:
			flushAt, err = time.Now().Add(pauseTime), o.decode(readBuffer[:n])
		case errors.Is(err, os.ErrDeadlineExceeded):
			flushAt, err = time.Time{}, o.decoder.Flush()
		case errors.Is(err, io.EOF):
			return nil
		}
		if err != nil {
			return err
		}
		if err := o.publish(); err != nil {
			return err
		}
	}
}

// copyRest takes what is in the pipe now. Its end may never come, as a process that is not the
// job's, or that could not be ended, may hold it.
func (o *output) copyRest() error {
	raw, err := o.pipe.SyscallConn()
	if err != nil {
		return err
	}
	var waiting int
	if controlErr := raw.Control(func(fd uintptr) { waiting, err = unix.IoctlGetInt(int(fd), unix.TIOCINQ) }); controlErr != nil || err != nil {
		return errors.Join(controlErr, err)
	}
	for waiting > 0 {
		var n int
		if controlErr := raw.Control(func(fd uintptr) { n, err = unix.Read(int(fd), readBuffer[:]) }); controlErr != nil || err != nil {
			return errors.Join(controlErr, err)
		}
		if err := o.decode(readBuffer[:n]); err != nil {
			return err
		}
		waiting -= n
	}
	return nil
}

func (o *output) decode(data []byte) error {
	if int64(len(data)) > o.room {
		data, o.overflowed = data[:o.room], true
		o.attempt.interrupt(tooLoud(o.attempt.launch.GetOutputLimit()))
	}
	o.room -= int64(len(data))
	_, err := o.decoder.Write(data)
	return err
}

// finish takes the last output of a job whose processes are gone.
func (o *output) finish() (ansible.Verdict, error) {
	o.finishing.Store(true)
	if err := o.pipe.SetReadDeadline(time.Now()); err != nil {
		return ansible.Verdict{}, err
	}
	if <-o.drained; o.err != nil {
		return ansible.Verdict{}, o.err
	}
	return o.decoder.Close()
}
