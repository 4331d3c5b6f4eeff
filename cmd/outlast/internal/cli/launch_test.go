package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/testing/protocmp"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	lifecycle "github.com/outlast-run/outlast/pkg/job"
)

func TestLaunchSendsWhatWasTyped(t *testing.T) {
	s := newStage(t, newJob(1, "deploy", lifecycle.Pending))
	file := filepath.Join(t.TempDir(), "vars.yaml")
	require.NoError(t, os.WriteFile(file, []byte("b: 2\r\nc: yes\r\n"), 0o600))
	t.Setenv("OUTLAST_TAGS", "from-variable")
	t.Setenv("OUTLAST_REQUEST_ID", "loses")
	t.Setenv("OUTLAST_EXTRA_VARS", "loses=too")

	stdout, _ := run(t, 0, "launch", "deploy", "-e", "a=1,2 b=x", "-e", "@"+file, "-e", `{"c": 9007199254740993}`,
		"--limit", "", "--check", "--request-id", "wins", "--organization", "ops", "--kind", "job-template")
	assert.Equal(t, "1\n", stdout)
	sent := s.launched()[0]
	assert.Regexp(t, `^\{"a": ?"1,2", ?"b": ?2, ?"c": ?9007199254740993\}$`, sent.ExtraVars)
	assert.Empty(t, cmp.Diff(&outlastv1.LaunchJobRequest{
		Template: "deploy", ExtraVars: sent.ExtraVars, RequestId: "wins", Organization: "ops", Kind: outlastv1.DefinitionKind_job_template,
		Limit: new(""), JobTags: new("from-variable"), JobType: outlastv1.JobType_check,
	}, sent, protocmp.Transform()))
}

func TestALostAnswerIsAskedForAgainUnderTheSameID(t *testing.T) {
	s := newStage(t, newJob(1, "t", lifecycle.Pending))
	s.lostAnswers = 2
	run(t, 0, "launch", "t")
	run(t, 0, "launch", "t")
	sent := s.launched()
	require.Len(t, sent, 4)
	assert.NotEmpty(t, sent[0].RequestId)
	assert.Equal(t, sent[0].RequestId, sent[2].RequestId)
	assert.NotEqual(t, sent[0].RequestId, sent[3].RequestId)
	assert.Nil(t, sent[0].Limit)
}

func TestAnUnansweredLaunchTellsItsID(t *testing.T) {
	s := newStage(t)
	s.lostAnswers = 1 << 30
	launching := begin(t, "launch", "t")
	launching.stderr.await(t, "Reconnecting")
	launching.interrupt()
	assert.Equal(t, 2, launching.exit())
	assert.Contains(t, launching.stderr.String(), `launch again with --request-id "`+s.launched()[0].RequestId+`"`)
}
