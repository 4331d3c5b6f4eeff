package recurrence

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLimitsOfARule(t *testing.T) {
	const daily = "DTSTART:20270104T000000Z RRULE:FREQ=DAILY"
	for refusal, text := range map[string]func(past int) string{
		"the limit is 20": func(past int) string { return daily + strings.Repeat(" EXRULE:FREQ=YEARLY", 19+past) },
		"the limit is 16384": func(past int) string {
			return strings.Replace(daily, " ", strings.Repeat(" ", 16<<10-len(daily)+1+past), 1)
		},
		"a COUNT from 1 to 10000": func(past int) string { return fmt.Sprint(daily, ";COUNT=", 10_000+past) },
		"from 1970 to 2399":       func(past int) string { return fmt.Sprintf("DTSTART:%d0104T000000Z RRULE:FREQ=DAILY", 2399+past) },
	} {
		_, err := Parse(Spec{RRule: text(0)})
		assert.NoError(t, err, refusal)
		_, err = Parse(Spec{RRule: text(1)})
		assert.ErrorContains(t, err, refusal)
	}
}
