// Package readerror tells a failure to get some bytes from a fault in them, which a decoder's own
// error does not. The first is worth another try, and the second never is.
package readerror

import (
	"errors"
	"io"
)

// Watcher is a reader that remembers its failure.
type Watcher struct {
	io.Reader
	// Err is the last error of Reader, other than io.EOF.
	Err error
}

func (w *Watcher) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.Err = err
	}
	return n, err
}
