package spool

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// ErrNewerFormat is in the error for a spool that a later version wrote.
var ErrNewerFormat = errors.New("written by a newer version of Outlast")

// A Cursor is a place between two records. The zero value is the beginning.
type Cursor struct {
	Frames int64 // how many lie before it
	offset int64
}

// A Head is what a spool holds before its frames.
type Head struct {
	Opening *storev1.SpoolOpening // nil if it never reached the disk
	Scratch []string
	Start   *storev1.SpoolStart // nil if the attempt was not started
}

// Head reads the records before the first frame.
func (s *Spool) Head() (Head, error) {
	var head Head
	_, err := s.scan(Cursor{}, func(k kind, payload []byte) (bool, error) {
		switch k {
		case kindOpening:
			head.Opening = &storev1.SpoolOpening{}
			if err := proto.Unmarshal(payload, head.Opening); err != nil {
				return false, err
			}
			if format := head.Opening.GetFormat(); format > newestFormat {
				return false, fmt.Errorf("%s was %w (format %d, and this one reads up to %d): run that version",
					s.file.Name(), ErrNewerFormat, format, newestFormat)
			}
			return true, nil
		case kindPreparation:
			var preparation storev1.SpoolPreparation
			err := proto.Unmarshal(payload, &preparation)
			head.Scratch = append(head.Scratch, preparation.GetScratch()...)
			return true, err
		case kindStart:
			head.Start = &storev1.SpoolStart{}
			return false, proto.Unmarshal(payload, head.Start)
		default:
			return false, nil
		}
	})
	return head, err
}

// A Batch is a run of consecutive frames.
type Batch struct {
	Frames []*storev1.Frame
	Next   Cursor // just after them
	Full   bool   // more are ready to be read
}

// Ending is the attempt's ending, if the batch reaches it.
func (b Batch) Ending() *storev1.Ending {
	if len(b.Frames) == 0 {
		return nil
	}
	return b.Frames[len(b.Frames)-1].GetEnding()
}

// Read returns the whole frames after a cursor, as many as fit in limit bytes of a message.
func (s *Spool) Read(from Cursor, limit int) (Batch, error) {
	const fieldOverhead = 4 // a repeated field's tag and length
	var batch Batch
	next, err := s.scan(from, func(k kind, payload []byte) (bool, error) {
		if k != kindFrame {
			return true, nil
		}
		if limit -= len(payload) + fieldOverhead; limit < 0 && len(batch.Frames) > 0 {
			batch.Full = true
			return false, nil
		}
		frame, whole := frameOf(payload)
		if whole {
			batch.Frames = append(batch.Frames, frame)
		}
		return whole, nil
	})
	batch.Next = next
	return batch, err
}

// frameOf takes a payload that is no frame for damage, whatever its checksum, as reading it again would not help.
func frameOf(payload []byte) (frame *storev1.Frame, whole bool) {
	frame = &storev1.Frame{}
	return frame, proto.Unmarshal(payload, frame) == nil
}

// Skip returns the cursor that has so many frames before it, or the end if there are fewer. It
// starts from a known cursor if that helps.
func (s *Spool) Skip(known Cursor, frames int64) (Cursor, error) {
	if known.Frames == frames {
		return known, nil
	}
	if known.Frames > frames {
		known = Cursor{}
	}
	left := frames - known.Frames
	return s.scan(known, func(k kind, _ []byte) (bool, error) {
		if k == kindFrame {
			left--
		}
		return left >= 0, nil
	})
}

// A Survey sums up all of a spool's frames.
type Survey struct {
	End    Cursor
	Last   *storev1.Frame // nil if there is none
	Broken bool           // something that is no whole record lies past End
}

// Survey reads the whole spool.
func (s *Spool) Survey() (Survey, error) {
	var survey Survey
	end, err := s.scan(Cursor{}, func(k kind, payload []byte) (bool, error) {
		if k != kindFrame {
			return true, nil
		}
		frame, whole := frameOf(payload)
		if whole {
			survey.Last = frame
		}
		return whole, nil
	})
	size, sizeErr := s.Size()
	survey.End, survey.Broken = end, size > end.offset
	return survey, errors.Join(err, sizeErr)
}

// A Tally counts and hashes an attempt's output.
type Tally struct {
	bytes int64
	hash  hash.Hash
}

// NewTally returns the tally of no output.
func NewTally() *Tally {
	return &Tally{hash: sha256.New()}
}

// Count adds a frame's output.
func (t *Tally) Count(frame *storev1.Frame) {
	t.bytes += int64(len(frame.GetStdout()))
	t.hash.Write(frame.GetStdout())
}

// Sign puts the totals in an ending.
func (t *Tally) Sign(ending *storev1.Ending) {
	ending.OutputBytes, ending.OutputSha256 = t.bytes, t.hash.Sum(nil)
}

type scanBuffers struct {
	reader *bufio.Reader
	record []byte
}

var spareBuffers = sync.Pool{New: func() any { return &scanBuffers{reader: bufio.NewReaderSize(nil, 32<<10)} }}

// scan offers records to take until it declines one, and returns the cursor before that one. It
// also stops at a record that is not whole: one being written, or torn by a crash.
func (s *Spool) scan(at Cursor, take func(kind, []byte) (bool, error)) (Cursor, error) {
	buffers := spareBuffers.Get().(*scanBuffers)
	defer spareBuffers.Put(buffers)
	buffers.reader.Reset(io.NewSectionReader(s.file, at.offset, math.MaxInt64-at.offset))
	for {
		record, err := buffers.next()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return at, nil
		} else if err != nil {
			return at, err
		}
		k := kind(record[8])
		if taken, err := take(k, record[headerSize:]); err != nil || !taken {
			return at, err
		}
		at.offset += int64(len(record))
		if k == kindFrame {
			at.Frames++
		}
	}
}

func (b *scanBuffers) next() ([]byte, error) {
	header, err := b.reader.Peek(headerSize)
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint32(header[4:])
	if length > maxPayload {
		return nil, io.ErrUnexpectedEOF
	}
	size := headerSize + int(length)
	b.record = slices.Grow(b.record[:0], size)[:size]
	if _, err := io.ReadFull(b.reader, b.record); err != nil {
		return nil, err
	}
	if binary.LittleEndian.Uint32(b.record) != crc32.Checksum(b.record[4:], castagnoli) {
		return nil, io.ErrUnexpectedEOF
	}
	return b.record, nil
}
