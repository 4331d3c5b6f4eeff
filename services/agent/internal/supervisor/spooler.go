//go:build linux

package supervisor

import (
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

const fullDiskPause = 250 * time.Millisecond

// A sink takes frames as a spool.Spool does.
type sink interface {
	Add(*storev1.Frame) error
	Save() error
	Cramped() bool
}

// A spooler saves an attempt's frames, and tells the agent of them.
type spooler struct {
	attempt *attempt
	sink    sink
	tally   *spool.Tally
	unsaved bool

	finishing atomic.Bool
	holds     atomic.Int64 // counts the pauses for room on the disk
}

func newSpooler(a *attempt, to sink) *spooler {
	return &spooler{attempt: a, sink: to, tally: spool.NewTally()}
}

func (s *spooler) emit(frame *storev1.Frame) error {
	s.tally.Count(frame)
	s.unsaved = true
	return s.sink.Add(frame)
}

func (s *spooler) publish() error {
	if !s.unsaved {
		return nil
	}
	s.unsaved = false
	defer s.attempt.supervisor.notify(noticeGrew)
	// What a job leaves behind is little, and saving it lets the job end and free its spool.
	for s.sink.Cramped() && !s.finishing.Load() {
		s.hold()
	}
	return s.save()
}

// save waits out a full disk. The job then blocks on its output, and none of it is lost.
func (s *spooler) save() error {
	for {
		if err := s.sink.Save(); !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			return err
		}
		s.hold()
	}
}

func (s *spooler) hold() {
	s.holds.Add(1)
	time.Sleep(fullDiskPause)
	s.holds.Add(1)
}

// end writes the last frame.
func (s *spooler) end(ending *storev1.Ending) error {
	s.attempt.forgetSecrets(ending)
	maskWords(ending, s.attempt.masker)
	s.tally.Sign(ending)
	ending.Finished = timestamppb.Now()
	if err := s.sink.Add(&storev1.Frame{Ending: ending}); err != nil {
		return err
	}
	return s.save()
}
