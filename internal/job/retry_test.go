package job

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

func startAttempt(t *testing.T, j *storev1.Job) *storev1.Job {
	require.NoError(t, Assign(j, &storev1.Attempt{Id: fmt.Sprint(len(j.EarlierAttempts))}, now))
	require.NoError(t, Start(j, &storev1.Claim{}, now))
	return j
}

func TestRetriesBackOffAndRunOut(t *testing.T) {
	j := &storev1.Job{Status: Pending, Retry: &storev1.RetryPolicy{Retries: 8, Delay: 1}}
	var waits []time.Duration
	for !Ended(j.Status) {
		if require.NoError(t, EndAttempt(startAttempt(t, j), Failed, "it broke", now)); j.Status == Pending {
			waits = append(waits, j.NotBefore.AsTime().Sub(now)/time.Second)
		}
	}
	assert.Equal(t, []time.Duration{1, 2, 4, 8, 16, 32, 64, 64}, waits)
	assert.Equal(t, Failed, j.Status)
	assert.Equal(t, []string{"0", "1", "2", "3", "4", "5", "6", "7", "8"}, Attempts(j))
}

func TestWhatIsNeverRetried(t *testing.T) {
	for name, end := range map[string]func(*storev1.Job) error{
		"a success":                  func(j *storev1.Job) error { return EndAttempt(j, Successful, "", now) },
		"a failure during a cancel":  func(j *storev1.Job) error { Cancel(j, "admin", now); return EndAttempt(j, Failed, "", now) },
		"one that may still be live": func(j *storev1.Job) error { return GiveUp(j, "its node is gone", now) },
	} {
		j := startAttempt(t, &storev1.Job{Status: Pending, Retry: &storev1.RetryPolicy{Retries: 3}})
		require.NoError(t, end(j))
		assert.True(t, Ended(j.Status), name)
	}
}
