package service

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outlast-run/outlast/internal/journal"
)

func TestAReaderIsJudgedByTimeNotByCount(t *testing.T) {
	const perSecond = 1 << 30
	for late, keepsUp := range map[int64]bool{0: true, 5: true, 30: false} {
		var p pace
		for second := int64(100); second < 10_000; second++ {
			keptUp := p.keptUp(journal.Position((second-late)*perSecond), journal.Position(second*perSecond), time.Unix(second, 0))
			if second > 120 && !assert.Equal(t, keepsUp, keptUp, "%d s late, at %d s", late, second) {
				break
			}
		}
	}
}

func TestAStuckReaderCostsLittleAndRecoversAtOnce(t *testing.T) {
	var p pace
	const day = 86_400
	for second := range int64(day) {
		p.keptUp(1, 2, time.Unix(second, 0))
	}
	assert.Less(t, len(p.goals), 500)
	assert.True(t, p.keptUp(2, 3, time.Unix(day, 0)))
}
