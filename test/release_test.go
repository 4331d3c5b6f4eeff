package test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// frozen is what a release said of the data that it left in testdata/releases. release_freeze_test.go writes both.
type frozen struct {
	// Queued waits for a node in the group edge. Undelivered ended while the server was away, so only its spool has the result.
	Finished, Flood, Queued, Undelivered, Workflow, Approval int64
	// Answers are by path.
	Answers map[string]json.RawMessage
	Output  string
}

const (
	frozenSecret   = "a secret of the first release"
	frozenPassword = "a password of the first release"
)

func eachRelease(t *testing.T, test func(o *installation, dir string, was frozen)) {
	dirs, err := filepath.Glob("testdata/releases/*")
	require.NoError(t, err)
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			dir, err := filepath.Abs(dir)
			require.NoError(t, err)
			text, err := os.ReadFile(filepath.Join(dir, "frozen.json"))
			require.NoError(t, err)
			var was frozen
			require.NoError(t, json.Unmarshal(text, &was))
			o := &installation{t: t, dir: scratch(t)}
			output, err := exec.Command("tar", "-xzf", filepath.Join(dir, "data.tar.gz"), "--no-same-owner", "-C", o.dir).CombinedOutput()
			require.NoError(t, err, "%s", output)
			test(o, dir, was)
		})
	}
}

func TestAReleasesDataFolderOpensAndCarriesOn(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(o *installation, _ string, was frozen) {
		o.up()
		o.succeeds(was.Undelivered)
		assert.Equal(o.t, "before\nafter\n", o.output(was.Undelivered))
		o.carriesOn(was)
	})
}

func TestAReleasesBackupRestoresAndCarriesOn(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(o *installation, dir string, was frozen) {
		require.NoError(o.t, os.Rename(o.path("data"), o.path("old")))
		restored := runCLI(o.t, o.dir, nil, "restore", filepath.Join(dir, "outlast.backup"), "--data", "data", "--key-file", "old/secret.key")
		require.Zero(o.t, restored.exitCode, restored.stderr)
		o.up("--key-file", o.path("old", "secret.key"), "--no-agent")
		require.Zero(o.t, o.cli("resume").exitCode)
		o.carriesOn(was)
	})
}

func (o *installation) carriesOn(was frozen) {
	t := o.t
	for path, answer := range was.Answers {
		now := o.rest(http.MethodGet, path, "")
		require.Equal(t, http.StatusOK, now.status, now.body)
		var old, current any
		require.NoError(t, json.Unmarshal(answer, &old))
		require.NoError(t, json.Unmarshal([]byte(now.body), &current))
		assert.Equal(t, old, asFarAsKnown(old, current), path)
	}
	assert.Equal(t, was.Output, o.output(was.Finished))
	assert.True(t, o.output(was.Flood) == strings.Repeat("y\n", 500_000), "output that lies in parcels is whole")
	login := o.restAs("", http.MethodPost, "/v1/login", fmt.Sprintf(`{"username": "operator", "password": %q}`, frozenPassword))
	assert.Equal(t, http.StatusOK, login.status, login.body)

	assert.Equal(t, outlastv1.JobStatus_pending, o.job(was.Queued).Status)
	o.startAgent("edge1", "--group", "edge")
	o.succeeds(was.Queued)
	assert.Equal(t, fmt.Sprintf("%x  -\n", sha256.Sum256([]byte(frozenSecret))), o.output(was.Queued))

	assert.Equal(t, "Ship it?", o.job(was.Approval).GetApproval().GetDescription())
	require.Zero(t, o.cli("approve", fmt.Sprint(was.Approval)).exitCode)
	nodes := o.succeeds(was.Workflow).Nodes
	assert.Equal(t, "9007199254740993 from an upload\n", o.output(nodes[len(nodes)-1].JobId), "an artifact and a project outlast the release")

	require.Zero(t, o.cli("schedule", "enable", "often").exitCode)
	var scheduled int64
	await(t, "the schedule to launch a new job", func() bool {
		got, err := outlastv1.NewScheduleServiceClient(o.conn).GetSchedule(o.ctx, &outlastv1.GetScheduleRequest{Name: "often"})
		require.NoError(t, err)
		for _, occurrence := range got.Schedule.Occurrences {
			scheduled = max(scheduled, occurrence.JobId)
		}
		return scheduled > was.Undelivered
	})
	o.succeeds(scheduled)
}

// asFarAsKnown leaves out of an answer the fields that have been added since the old one.
func asFarAsKnown(old, current any) any {
	switch old := old.(type) {
	case map[string]any:
		if fields, ok := current.(map[string]any); ok {
			known := map[string]any{}
			for name, value := range old {
				known[name] = asFarAsKnown(value, fields[name])
			}
			return known
		}
	case []any:
		if items, ok := current.([]any); ok && len(items) == len(old) {
			for i := range items {
				items[i] = asFarAsKnown(old[i], items[i])
			}
		}
	}
	return current
}

func TestANewerDataFolderIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(o *installation, dir string, _ frozen) {
		o.write("data/format", "1000\n")
		require.NoError(o.t, os.Remove(o.path("data", "up.lock")))
		before := stateOf(o.t, o.path("data"))
		for _, args := range [][]string{{"up", "--listen", "127.0.0.1:0"}, {"restore", filepath.Join(dir, "outlast.backup")}} {
			refused := runCLI(o.t, o.dir, nil, append(args, "--data", "data")...)
			assert.Equal(o.t, 2, refused.exitCode)
			assert.Contains(o.t, refused.stderr, `has format "1000"`)
			assert.Equal(o.t, before, stateOf(o.t, o.path("data")), args[0])
		}
	})
}

func stateOf(t *testing.T, dir string) map[string]string {
	state := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.ReadFile(path) // A folder has none.
		state[path] = fmt.Sprintf("%v %v %x", info.Mode(), info.ModTime(), sha256.Sum256(content))
		return nil
	}))
	return state
}
