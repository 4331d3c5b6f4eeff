package job

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

var now = time.Unix(1, 0)

func TestAJobHasOneFinalStatus(t *testing.T) {
	for _, final := range []Status{Successful, Failed, Error, Canceled} {
		j := &storev1.Job{Status: Running}
		require.NoError(t, End(j, final, "first", now))
		assert.Error(t, End(j, Failed, "second", now))
		assert.Error(t, Withdraw(j, "late", now))
		assert.Error(t, Start(j, nil, now))
		assert.False(t, Cancel(j, "admin", now))
		assert.Equal(t, final, j.Status)
		assert.Equal(t, "first", j.Explanation)
	}
}

func TestTheClaimIsThePointOfNoReturn(t *testing.T) {
	j := &storev1.Job{Status: Pending}
	require.NoError(t, Assign(j, &storev1.Attempt{Id: "a"}, now))
	require.NoError(t, Withdraw(j, "the node left", now))
	require.NoError(t, Assign(j, &storev1.Attempt{Id: "b"}, now))
	require.NoError(t, Start(j, &storev1.Claim{Nonce: "n"}, now))

	assert.Error(t, Withdraw(j, "too late", now))
	assert.True(t, Cancel(j, "admin", now))
	assert.True(t, Active(j), "it holds its capacity until its node confirms")
}

func TestARecordStaysSmall(t *testing.T) {
	j := &storev1.Job{Status: Running}
	Note(j, EventLaunched, "first", now)
	for range 1000 {
		Note(j, EventNote, "again", now)
	}
	require.NoError(t, End(j, Failed, "x"+strings.Repeat("é", 10_000), now))
	assert.Len(t, j.Timeline, maxTimeline)
	assert.Equal(t, []string{"first", "failed"}, []string{j.Timeline[0].Message, j.Timeline[maxTimeline-1].Message})
	assert.True(t, len(j.Explanation) < 2*maxText && utf8.ValidString(j.Explanation))
}
