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

// A trace is one job's own account of itself.
type trace struct {
	id                  int64
	request, step, node string
	// first and last are the places of its first and last marks. It ran at least from one to the other.
	first, last int
	starts      int
	pids        []int
	// version is that of the git project in which it ran.
	version int
	// ended says that it came to its end, and exited with code. Otherwise it printed at least so many lines.
	ended         bool
	code, printed int
}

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
	var value int
	read := trace{first: m.lines}
	if _, err := fmt.Sscan(line, &kind, &value, &read.id, &read.request, &read.step, &read.node); err != nil {
		panic(fmt.Sprintf("cannot read the mark %q: %v", line, err))
	}
	traces := m.traces[read.request]
	i := slices.IndexFunc(traces, func(t trace) bool { return t.id == read.id })
	if i < 0 {
		i, traces = len(traces), append(traces, read)
	}
	m.traces[read.request] = traces
	t := &traces[i]
	t.last = m.lines
	switch kind {
	case "start":
		t.starts, t.pids = t.starts+1, append(t.pids, value)
	case "child":
		t.pids = append(t.pids, value)
	case "version":
		t.version = value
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
