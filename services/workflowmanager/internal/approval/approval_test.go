package approval

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var (
	deadline = time.Unix(1_000_000, 0)
	inTime   = deadline.Add(-time.Nanosecond)
	approve  = Decision{Outcome: job.Successful, By: "ann", Comment: "fine"}
	deny     = Decision{Outcome: job.Failed, By: "ann"}
)

func pending() *storev1.Job {
	return &storev1.Job{Id: 7, Status: job.Pending, Created: timestamppb.New(deadline.Add(-time.Hour)), Approval: &outlastv1.Approval{Expires: timestamppb.New(deadline)}}
}

func TestOneDecisionWinsAndOnlyItsRepeatSucceeds(t *testing.T) {
	j := pending()
	changed, err := Decide(j, approve, inTime)
	require.NoError(t, err)
	assert.True(t, changed)

	for decision, repeats := range map[Decision]bool{approve: true, deny: false, {Outcome: job.Successful, By: "bob"}: false} {
		changed, err := Decide(j, decision, deadline.Add(time.Hour))
		assert.False(t, changed)
		assert.Equal(t, repeats, err == nil, "%+v: %v", decision, err)
	}
	assert.Equal(t, "approved by ann: fine", j.Explanation)
	assert.True(t, j.Finished.AsTime().Equal(inTime))
}

func TestALateDecisionTimesTheApprovalOut(t *testing.T) {
	for _, decision := range []Decision{approve, deny} {
		j := pending()
		require.False(t, Expire(j, inTime))
		changed, err := Decide(j, decision, deadline)
		assert.True(t, changed)
		assert.ErrorContains(t, err, "nobody decided within 1h0m0s")
		assert.Equal(t, job.Failed, j.Status)
		assert.True(t, j.Approval.TimedOut)
		assert.Empty(t, j.Approval.DecidedBy)
	}
}

func TestAnUnknownRevisionCanBeDeniedButNotApproved(t *testing.T) {
	j := pending()
	j.Inputs = []*storev1.Input{{Name: "site"}}
	_, err := Decide(j, approve, inTime)
	assert.ErrorContains(t, err, "still being fetched")
	_, err = Decide(j, deny, inTime)
	require.NoError(t, err)
	assert.Equal(t, "denied by ann", j.Explanation)
}
