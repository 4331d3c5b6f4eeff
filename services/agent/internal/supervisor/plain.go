//go:build linux

package supervisor

import (
	"bytes"
	"time"
	"unicode/utf8"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/ansible"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// maxPlainFrame leaves room for a frame's other fields.
const maxPlainFrame = spool.MaxFrame - 1<<10

// A plainDecoder makes events of a command's output. Each is whole lines, unless a line is too
// long or too slow; then it is at least whole characters.
type plainDecoder struct {
	emit    func(*storev1.Frame) error // must not keep the frame
	now     func() time.Time
	masking *mask.Stream

	held      []byte
	heldSince time.Time
}

func (d *plainDecoder) Write(data []byte) (int, error) {
	return len(data), d.add(d.masking.Next(data))
}

func (d *plainDecoder) add(data []byte) error {
	if len(d.held) == 0 {
		d.heldSince = d.now()
	}
	d.held = append(d.held, data...)
	for {
		window := d.held[:min(len(d.held), maxPlainFrame)]
		n := bytes.LastIndexByte(window, '\n') + 1
		// A progress bar may write often enough that its output never pauses.
		if n == 0 && (len(window) == maxPlainFrame || d.now().Sub(d.heldSince) >= pauseTime) {
			n = wholeCharacters(window)
		}
		if n == 0 {
			return nil
		}
		if err := d.release(n); err != nil {
			return err
		}
	}
}

func (d *plainDecoder) Flush() error {
	return d.release(wholeCharacters(d.held))
}

func (d *plainDecoder) Close() (ansible.Verdict, error) {
	if err := d.add(d.masking.End()); err != nil {
		return ansible.Verdict{}, err
	}
	return ansible.Verdict{}, d.release(len(d.held))
}

func (d *plainDecoder) release(n int) error {
	if n == 0 {
		return nil
	}
	d.heldSince = d.now()
	err := d.emit(&storev1.Frame{Stdout: d.held[:n], UnixNanos: d.heldSince.UnixNano()})
	d.held = d.held[:copy(d.held, d.held[n:])]
	return err
}

// wholeCharacters is the length of data without a last character whose other bytes may yet come.
func wholeCharacters(data []byte) int {
	for i := len(data) - 1; i >= max(0, len(data)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return i
		}
	}
	return len(data)
}
