//go:build linux

package probe

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// These keep a node's record small.
const (
	maxAttributes = 64
	maxValue      = 256
	maxFailure    = 500
	// maxEncoded is for the attributes of all probes. The rest of a profile then fits in what the server takes.
	maxEncoded = 128 << 10
)

var number = regexp.MustCompile(`^[+-]?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)

// valueOf reads true, false, a number or text. Quotes make anything text.
func valueOf(text string) json.RawMessage {
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		return json.RawMessage(lower)
	}
	if number.MatchString(text) {
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return encode(whole)
		}
		if fraction, _ := strconv.ParseFloat(text, 64); !math.IsInf(fraction, 0) && strings.ContainsAny(text, ".eE") {
			// It stays a fraction even if it is whole, or a condition's arithmetic would work only some of the time.
			if written := encode(fraction); bytes.ContainsAny(written, ".e") {
				return written
			}
			return append(encode(fraction), ".0"...)
		}
	}
	return encode(unquote(text))
}

func unquote(text string) string {
	if unquoted, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		return unquoted
	}
	return text
}

// encode is for the types that JSON can always hold.
func encode[T int64 | float64 | string | attributes](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// truthOf reads a word that asks for a drain, or for none.
func truthOf(word string) (drain, known bool) {
	switch strings.ToLower(word) {
	case "true", "yes", "on", "1", "drain":
		return true, true
	case "false", "no", "off", "0", "resume":
		return false, true
	}
	return false, false
}

func clip(text string, most int) string {
	if len(text) > most {
		text = text[:most] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
