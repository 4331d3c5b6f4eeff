// Package archive stores a folder as a tar file compressed with zstd. The same tree always gives the
// same bytes, so an archive's digest names its content.
package archive

import (
	"errors"
	"fmt"
	"io"
)

// MaxSize bounds an archive, both packed and as a tar file.
const MaxSize = 1 << 30

const (
	// maxEntries bounds the memory of a Listing.
	maxEntries = 500_000
	// Linux's limits on a path or a link, and on each part of a path.
	maxPath, maxPart = 4095, 255
	// A tar file has a block for each header, and fills up the last block of each file.
	block = 512
)

// ErrTooLarge is in the error for an archive or a folder that is past a limit.
var ErrTooLarge = errors.New("too large")

var (
	errSize    = fmt.Errorf("%w: an archive takes at most 1 GiB as a tar file; move out what jobs do not need", ErrTooLarge)
	errEntries = fmt.Errorf("%w: an archive holds at most 500,000 files and folders; move out what jobs do not need", ErrTooLarge)
)

// A tally adds up entries by their headers, so that too much is refused before it is read.
type tally struct {
	bytes, entries int64
}

func (t *tally) add(name, link string, size int64) error {
	if max(len(name), len(link)) > maxPath {
		return fmt.Errorf("%w: a path or a link in an archive has at most %d bytes; shorten that of %.80q", ErrTooLarge, maxPath, name)
	}
	if t.bytes += block + (min(size, MaxSize)+block-1)/block*block; t.bytes > MaxSize {
		return errSize
	}
	// Very long names count as several entries, as they take the memory of several.
	t.entries += 1 + int64(len(name)+len(link))/512
	if t.entries > maxEntries {
		return errEntries
	}
	return nil
}

// A limitedReader fails after MaxSize bytes, where io.LimitedReader would feign an end.
type limitedReader struct {
	io.Reader
	count int64
}

func (r *limitedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.count += int64(n); r.count > MaxSize {
		return 0, errSize
	}
	return n, err
}

type limitedWriter struct {
	io.Writer
	count int64
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	if w.count += int64(len(p)); w.count > MaxSize {
		return 0, errSize
	}
	return w.Writer.Write(p)
}
