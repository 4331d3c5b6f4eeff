package ansible

import (
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// framePayload leaves room, in a frame of 256 KiB, for the largest header that a record can hold.
const framePayload = 256<<10 - 2*maxRecord

// A framer cuts events into frames.
type framer struct {
	emit func(*storev1.Frame) error
	// frame is being filled. It is nil between events.
	frame *storev1.Frame
}

// begin ends the event in hand and starts another.
func (f *framer) begin(header eventHeader) error {
	err := f.end()
	f.frame = &storev1.Frame{
		UnixNanos:  time.Now().UnixNano(),
		Event:      header.Event,
		Uuid:       header.UUID,
		ParentUuid: header.ParentUUID,
		Failed:     header.Failed,
		Changed:    header.Changed,
	}
	return err
}

// addStdout starts a `verbose` event if there is none in hand.
func (f *framer) addStdout(text []byte) error {
	if f.frame == nil && len(text) > 0 {
		f.frame = &storev1.Frame{UnixNanos: time.Now().UnixNano()}
	}
	return f.add(text, func() *[]byte { return &f.frame.Stdout })
}

func (f *framer) addData(data []byte) error {
	return f.add(data, func() *[]byte { return &f.frame.EventData })
}

func (f *framer) add(p []byte, field func() *[]byte) error {
	for len(p) > 0 {
		room := framePayload - len(f.frame.Stdout) - len(f.frame.EventData)
		if room == 0 {
			if err := f.carryOver(); err != nil {
				return err
			}
			continue
		}
		n := min(room, len(p))
		*field() = append(*field(), p[:n]...)
		p = p[n:]
	}
	return nil
}

// pause emits the text that the event in hand has so far.
func (f *framer) pause() error {
	if len(f.frame.GetStdout()) == 0 {
		return nil
	}
	return f.carryOver()
}

func (f *framer) carryOver() error {
	frame := f.frame
	frame.Continued = true
	f.frame = &storev1.Frame{}
	return f.emit(frame)
}

func (f *framer) end() error {
	frame := f.frame
	if frame == nil {
		return nil
	}
	f.frame = nil
	return f.emit(frame)
}
