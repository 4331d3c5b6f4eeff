package follow

import (
	"bytes"
	"math"
	"sync"
	"time"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
)

const (
	// A node's unfinished line waits this long, or until it is this large, for its end. Shown at once,
	// it would often be cut in two by another node's.
	linePatience = 300 * time.Millisecond
	maxHeldBytes = 64 << 10

	maxLabelWidth = 28
)

var (
	newline    = []byte("\n")
	labelTones = []display.Tone{display.Cyan, display.Magenta, display.Blue, display.Yellow}
)

// console keeps apart, on one terminal, the output of several jobs and the remarks about them.
type console struct {
	out, remarks *display.Screen
	shared       bool

	mu         sync.Mutex
	midLine    *lane // whose line out ends in the middle of
	labelWidth int
	labels     int
}

func newConsole(out, remarks *display.Screen) *console {
	return &console{out: out, remarks: remarks, shared: out.Shares(remarks)}
}

func (c *console) remark(spans ...display.Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remarkLocked(spans...)
}

func (c *console) remarkLocked(spans ...display.Span) {
	if c.shared && c.midLine != nil {
		c.remarks.Line()
		c.midLine = nil
	}
	c.remarks.Line(spans...)
}

// heading writes a line of our own among the output.
func (c *console) heading(spans ...display.Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLine()
	c.out.Line(spans...)
}

func (c *console) endLine() {
	if c.midLine != nil {
		c.out.Line()
		c.midLine = nil
	}
}

// lane is one job's way to the console. With a label, each of its lines starts with that. With
// none, its output gets not a byte added.
type lane struct {
	console *console
	label   display.Span
	labeled bool

	// These are guarded by the console's mutex.
	filter display.ColorFilter
	held   []byte
	timer  *time.Timer
	// taken counts the bytes written to the lane, and due are the remarks that wait for more of them.
	taken int64
	due   []dueRemark
}

type dueRemark struct {
	offset int64
	spans  []display.Span
}

func (c *console) plainLane() *lane { return &lane{console: c} }

func (c *console) labeledLane(label string) *lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &lane{console: c, label: labelTones[c.labels%len(labelTones)].Text(label), labeled: true}
	c.labels++
	c.labelWidth = max(c.labelWidth, min(l.label.Width(), maxLabelWidth))
	return l
}

// remark says something about the lane's job, after a mark of one character.
func (l *lane) remark(spans ...display.Span) { l.remarkLines(spans) }

// remarkLines lets no other lane come between its lines.
func (l *lane) remarkLines(lines ...[]display.Span) {
	l.console.mu.Lock()
	defer l.console.mu.Unlock()
	for _, spans := range lines {
		l.remarkLocked(spans)
	}
}

func (l *lane) remarkLocked(spans []display.Span) {
	if l.labeled {
		spans = append([]display.Span{l.label.Pad(l.console.labelWidth), display.Plain.Text(" ")}, spans...)
	}
	l.console.remarkLocked(spans...)
}

// remarkAt holds a remark back until so many bytes of output have been shown. Offsets may not fall.
func (l *lane) remarkAt(offset int64, spans ...display.Span) {
	l.console.mu.Lock()
	defer l.console.mu.Unlock()
	l.due = append(l.due, dueRemark{offset, spans})
	l.sayDue(l.taken)
}

func (l *lane) sayDue(upTo int64) {
	for len(l.due) > 0 && l.due[0].offset <= upTo {
		l.flush()
		l.remarkLocked(l.due[0].spans)
		l.due = l.due[1:]
	}
}

func (l *lane) write(data []byte) error {
	l.console.mu.Lock()
	defer l.console.mu.Unlock()
	for len(data) > 0 {
		size := int64(len(data))
		if len(l.due) > 0 {
			size = min(size, l.due[0].offset-l.taken)
		}
		l.take(data[:size])
		data, l.taken = data[size:], l.taken+size
		l.sayDue(l.taken)
	}
	return l.console.out.Err()
}

func (l *lane) take(data []byte) {
	c := l.console
	if !c.out.Colored {
		data = l.filter.Filter(data)
	}
	l.held = append(l.held, data...)
	ready := bytes.LastIndexByte(l.held, '\n') + 1
	if !l.labeled || len(l.held)-ready > maxHeldBytes {
		ready = len(l.held)
	}
	l.release(ready)
	if len(l.held) > 0 && l.timer == nil {
		l.timer = time.AfterFunc(linePatience, l.releaseAll)
	}
}

func (l *lane) releaseAll() {
	l.console.mu.Lock()
	defer l.console.mu.Unlock()
	l.release(len(l.held))
}

// close shows whatever is still held.
func (l *lane) close() {
	l.console.mu.Lock()
	defer l.console.mu.Unlock()
	l.flush()
	l.sayDue(math.MaxInt64)
	l.held = nil
}

func (l *lane) flush() {
	l.held = append(l.held, l.filter.Rest()...)
	l.release(len(l.held))
	if l.labeled && l.console.midLine == l {
		l.console.endLine()
	}
}

// release shows the first n held bytes.
func (l *lane) release(n int) {
	if n == 0 {
		return
	}
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	c, data := l.console, l.held[:n]
	if c.midLine != l {
		c.endLine()
	}
	if l.labeled {
		data = l.withLabels(data)
	}
	_, _ = c.out.Write(data) // the screen keeps the failure
	c.midLine = l
	if bytes.HasSuffix(data, newline) {
		c.midLine = nil
	}
	l.held = append(l.held[:0], l.held[n:]...)
}

func (l *lane) withLabels(data []byte) []byte {
	c := l.console
	label := l.label.Pad(c.labelWidth)
	prefix := c.out.Render(label, display.Dim.Text(" │ "))
	room := c.out.Columns() - label.Width() - len(" | ")
	var labeled []byte
	continues := c.midLine == l
	for line := range bytes.Lines(data) {
		if !continues {
			labeled, line = append(labeled, prefix...), fitBanner(line, room)
		}
		labeled, continues = append(labeled, line...), false
	}
	return labeled
}

// fitBanner drops stars from one of Ansible's banners, which the label would make wrap on a terminal.
func fitBanner(line []byte, room int) []byte {
	const fewestStars = 3
	banner, whole := bytes.CutSuffix(line, newline)
	title := bytes.TrimRight(banner, "*")
	keep := max(room, len(title)+fewestStars)
	if room <= 0 || !whole || keep >= len(banner) || !bytes.HasSuffix(title, []byte(" ")) {
		return line
	}
	return append(banner[:keep:keep], '\n')
}
