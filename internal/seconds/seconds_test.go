package seconds

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]int32{
		"0": 0, "0d": 0, " 90 ": 90, "90s": 90, "5M": 300, "1h 30m": 5400, "1.5h": 5400, "2000ms": 2,
		"7d": 604_800, "1d12h": 129_600, "1.5D": 129_600, "24855d": 2_147_472_000, "2147483647": math.MaxInt32,
	} {
		got, err := Parse(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for want, texts := range map[error][]string{
		errMalformed: {"", " ", "d", "-1", "-5m", "1d-1h", "1.5", "1 30", "1d30", "1h1d", "1500ms", "2w", "7 days", "1e3"},
		errTooLong:   {"2147483648", "24856d", "24855d4h", "106752d", "99999999999999999999d", "1d2562047h"},
	} {
		for _, text := range texts {
			_, err := Parse(text)
			assert.Equal(t, want, err, text)
		}
	}
}
