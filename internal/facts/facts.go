// Package facts is the format of an inventory's fact cache, and of what a job changed in one.
//
// It is a line that gives the version, then one zstd stream of entries, sorted by host. An entry is a
// host's name and its facts, each after its length as a uvarint. The facts are a JSON object; an
// entry with none says that the host's facts were cleared.
package facts

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/klauspost/compress/zstd"

	"github.com/outlast-run/outlast/internal/readerror"
)

// MaxEntry bounds a host's facts, and with that the memory that reading takes.
const MaxEntry = 16 << 20

const (
	header = "outlast facts 1\n"
	window = 1 << 20
)

// ErrFormat is in the error for content that is damaged, or of a version that this program does not
// know. Reading it again will not help.
var ErrFormat = errors.New("not a fact cache that this version of Outlast reads")

// An Entry is one host's facts.
type Entry struct {
	Host string
	// Facts is a JSON object, or empty if the host's facts were cleared.
	Facts []byte
}

// Write stores entries, which must be sorted by host. It stops at the first error among them.
func Write(to io.Writer, entries iter.Seq2[Entry, error]) error {
	if _, err := io.WriteString(to, header); err != nil {
		return err
	}
	packed, err := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithZeroFrames(true))
	if err != nil {
		return err
	}
	var previous string
	var buffer []byte
	for entry, err := range entries {
		switch {
		case err != nil:
			return err
		case entry.Host <= previous:
			return fmt.Errorf("the facts of %q come after those of %q", entry.Host, previous)
		case len(entry.Facts) > MaxEntry:
			return fmt.Errorf("the facts of %s take %d bytes, and the limit is %d MiB", entry.Host, len(entry.Facts), MaxEntry>>20)
		}
		previous = entry.Host
		buffer = appendField(appendField(buffer[:0], []byte(entry.Host)), entry.Facts)
		if _, err := packed.Write(buffer); err != nil {
			return err
		}
	}
	return packed.Close()
}

func appendField(buffer, field []byte) []byte {
	return append(binary.AppendUvarint(buffer, uint64(len(field))), field...)
}

// Read yields the entries in order. An error is the last thing that it yields.
func Read(from io.Reader) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		source := &readerror.Watcher{Reader: from}
		err := read(source, func(entry Entry) bool { return yield(entry, nil) })
		if err != nil && source.Err != nil {
			yield(Entry{}, source.Err)
		} else if err != nil {
			yield(Entry{}, fmt.Errorf("%w: %w", ErrFormat, err))
		}
	}
}

func read(from io.Reader, more func(Entry) bool) error {
	// The first byte of the stream too, as zstd takes no input at all for an empty stream.
	buffered := bufio.NewReader(from)
	if start, err := buffered.Peek(len(header) + 1); err != nil || string(start[:len(header)]) != header {
		return fmt.Errorf("it begins with %q", start)
	}
	if _, err := buffered.Discard(len(header)); err != nil {
		return err
	}
	packed, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return err
	}
	defer packed.Close()
	fields := bufio.NewReader(packed)
	for previous := ""; ; {
		if _, err := fields.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		host, err := readField(fields)
		if err != nil {
			return err
		}
		entry := Entry{Host: string(host)}
		if entry.Host <= previous {
			return errors.New("its hosts are out of order")
		}
		if entry.Facts, err = readField(fields); err != nil || !more(entry) {
			return err
		}
		previous = entry.Host
	}
}

func readField(from *bufio.Reader) ([]byte, error) {
	size, err := binary.ReadUvarint(from)
	if err != nil || size == 0 {
		return nil, err
	}
	if size > MaxEntry {
		return nil, fmt.Errorf("it has an entry of %d bytes", size)
	}
	field := make([]byte, size)
	_, err = io.ReadFull(from, field)
	return field, err
}
