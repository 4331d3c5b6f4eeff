package vars

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxDigits is where Python stops converting integers. It also bounds our own work, which is
// quadratic in the digits.
const maxDigits = 4300

// The forms of YAML 1.1 that PyYAML knows. Unlike the standard, it wants a point in every float and
// a sign on every exponent, and does not take y and n for booleans.
const (
	digits    = `[0-9][0-9_]*`
	sixtieths = `(:[0-5]?[0-9])+`
	exponent  = `([eE][-+][0-9]+)?`
)

var (
	yamlInteger = regexp.MustCompile(`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(` + sixtieths + `)?)$`)
	yamlFloat   = regexp.MustCompile(`^([-+]?` + digits + `(\.[0-9_]*` + exponent + `|` + sixtieths + `\.[0-9_]*)|\.` + digits + exponent +
		`|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	yamlTimestamp = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)` +
		`(?:(?:[Tt]|[ \t]+)(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(?:[ \t]*(Z|([-+])(\d\d?)(?::(\d\d))?))?)?$`)
)

// plainKind is the type of a scalar that has neither quotes nor a tag.
func plainKind(text string) kind {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return null
	case "yes", "Yes", "YES", "no", "No", "NO", "on", "On", "ON", "off", "Off", "OFF",
		"true", "True", "TRUE", "false", "False", "FALSE":
		return boolean
	}
	switch {
	case strings.IndexByte("+-.0123456789", text[0]) < 0:
		return str
	case yamlInteger.MatchString(text):
		return integer
	case yamlFloat.MatchString(text):
		return float
	// A date without a time needs two digits for its month and day.
	case len(text) >= len(time.DateOnly) && yamlTimestamp.MatchString(text):
		return timestamp
	}
	return str
}

// yamlScalar reads text as a value of kind k.
func yamlScalar(k kind, text string) (value, *SyntaxError) {
	switch k {
	case null:
		return nullValue, nil
	case boolean:
		return readBoolean(text)
	case integer:
		return readInteger(text)
	case float:
		return readFloat(text)
	case timestamp:
		return readTimestamp(text)
	case binary:
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if err != nil {
			return value{}, invalid("base64")
		}
		text = base64.StdEncoding.EncodeToString(data)
	}
	return value{kind: k, text: text}, nil
}

// invalid leaves the value out, as it may be a secret.
func invalid(what string) *SyntaxError {
	return &SyntaxError{
		Cause:  "a value is read as " + what + ", but is not valid as that",
		Remedy: "correct it, or put it in quotes and without a tag if it is text",
	}
}

func tooManyDigits() *SyntaxError {
	return &SyntaxError{Cause: fmt.Sprintf("an integer has more than %d digits", maxDigits), Remedy: "put it in quotes"}
}

func readBoolean(text string) (value, *SyntaxError) {
	switch strings.ToLower(text) {
	case "yes", "on", "true":
		return trueValue, nil
	case "no", "off", "false":
		return falseValue, nil
	}
	return value{}, invalid("a boolean")
}

// unsigned drops a number's underscores and sign.
func unsigned(text string) (magnitude string, negative bool) {
	text = strings.ReplaceAll(text, "_", "")
	if magnitude, negative = strings.CutPrefix(text, "-"); negative {
		return magnitude, true
	}
	return strings.TrimPrefix(text, "+"), false
}

func readInteger(text string) (value, *SyntaxError) {
	text, negative := unsigned(text)
	if len(text) > maxDigits {
		return value{}, tooManyDigits()
	}
	// Base 0 follows the prefixes 0b, 0x and 0, which a number in base 60 does not have.
	base := 0
	if strings.Contains(text, ":") {
		base = 10
	}
	var sum, place big.Int
	for part := range strings.SplitSeq(text, ":") {
		if _, ok := place.SetString(part, base); !ok {
			return value{}, invalid("an integer")
		}
		sum.Mul(&sum, big.NewInt(60)).Add(&sum, &place)
	}
	if negative {
		sum.Neg(&sum)
	}
	if text = sum.String(); len(text) > maxDigits {
		return value{}, tooManyDigits()
	}
	return value{kind: integer, text: text}, nil
}

func readFloat(text string) (value, *SyntaxError) {
	text, negative := unsigned(strings.ToLower(text))
	if text == ".inf" || text == ".nan" {
		text = text[1:]
	}
	// Summing from the right, with no fused multiply-add, rounds as PyYAML does.
	sum, weight := 0.0, 1.0
	for _, part := range slices.Backward(strings.Split(text, ":")) {
		f, err := strconv.ParseFloat(part, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return value{}, invalid("a float")
		}
		sum += float64(f * weight)
		weight *= 60
	}
	if negative {
		sum = -sum
	}
	return floatValue(sum), nil
}

// readTimestamp spells a date or time as Python's isoformat does.
func readTimestamp(text string) (value, *SyntaxError) {
	m := yamlTimestamp.FindStringSubmatch(text)
	if m == nil {
		return value{}, invalid("a date")
	}
	hour, fraction, zone, zoneSign := m[4], m[7], m[8], m[9]
	number := func(group int) int {
		n, _ := strconv.Atoi(m[group])
		return n
	}
	text = fmt.Sprintf("%04d-%02d-%02dT%02d:%02d:%02d", number(1), number(2), number(3), number(4), number(5), number(6))
	offset := number(10)*60 + number(11)
	if _, err := time.Parse("2006-01-02T15:04:05", text); err != nil || number(1) == 0 || offset >= 24*60 {
		return value{}, invalid("a date")
	}
	if hour == "" {
		text = text[:len(time.DateOnly)]
	}
	if micros := (fraction + "000000")[:6]; micros != "000000" {
		text += "." + micros
	}
	if zone != "" {
		if offset == 0 {
			zoneSign = "+"
		}
		text += fmt.Sprintf("%s%02d:%02d", zoneSign, offset/60, offset%60)
	}
	return value{kind: timestamp, text: text}, nil
}
