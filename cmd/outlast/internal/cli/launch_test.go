package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	lifecycle "github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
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
	sent := s.launched()[0].(*outlastv1.LaunchJobRequest)
	assert.Regexp(t, `^\{"a": ?"1,2", ?"b": ?2, ?"c": ?9007199254740993\}$`, sent.ExtraVars)
	assert.Empty(t, cmp.Diff(&outlastv1.LaunchJobRequest{
		Template: "deploy", ExtraVars: sent.ExtraVars, RequestId: "wins", Organization: "ops", Kind: outlastv1.DefinitionKind_job_template,
		Limit: new(""), JobTags: new("from-variable"), JobType: outlastv1.JobType_check,
	}, sent, protocmp.Transform()))
}

func TestEachFlagIsSentOnlyIfGiven(t *testing.T) {
	zero, number := new(int32(0)), func(n int32) *int32 { return &n }
	for line, want := range map[string]proto.Message{
		"launch t": &outlastv1.LaunchJobRequest{Template: "t", RequestId: "r"},
		"launch t --skip-tags a,b --diff -vvv --forks 010 --branch fix --inventory lab --label x,y --label z --timeout 5m " +
			"--slices 3 --instance-group edge --instance-group default --priority -2": &outlastv1.LaunchJobRequest{
			Template: "t", RequestId: "r", SkipTags: new("a,b"), DiffMode: new(true), Verbosity: number(3), Forks: number(10),
			ScmBranch: new("fix"), Inventory: new("lab"), Labels: []string{"x,y", "z"}, Timeout: number(300), JobSliceCount: number(3),
			InstanceGroups: []string{"edge", "default"}, Priority: number(-2),
		},
		"launch t --skip-tags= --diff=false --check=false --verbosity 0 --forks 0 --scm-branch= --timeout 0 --slices 0 --priority 0": &outlastv1.LaunchJobRequest{
			Template: "t", RequestId: "r", SkipTags: new(""), DiffMode: new(false), JobType: outlastv1.JobType_run, Verbosity: zero, Forks: zero,
			ScmBranch: new(""), Timeout: zero, JobSliceCount: zero, Priority: zero,
		},
		"adhoc lab": &outlastv1.LaunchAdHocCommandRequest{Inventory: "lab", RequestId: "r"},
		"adhoc lab -m shell -a -x --limit web -b --check --diff -v --forks 2 --timeout 90 -e {\"a\":1} --organization ops": &outlastv1.LaunchAdHocCommandRequest{
			Inventory: "lab", RequestId: "r", ModuleName: "shell", ModuleArgs: "-x", Limit: "web", BecomeEnabled: true, JobType: outlastv1.JobType_check,
			DiffMode: true, Verbosity: 1, Forks: 2, Timeout: 90, ExtraVars: `{"a":1}`, Organization: "ops",
		},
		"relaunch 7 --from-failed --latest":  &outlastv1.RelaunchJobRequest{Id: 7, RequestId: "r", FromFailed: true, Latest: true},
		"relaunch 7 --failed-hosts":          &outlastv1.RelaunchJobRequest{Id: 7, RequestId: "r", FailedHosts: true},
		"update project site --branch fix":   &outlastv1.UpdateProjectRequest{Name: "site", ScmBranch: "fix"},
		"update inventory cloud --source eu": &outlastv1.UpdateInventoryRequest{Name: "cloud", Source: "eu"},
	} {
		s := newStage(t, newJob(1, "t", lifecycle.Pending))
		t.Setenv("OUTLAST_REQUEST_ID", "r")
		stdout, _ := run(t, 0, strings.Fields(line)...)
		assert.Equal(t, "1\n", stdout, line)
		assert.Empty(t, cmp.Diff(want, s.launched()[0], protocmp.Transform()), line)
	}
}

func TestNoVariableChangesALaunchUnseen(t *testing.T) {
	s := newStage(t, newJob(1, "t", lifecycle.Successful))
	for name, value := range map[string]string{
		"SCM_BRANCH": "old\x1b", "TIMEOUT": "30", "EXTRA_VARS": "password=secret", "VERBOSITY": "4", "LIMIT": "db", "WAIT": "true", "COLOR": "never",
	} {
		t.Setenv("OUTLAST_"+name, value)
	}
	_, stderr := run(t, 0, "launch", "t", "--limit", "web", "-v")
	assert.Equal(t, `! Using --extra-vars, from the variable OUTLAST_EXTRA_VARS.
! Using --scm-branch="old\x1b", from the variable OUTLAST_SCM_BRANCH.
! Using --timeout="30", from the variable OUTLAST_TIMEOUT.
Launched job 1 (t).
✓ Job 1 (t) succeeded in 2.5s
`, stderr)
	assert.EqualValues(t, 1, s.launched()[0].(*outlastv1.LaunchJobRequest).GetVerbosity())
}

func requestID(request proto.Message) string {
	return request.(interface{ GetRequestId() string }).GetRequestId()
}

func TestALostAnswerIsAskedForAgainUnderTheSameID(t *testing.T) {
	for _, command := range []string{"launch", "adhoc", "relaunch"} {
		s := newStage(t, newJob(1, "t", lifecycle.Pending))
		s.lostAnswers = 2
		run(t, 0, command, "7")
		run(t, 0, command, "7")
		sent := s.launched()
		require.Len(t, sent, 4)
		assert.NotEmpty(t, requestID(sent[0]))
		assert.Equal(t, requestID(sent[0]), requestID(sent[2]))
		assert.NotEqual(t, requestID(sent[0]), requestID(sent[3]))
	}
}

func TestAnUnansweredLaunchTellsHowToRepeatIt(t *testing.T) {
	s := newStage(t)
	s.lostAnswers = 1 << 30
	abandon := func(args ...string) string {
		launching := begin(t, args...)
		launching.stderr.await(t, "Reconnecting")
		launching.interrupt()
		assert.Equal(t, 2, launching.exit())
		return launching.stderr.String()
	}
	said := abandon("launch", "t")
	assert.Contains(t, said, `launch again with --request-id "`+requestID(s.launched()[0])+`"`)
	assert.Contains(t, abandon("update", "project", "site"), "it is safe to give the command again")
}

func TestAnInventoryWithSeveralSourcesIsFollowedWhole(t *testing.T) {
	eu, us := newJob(1, "cloud", lifecycle.Successful), newJob(2, "cloud", lifecycle.Failed)
	eu.InventorySource, us.InventorySource = "eu", "us"
	s := newStage(t, eu, us)
	s.output[1], s.output[2] = "3 hosts\n", "no credentials\n"

	stdout, stderr := run(t, 1, "update", "inventory", "cloud", "--follow")
	assert.ElementsMatch(t, []string{"eu │ 3 hosts", "us │ no credentials", ""}, strings.Split(stdout, "\n"))
	assert.Contains(t, stderr, "✓ Job 1 (update of inventory cloud, source eu) succeeded in 2.5s\n✗ Job 2 (update of inventory cloud, source us) failed")
	stdout, _ = run(t, 1, "update", "inventory", "cloud", "--wait")
	assert.Equal(t, "1\n2\n", stdout)
	stdout, _ = run(t, 1, "update", "inventory", "cloud", "--wait", "-o", "json")
	assert.Regexp(t, `^\{"jobs":\[\{"id":1,.*\},\{"id":2,.*\}\]\}\n$`, stdout)
}

func TestAFileOfVariablesIsNeverCutShort(t *testing.T) {
	s := newStage(t, newJob(1, "t", lifecycle.Pending))
	path, comments := filepath.Join(t.TempDir(), "vars.yaml"), "#"+strings.Repeat(" ", vars.MaxBytes)+"\n"
	// Neither of these starts counts in full.
	for _, start := range []string{"\uFEFFa: b\n", "a: !unsafe b\n"} {
		require.NoError(t, os.WriteFile(path, []byte(start+comments+"last: lost\n"), 0o600))
		_, stderr := run(t, 2, "launch", "t", "-e", "@"+path)
		assert.Contains(t, stderr, "take more than 4 MiB")
	}
	assert.Empty(t, s.launched())
	require.NoError(t, os.WriteFile(path, []byte(("a: b\n" + comments)[:vars.MaxBytes]), 0o600))
	run(t, 0, "launch", "t", "-e", "@"+path)
}
