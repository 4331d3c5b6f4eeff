package test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const backupManifest = pairManifest + `---
{kind: Project, name: site, path: site}
---
{kind: JobTemplate, name: noisy, project: site, ask_variables_on_launch: true, allow_simultaneous: true,
  command: [sh, -c, 'cat file; head -c 1500000 /dev/urandom; cp $OUTLAST_VARS_FILE $OUTLAST_ARTIFACTS_FILE']}
---
{kind: JobTemplate, name: long, allow_simultaneous: true,
  command: [sh, -c, 'echo $OUTLAST_JOB_ID >> $DIR/long; echo before; until [ -e $DIR/$OUTLAST_JOB_ID.open ]; do sleep 0.02; done; echo after']}
---
{kind: InstanceGroup, name: late}
---
{kind: JobTemplate, name: queued, instance_groups: [late], command: [sh, -c, 'echo ran >> $DIR/queued']}
`

// launchNoisy gives a job variables and artifacts that are blobs, and output of several chunks.
func (o *installation) launchNoisy() int64 {
	return o.launchWith(&outlastv1.LaunchJobRequest{Template: "noisy", ExtraVars: "large: x" + strings.Repeat(rand.Text(), 1000)})
}

// finished is a job as the API shows it, with the checksum of its output.
type finished struct{ job, output string }

func (o *installation) finishedJobs() map[int64]finished {
	all := map[int64]finished{}
	for request := (&outlastv1.ListJobsRequest{PageSize: 1000}); ; {
		page, err := o.jobs.ListJobs(o.ctx, request)
		require.NoError(o.t, err)
		for _, j := range page.Jobs {
			if j.Finished != nil {
				all[j.Id] = finished{o.job(j.Id).String(), fmt.Sprintf("%x", sha256.Sum256([]byte(o.output(j.Id))))}
			}
		}
		if request.PageToken = page.NextPageToken; page.NextPageToken == "" {
			return all
		}
	}
}

func TestBackUpUnderLoadWipeAndRestore(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.write("site/file", "of the project\n")
	o.apply(backupManifest)
	agent := o.startAgent("node", "--capacity", "12")
	noisy := o.succeeds(o.launchNoisy()).Id
	outlasting, endsMeanwhile, queued := o.launch("long"), o.launch("long"), o.launch("queued")
	o.awaitOutput(outlasting, "before")
	o.awaitOutput(endsMeanwhile, "before")

	var load errgroup.Group
	var stopped atomic.Bool
	for range 4 {
		load.Go(func() (err error) {
			for err == nil && !stopped.Load() {
				err = o.runPair()
			}
			return err
		})
	}
	await(t, "some load", func() bool { return len(o.lines("started")) > 200 })
	before := o.finishedJobs()
	saved := o.cli("backup", "outlast.backup")
	require.Zero(t, saved.exitCode, saved.stderr)
	stopped.Store(true)
	require.NoError(t, load.Wait())
	require.Greater(t, len(before), 250)

	o.open(fmt.Sprint(endsMeanwhile))
	o.succeeds(endsMeanwhile)
	await(t, "its spool to go", func() bool { entries, _ := os.ReadDir(o.path("node", "attempts")); return len(entries) == 1 })
	stray := o.launch("long")
	o.awaitOutput(stray, "before")
	restore := func() cliResult { return runCLI(t, o.dir, nil, "restore", "outlast.backup", "--data", "data") }
	assert.Contains(t, restore().stderr, "another `outlast up` is using")
	o.server.stop()
	assert.Contains(t, restore().stderr, "there is an installation here already")
	require.NoError(t, os.RemoveAll(o.path("data")))

	restored := restore()
	require.Zero(t, restored.exitCode, restored.stderr)
	assert.Contains(t, restored.stdout, "The queue is paused")
	started := len(o.lines("started"))
	o.up("--no-agent", "--listen", strings.TrimPrefix(o.url, "http://"))
	after := o.finishedJobs()
	for id, want := range before {
		require.Equal(t, want, after[id], "job %d", id)
	}

	// The agent has run all along.
	o.awaitNode("node", outlastv1.NodeState_ready)
	o.startAgent("late", "--group", "late")
	assert.Contains(t, o.becomes(endsMeanwhile, job.Error).Explanation, "after the backup that was restored")
	await(t, "the stray to be shown", func() bool { return strings.Contains(o.cli("nodes").stdout, "has 1 job that Outlast does not know") })
	assert.Regexp(t, fmt.Sprintf(`was job %d +runs +%s`, stray, o.path("node")), o.cli("node", "show", "node").stdout)
	o.open(fmt.Sprint(outlasting))
	assert.True(t, o.succeeds(outlasting).Receipt.Verified)
	assert.Equal(t, "before\nafter\n", o.output(outlasting))
	assert.Contains(t, o.cli("why", fmt.Sprint(queued)).stdout, "restored from a backup")
	assert.Empty(t, o.lines("queued"))
	assert.Len(t, o.lines("started"), started)
	assert.Len(t, o.lines("long"), 3)

	require.Zero(t, o.cli("resume").exitCode)
	o.succeeds(queued)
	again, err := o.jobs.RelaunchJob(o.ctx, &outlastv1.RelaunchJobRequest{Id: noisy})
	require.NoError(t, err)
	assert.Equal(t, o.job(noisy).Artifacts, o.succeeds(again.Job.Id).Artifacts)
	assert.Regexp(t, fmt.Sprintf(`was job %d +runs`, stray), o.cli("node", "show", "node").stdout)
	o.open(fmt.Sprint(stray))
	await(t, "the stray to end", func() bool {
		return strings.Contains(o.cli("node", "show", "node").stdout, fmt.Sprintf("was job %d  has ended", stray))
	})
	assert.False(t, agent.hasExited())
}

func TestARestoreMovesFromUpToAClusterAndRefusesDamage(t *testing.T) {
	t.Parallel()
	small := startUp(t)
	small.write("site/file", "of the project\n")
	small.apply(backupManifest)
	small.succeeds(small.launchNoisy())
	small.succeeds(small.launch("pair"))
	want, whole := small.finishedJobs(), small.cli("backup", "-").stdout
	small.server.stop()

	o := &installation{t: t, dir: small.dir, nats: natsproc.Start(t, 3), services: map[string]*process{}}
	restore := func(content string, flags ...string) cliResult {
		return runCLI(t, o.dir, nil, append([]string{"restore", o.write("backup", content), "--nats", o.nats.URL(), "--nats-replicas", "3"}, flags...)...)
	}
	flipped := []byte(whole)
	flipped[len(flipped)/2] ^= 1
	assert.Contains(t, restore(whole, "--check").stdout, "The backup is whole")
	assert.Contains(t, restore("kind: JobTemplate").stderr, "is not a backup of Outlast")
	assert.Contains(t, restore(whole[:len(whole)-2], "--check").stderr, "cut short or damaged")
	assert.Contains(t, restore(string(flipped)).stderr, "cut short or damaged")
	requireRefused(t, o.serve("reaper"), "a restore has not finished here")

	restored := restore(whole)
	require.Zero(t, restored.exitCode, restored.stderr)
	for _, name := range serviceNames {
		o.services[name] = o.serve(name)
	}
	o.connect("http://"+o.services["gateway"].awaitOutput(`msg=serving .*address=(\S+)`), o.path("admin.token"))
	assert.Equal(t, want, o.finishedJobs())
	o.startAgent("node")
	require.Zero(t, o.cli("resume").exitCode)
	assert.True(t, strings.HasPrefix(o.output(o.succeeds(o.launchNoisy()).Id), "of the project\n"))

	// And back again.
	want = o.finishedJobs()
	require.Zero(t, o.cli("backup", "backup").exitCode)
	require.NoError(t, os.RemoveAll(small.path("data")))
	require.Zero(t, runCLI(t, o.dir, nil, "restore", "backup", "--data", "data").exitCode)
	small.up()
	assert.Equal(t, want, small.finishedJobs())
}
