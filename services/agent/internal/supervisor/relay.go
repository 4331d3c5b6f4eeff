//go:build linux

package supervisor

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// These are well above what a true ending holds. Each goes into the job's record.
const (
	maxNotes    = 16
	maxRevision = 128
)

var frameReader = protodelim.UnmarshalOptions{MaxSize: spool.MaxFrame, UnmarshalOptions: proto.UnmarshalOptions{DiscardUnknown: true}}

// A relay takes a container's frames to the spool. The image's author may have made them up.
type relay struct {
	*spooler
	room    int64 // bytes left under the limit
	inEvent bool

	// When copy returns, at most one of these is set. None is if the frames just stopped.
	ending   *storev1.Ending
	breach   error
	spoolErr error
}

// copy returns at the ending, which it holds back until the container is gone.
func (r *relay) copy(from io.Reader) {
	reader := bufio.NewReaderSize(readerFunc(func(into []byte) (int, error) {
		// What has come is shown before waiting for more.
		if r.spoolErr = r.publish(); r.spoolErr != nil {
			return 0, io.EOF
		}
		return from.Read(into)
	}), len(readBuffer))
	for r.ending == nil && r.breach == nil && r.spoolErr == nil {
		frame := &storev1.Frame{}
		switch err := frameReader.UnmarshalFrom(reader, frame); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, os.ErrClosed):
			return
		case err != nil:
			r.breach = fmt.Errorf("it is no frame: %w", err)
		case frame.GetEnding() != nil:
			if r.breach = r.check(frame.GetEnding()); r.breach == nil {
				r.ending = frame.GetEnding()
			}
		default:
			r.take(frame)
		}
	}
}

func (r *relay) take(frame *storev1.Frame) {
	// A true frame has cost the job at least this much of its limit.
	cost := len(frame.GetStdout()) + len(frame.GetEventData()) + len(frame.GetEvent()) + len(frame.GetUuid()) + len(frame.GetParentUuid())
	if !r.inEvent || frame.GetContinued() {
		cost = max(cost, 1)
	}
	if r.room -= int64(cost); r.room < 0 {
		r.breach = errors.New("it passes the limit on output")
		return
	}
	r.inEvent, r.spoolErr = frame.GetContinued(), r.emit(frame)
}

func (r *relay) check(ending *storev1.Ending) error {
	var received storev1.Ending
	r.tally.Sign(&received)
	inline := max(len(ending.GetArtifacts().GetInline()), len(ending.GetHostResults().GetInline()), len(ending.GetFetched().GetHosts().GetInline()))
	switch {
	case !job.Ended(ending.GetStatus()):
		return errors.New("its status is not final")
	case !bytes.Equal(ending.GetOutputSha256(), received.GetOutputSha256()):
		return errors.New("its checksum is not that of the output that came")
	case inline > spool.MaxInline || len(ending.GetNotes()) > maxNotes || len(ending.GetFetched().GetRevision()) > maxRevision:
		return errors.New("its ending is too large")
	}
	return nil
}

// end first closes an event that was cut short.
func (r *relay) end(ending *storev1.Ending) error {
	if r.inEvent {
		if err := r.emit(&storev1.Frame{}); err != nil {
			return err
		}
	}
	return r.spooler.end(ending)
}

// keepResults moves the blobs that an ending names out of the job's reach, to where the agent looks for them.
func keepResults(dir spool.Dir, ending *storev1.Ending) error {
	for _, digest := range []string{
		ending.GetArtifacts().GetDigest(), ending.GetHostResults().GetDigest(), ending.GetFacts(),
		ending.GetFetched().GetArchive(), ending.GetFetched().GetHosts().GetDigest(),
	} {
		if digest == "" {
			continue
		}
		if err := dir.KeepShared(digest); err != nil {
			return fmt.Errorf("one of its results cannot be kept: %w", err)
		}
	}
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }
