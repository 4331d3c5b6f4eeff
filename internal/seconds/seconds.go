// Package seconds reads a length of time as people write it, in manifests and in flags.
package seconds

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"
)

var (
	errMalformed = errors.New("not a whole number of seconds; write a number, or a duration such as 90s, 5m, 1h30m or 7d")
	errTooLong   = errors.New("out of range; the most is 24855d")

	bareNumber = regexp.MustCompile(`^[0-9]+$`)
	duration   = regexp.MustCompile(`^(?:([0-9]+(?:\.[0-9]+)?)d)?((?:[0-9]+(?:\.[0-9]+)?(?:h|ms|m|s))*)$`)
)

// Parse takes a number of seconds, or a duration such as 90s, 1h30m or 7d, in which a day has 24 hours.
func Parse(text string) (int32, error) {
	word := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if !HasUnit(text) {
		word += "s"
	}
	parts := duration.FindStringSubmatch(word)
	if parts == nil || word == "" {
		return 0, errMalformed
	}
	// The days are read as hours, which the library knows. With the form checked, it refuses only what overflows.
	days, daysErr := time.ParseDuration("0" + parts[1] + "h")
	rest, restErr := time.ParseDuration("0s" + parts[2])
	const most = math.MaxInt32 * time.Second
	if daysErr != nil || restErr != nil || days > most/24 || rest > most-24*days {
		return 0, errTooLong
	}
	total := 24*days + rest
	if total%time.Second != 0 {
		return 0, errMalformed
	}
	return int32(total / time.Second), nil
}

// HasUnit is false for a bare number, for those who cannot be sure that it means seconds.
func HasUnit(text string) bool { return !bareNumber.MatchString(strings.TrimSpace(text)) }

// Flag is a time.Duration as the value of a flag.
type Flag time.Duration

// Set reads what Parse does.
func (f *Flag) Set(text string) error {
	count, err := Parse(text)
	*f = Flag(time.Duration(count) * time.Second)
	return err
}

func (f *Flag) String() string {
	if *f == 0 {
		return "0" // Help leaves this default out.
	}
	return time.Duration(*f).String()
}

// Type names the value in --help.
func (*Flag) Type() string { return "TIME" }
