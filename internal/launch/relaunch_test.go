package launch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (b *bed) relaunch(earlier *storev1.Job, resume *storev1.Resume) (*storev1.Job, error) {
	return b.try(func(tx *journal.Tx) (*storev1.Job, error) {
		return b.launcher.Relaunch(b.t.Context(), tx, &clusterv1.RecallResponse{Job: earlier, Spec: record.Specs.Get(tx, earlier.Id)}, resume, b.origin())
	})
}

func TestARelaunchOfARelaunchFollowsTheRulesOfTheFirstLaunch(t *testing.T) {
	b := newBed(t)
	given, hooked := b.variables("a: 1"), launch.Origin{Now: b.now, Trigger: outlastv1.LaunchType_webhook}
	for name, c := range map[string]struct {
		request launch.Request
		resume  *storev1.Resume
		refused bool
	}{
		"a caller's variables":                {launch.Request{Origin: b.origin(), ExtraVars: given}, nil, true},
		"the same, gone on from a failure":    {launch.Request{Origin: b.origin(), ExtraVars: given}, &storev1.Resume{}, true},
		"a webhook's":                         {launch.Request{Origin: hooked, Inherited: given}, nil, false},
		"a webhook's, gone on from a failure": {launch.Request{Origin: hooked, Inherited: given}, &storev1.Resume{}, false},
	} {
		c.request.Of = b.define("flow", &outlastv1.WorkflowTemplate{AskVariablesOnLaunch: true})
		first, err := b.request(c.request)
		require.NoError(t, err, name)
		b.end(first, job.Failed, nil)
		second, err := b.relaunch(first, c.resume)
		require.NoError(t, err, name)

		b.define("flow", &outlastv1.WorkflowTemplate{})
		for _, earlier := range []*storev1.Job{first, second} {
			_, err = b.relaunch(earlier, nil)
			assert.Equal(t, c.refused, launch.Refused(err), "%s: %v", name, err)
		}
	}
}
