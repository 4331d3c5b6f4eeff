package ansible

import (
	"fmt"
	"io"
	"os"
)

// A spillBuffer holds bytes in memory up to a frame's worth, and the older ones in a nameless file.
type spillBuffer struct {
	dir    string
	file   *os.File
	memory []byte
}

func (b *spillBuffer) add(p []byte) error {
	if len(b.memory)+len(p) > framePayload {
		if err := b.spill(); err != nil {
			return fmt.Errorf("set a large event aside: %w", err)
		}
	}
	b.memory = append(b.memory, p...)
	return nil
}

func (b *spillBuffer) spill() (err error) {
	if b.file == nil {
		if b.file, err = os.CreateTemp(b.dir, "event"); err != nil {
			return err
		}
		if err := os.Remove(b.file.Name()); err != nil {
			return err
		}
	}
	_, err = b.file.Write(b.memory)
	b.memory = b.memory[:0]
	return err
}

// drain passes on everything that was added, in order, and empties the buffer.
func (b *spillBuffer) drain(to consumer) error {
	defer b.reset()
	if b.file != nil {
		if _, err := b.file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if _, err := io.Copy(to, b.file); err != nil {
			return err
		}
	}
	return to(b.memory)
}

func (b *spillBuffer) reset() {
	if b.file != nil {
		b.file.Close()
	}
	b.file, b.memory = nil, b.memory[:0]
}

type consumer func([]byte) error

func (c consumer) Write(p []byte) (int, error) { return len(p), c(p) }
