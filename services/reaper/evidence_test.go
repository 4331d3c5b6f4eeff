package reaper

import (
	"testing"

	"github.com/stretchr/testify/assert"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/job"
)

func TestAbsenceIsEvidenceOnlyFromTheClaimerAfterTheClaim(t *testing.T) {
	const claimedAt = 100
	running := &storev1.Job{Status: job.Running, Attempt: &storev1.Attempt{Id: "a", Node: "n", Claim: &storev1.Claim{DataId: "folder"}}}
	report := func(node, folder string, position uint64, attempts ...string) *clusterv1.NodeReport {
		return &clusterv1.NodeReport{Node: node, DataId: folder, Report: &clusterv1.Report{Position: position, AttemptIds: attempts}}
	}
	assert.True(t, provenGone(running, claimedAt, report("n", "folder", claimedAt, "other")))

	assert.False(t, provenGone(running, claimedAt, report("n", "folder", claimedAt, "a")), "it is there")
	assert.False(t, provenGone(running, claimedAt, report("n", "folder", claimedAt-1)), "the report was made before the claim")
	assert.False(t, provenGone(running, claimedAt, report("n", "twin", claimedAt)), "another agent has the same name")
	assert.False(t, provenGone(running, claimedAt, report("m", "folder", claimedAt)), "another node")
	assert.False(t, provenGone(nil, 0, report("n", "folder", claimedAt)), "it has retired")
}
