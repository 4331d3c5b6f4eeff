//go:build linux

package probe

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxLine = 4 << 10
	// A hook may print floodBurst bytes at once, and floodRate a second from then on.
	floodBurst, floodRate = 256 << 10, 64 << 10
)

var (
	assignment = regexp.MustCompile(`^([A-Za-z]\w{0,63})\s*=\s*(.*)$`)
	separator  = regexp.MustCompile(`(?i)^-\s*(update\s*:\s*(true|false))?$`)

	errFlood = errors.New("it floods its output; print only attributes there, and at most 64 KiB a second")
)

// output reads what a hook prints, one set of attributes after another.
type output struct {
	// finish takes each set, or else what was wrong with it. It returns why the set was not published.
	finish func(answer, error) error
	// abort stops the hook.
	abort func(error)

	budget  *rate.Limiter
	partial []byte
	lines   int
	set     answer
	flaw    error
	// settled says that a set has been finished, and no line has come since. last is that set's flaw.
	settled bool
	last    error
}

func newOutput(finish func(answer, error) error, abort func(error)) *output {
	return &output{finish: finish, abort: abort, budget: rate.NewLimiter(floodRate, floodBurst), set: answer{attributes: attributes{}}}
}

func (o *output) Write(data []byte) (int, error) {
	if !o.budget.AllowN(time.Now(), len(data)) {
		o.abort(errFlood)
		return 0, errFlood
	}
	for piece := range bytes.Lines(data) {
		// The rest of a line that is too long is not worth keeping.
		o.partial = append(o.partial, piece[:min(len(piece), maxLine+1-len(o.partial))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			o.endLine()
		}
	}
	return len(data), nil
}

// close is for a hook that has exited with 0. It returns what was wrong with the last set.
func (o *output) close() error {
	if o.endLine(); !o.settled {
		o.endSet()
	}
	return o.last
}

func (o *output) endLine() {
	line, tooLong := strings.TrimSpace(strings.TrimPrefix(string(o.partial), "\uFEFF")), len(o.partial) > maxLine
	o.partial = o.partial[:0]
	o.lines++
	switch {
	case line == "" || line[0] == '#':
	case tooLong:
		o.settled, o.flaw = false, cmp.Or(o.flaw, fmt.Errorf("its line %d is longer than 4 KiB; print less", o.lines))
	case separator.MatchString(line):
		o.endSet()
	default:
		if o.settled = false; o.flaw == nil {
			if err := o.assign(line); err != nil {
				o.flaw = fmt.Errorf("its line %d, %.60q, %w", o.lines, line, err)
			}
		}
	}
}

func (o *output) assign(line string) error {
	parts := assignment.FindStringSubmatch(line)
	if parts == nil {
		return errors.New("is not `Name = value`, `-` or `- update:true`; print anything else to stderr")
	}
	name, text := parts[1], parts[2]
	if strings.EqualFold(name, "DrainReason") {
		o.set.reason = clip(unquote(text), maxValue)
		return nil
	}
	if len(text) > maxValue {
		return fmt.Errorf("has a value of more than %d bytes; shorten it", maxValue)
	}
	value := valueOf(text)
	if strings.EqualFold(name, "Drain") {
		drain, known := truthOf(unquote(text))
		if !known {
			return errors.New("is neither `Drain = true` nor `Drain = false`; give a reason as `DrainReason = text`")
		}
		name, value, o.set.drain = "Drain", valueOf(fmt.Sprint(drain)), &drain
	}
	if o.set.attributes[name] = value; len(o.set.attributes) > maxAttributes {
		return fmt.Errorf("is past the limit of %d attributes; print fewer", maxAttributes)
	}
	return nil
}

func (o *output) endSet() {
	o.last = o.finish(o.set, o.flaw)
	o.set, o.flaw, o.settled = answer{attributes: attributes{}}, nil, true
}
