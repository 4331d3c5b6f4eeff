package triggers

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outlast-run/outlast/internal/access"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestAJobsExplanationIsHiddenFromWhoeverMayNotSeeIt(t *testing.T) {
	occurrence := &outlastv1.Occurrence{Outcome: outlastv1.Occurrence_launched}
	describeJob(occurrence, &storev1.Job{Organization: "ops", Template: "roll", Status: job.Failed, Explanation: "db1 failed"}, &access.Rights{})
	assert.Equal(t, job.Failed, occurrence.JobStatus)
	assert.Empty(t, occurrence.Explanation)
}
