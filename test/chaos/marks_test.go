package chaos

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// marks reads the file to which every job appends what it does. The order of its lines is the order
// in which things happened, so no check needs a clock.
type marks struct {
	mu      sync.Mutex
	file    *bufio.Reader
	partial []byte
	lines   int
	// traces are by request, in the order of their starts.
	traces map[string][]trace
}

// A trace is one process's own account of itself. A job that is retried leaves one for each attempt.
type trace struct {
	id                  int64
	request, step, node string
	// first and last are the places of its first and last marks. It ran at least from one to the other.
	first, last int
	// try counts from 1 how often a step that fails at first has run for this request.
	try int
	// pids begins with its own.
	pids []int
	// version is that of the git project in which it ran.
	version int
	// These are the jobs that made its inventory, and the artifact that it was given.
	listedBy, inherited int64
	// ended says that it came to its end, and exited with code. Otherwise it printed at least so many lines.
	ended         bool
	code, printed int
}

func (t trace) started() bool   { return t.first > 0 }
func (t trace) succeeded() bool { return t.ended && t.code == 0 }
func (t trace) failed() bool    { return t.ended && t.code != 0 }

func newMarks(t *testing.T, path string) *marks {
	file, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return &marks{file: bufio.NewReader(file), traces: map[string][]trace{}}
}

// of returns the traces of the jobs that one launch has led to so far.
func (m *marks) of(request string) []trace {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read()
	return slices.Clone(m.traces[request])
}

// now returns a place that all later marks follow.
func (m *marks) now() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read()
	return m.lines
}

func (m *marks) all() (all []trace) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read()
	for _, traces := range m.traces {
		all = append(all, traces...)
	}
	slices.SortFunc(all, func(a, b trace) int { return a.first - b.first })
	return all
}

func (m *marks) read() {
	for {
		piece, err := m.file.ReadBytes('\n')
		if m.partial = append(m.partial, piece...); err != nil {
			return
		}
		m.add(string(m.partial))
		m.partial = nil
	}
}

func (m *marks) add(line string) {
	m.lines++
	var kind string
	var value, pid int
	read := trace{first: m.lines}
	if _, err := fmt.Sscan(line, &kind, &value, &pid, &read.id, &read.request, &read.step, &read.node); err != nil {
		panic(fmt.Sprintf("cannot read the mark %q: %v", line, err))
	}
	traces := m.traces[read.request]
	i := slices.IndexFunc(traces, func(t trace) bool { return t.id == read.id && t.pids[0] == pid })
	if kind == "start" {
		read.try, read.pids = value, []int{pid}
		i, traces = len(traces), append(traces, read)
	}
	m.traces[read.request] = traces
	t := &traces[i]
	t.last = m.lines
	switch kind {
	case "child":
		t.pids = append(t.pids, value)
	case "version":
		t.version = value
	case "listed-by":
		t.listedBy = int64(value)
	case "inherited":
		t.inherited = int64(value)
	case "stop":
		t.printed = value
	case "end":
		t.ended, t.code = true, value
	}
}

// alive returns those of its processes that still run. A process id may have been used again.
func (t trace) alive(dir string) []int {
	return slices.DeleteFunc(slices.Clone(t.pids), func(pid int) bool {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		return !bytes.Contains(environment, fmt.Appendf(nil, "OUTLAST_JOB_ID=%d\x00", t.id)) || !bytes.Contains(environment, []byte(dir+"/"))
	})
}
