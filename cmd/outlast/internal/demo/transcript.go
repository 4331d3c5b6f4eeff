package demo

import (
	"bytes"
	"os"
	"sync"
)

// transcript is standard output that remembers, so that the tour can take its cues from what the
// audience has seen. It embeds the file for a terminal to be known as one.
type transcript struct {
	*os.File
	// failed is told when there is no audience left.
	failed func(error)

	mu    sync.Mutex
	shown []byte
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shown = append(t.shown, data...)
	n, err := t.File.Write(data)
	if err != nil {
		t.failed(err)
	}
	return n, err
}

// shows returns the condition that text has been shown.
func (t *transcript) shows(text string) func() bool {
	return func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return bytes.Contains(t.shown, []byte(text))
	}
}
