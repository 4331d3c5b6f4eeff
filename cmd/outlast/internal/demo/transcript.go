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

	mu    sync.Mutex
	shown []byte
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shown = append(t.shown, data...)
	return t.File.Write(data)
}

// shows returns the condition that text has been shown.
func (t *transcript) shows(text string) func() bool {
	return func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return bytes.Contains(t.shown, []byte(text))
	}
}
