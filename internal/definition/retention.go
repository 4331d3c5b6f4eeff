package definition

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// retentionUnits has no m, which could be meant as months.
var retentionUnits = map[string]time.Duration{"d": 24 * time.Hour, "h": time.Hour, "s": time.Second}

// Retention reads an Installation's. It returns 0, which is for ever, for none.
func Retention(text string) (time.Duration, error) {
	word := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if word == "" {
		return 0, nil
	}
	count, err := strconv.ParseInt(word[:len(word)-1], 10, 64)
	unit := retentionUnits[word[len(word)-1:]]
	if err != nil || unit == 0 || count < 1 || count > math.MaxInt64/int64(unit) {
		return 0, fmt.Errorf("%.40q is no period; give a whole number with d, h or s, such as 90d, or leave it out to keep everything", text)
	}
	return time.Duration(count) * unit, nil
}
