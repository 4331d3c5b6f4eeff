// Package spool is an attempt's directory, and the append-only file in it that holds everything
// the node knows of the attempt: its claim, whether it was started, its output and its ending.
//
// Nothing here is synced to disk. Until the machine restarts, the page cache shows every write to
// every process; after that the boot id differs, and what the checksums vouch for is all there is.
package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/disk"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// newestFormat is the version of the spools that this program writes, and the newest that it reads. Raise the
// data folder's format with it.
const newestFormat = 1

// MaxFrame bounds a frame's encoded size.
const MaxFrame = 256 << 10

// A record is a CRC-32C of all that follows it, the payload's length, its kind, and the payload.
const (
	headerSize = 4 + 4 + 1
	maxPayload = 2 * MaxFrame
)

type kind byte

const (
	kindOpening kind = iota + 1
	kindPreparation
	kindStart
	kindFrame
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Spool may be read by anyone at any time. Only the holder of its lock writes to it, once a
// supervisor may know of it.
type Spool struct {
	file    *os.File
	unsaved []byte // records added, but not yet written
}

// Create makes the directory, and a spool that begins with opening.
func Create(dir Dir, opening *storev1.SpoolOpening) (*Spool, error) {
	if err := os.Mkdir(string(dir), 0o700); err != nil {
		return nil, err
	}
	s, err := open(dir, unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	opening.Format = newestFormat
	if err := s.append(kindOpening, opening); err != nil {
		return nil, errors.Join(err, s.Close(), dir.Remove())
	}
	return s, nil
}

// Open opens the spool in dir.
func Open(dir Dir) (*Spool, error) {
	return open(dir, 0)
}

func open(dir Dir, flags int) (*Spool, error) {
	// os.OpenFile would spend five more system calls on finding that a file cannot be polled.
	fd, err := unix.Open(dir.Spool(), unix.O_RDWR|unix.O_APPEND|unix.O_CLOEXEC|flags, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: dir.Spool(), Err: err}
	}
	return &Spool{file: os.NewFile(uintptr(fd), dir.Spool())}, nil
}

// Close closes the file.
func (s *Spool) Close() error {
	return s.file.Close()
}

// TryLock takes the right to write, unless another has it. A process that dies gives it up.
func (s *Spool) TryLock() bool {
	return unix.Flock(int(s.file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
}

// Unlock gives up the right to write.
func (s *Spool) Unlock() {
	_ = unix.Flock(int(s.file.Fd()), unix.LOCK_UN) // it fails only on a closed file, which holds no lock
}

// Size is the length of the file.
func (s *Spool) Size() (int64, error) {
	info, err := s.file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Cramped reports whether more output would eat into what the disk keeps for endings and, under
// `outlast up`, for the journal.
func (s *Spool) Cramped() bool {
	space, _ := disk.Measure(s.file.Name()) // if it cannot be measured, a write will show what is wrong
	return !space.Allows(disk.Spool)
}

// MarkPrepared appends a preparation.
func (s *Spool) MarkPrepared(scratch ...string) error {
	return s.append(kindPreparation, &storev1.SpoolPreparation{Scratch: scratch})
}

// MarkStarted appends the marker that must precede exec.
func (s *Spool) MarkStarted(start *storev1.SpoolStart) error {
	return s.append(kindStart, start)
}

// Add queues a frame for the next Save.
func (s *Spool) Add(frame *storev1.Frame) error {
	MakePresentable(frame.GetEnding())
	return s.add(kindFrame, frame)
}

// MakePresentable bounds the texts of an ending, if there is one. They quote file names and
// programs' messages, and a protobuf string must be UTF-8.
func MakePresentable(ending *storev1.Ending) {
	if ending == nil {
		return
	}
	ending.Explanation = presentable(ending.GetExplanation())
	for i, note := range ending.GetNotes() {
		ending.Notes[i] = presentable(note)
	}
}

// Save writes the queued frames. After a failure, such as a full disk, another call goes on from
// where it stopped.
func (s *Spool) Save() error {
	if len(s.unsaved) == 0 {
		return nil
	}
	n, err := s.file.Write(s.unsaved)
	s.unsaved = s.unsaved[:copy(s.unsaved, s.unsaved[n:])]
	return err
}

// Cut drops whatever follows the cursor, such as a torn record.
func (s *Spool) Cut(at Cursor) error {
	s.unsaved = nil
	return s.file.Truncate(at.offset)
}

func (s *Spool) append(k kind, message proto.Message) error {
	if err := s.add(k, message); err != nil {
		return err
	}
	return s.Save()
}

func (s *Spool) add(k kind, message proto.Message) error {
	start := len(s.unsaved)
	grown, err := proto.MarshalOptions{}.MarshalAppend(append(s.unsaved, make([]byte, headerSize)...), message)
	if err != nil {
		return err
	}
	record := grown[start:]
	length := len(record) - headerSize
	if length > maxPayload {
		return fmt.Errorf("a record of %d bytes does not fit in a spool", length)
	}
	binary.LittleEndian.PutUint32(record[4:], uint32(length))
	record[8] = byte(k)
	binary.LittleEndian.PutUint32(record, crc32.Checksum(record[4:], castagnoli))
	s.unsaved = grown
	return nil
}

func presentable(text string) string {
	const limit = 4 << 10
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
