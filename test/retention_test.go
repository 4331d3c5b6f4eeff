package test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (o *installation) bytesIn(names ...string) (size int64) {
	// Files come and go meanwhile.
	_ = filepath.WalkDir(o.path(names...), func(path string, _ fs.DirEntry, _ error) error {
		if info, _ := os.Stat(path); info != nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

func (o *installation) awaitForgotten(id int64) {
	await(o.t, "a job to be forgotten", func() bool {
		_, err := o.jobs.GetJob(o.ctx, &outlastv1.GetJobRequest{Id: id})
		return status.Code(err) == codes.NotFound
	})
}

func (o *installation) keepFor(period string) {
	o.apply(fmt.Sprintf("{kind: Installation, name: default, retention: %q}", period))
}

func TestRetentionFreesTheDiskAndSparesLiveWork(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	noise := make([]byte, 20<<20)
	_, _ = rand.Read(noise)
	o.write("site/old", string(noise))
	o.write("site/file", "of the project\n")
	o.write("nested/file", "nested\n")
	// A definition of this size is a blob, which names the project's.
	o.apply(backupManifest + `---
{kind: Project, name: large, path: nested, description: ` + strings.Repeat("long ", 2000) + `}
---
{kind: JobTemplate, name: large, project: large, command: [cat, file]}
---
{kind: JobTemplate, name: chatty, command: [seq, '10000']}
---
{kind: JobTemplate, name: loud, command: [sh, -c, 'seq 100000; ` + gate("hush") + `']}
---
{kind: JobTemplate, name: frozen, project: site, instance_groups: [late], ask_variables_on_launch: true, command: [sh, -c, 'cat file $OUTLAST_VARS_FILE']}`)
	for range 12 {
		o.succeeds(o.launchNoisy())
	}
	// Each prints too little for a parcel. Together they fill more than the 2 MB from which NATS shrinks a file.
	for range 60 {
		o.succeeds(o.launch("chatty"))
	}
	o.finishPairs(o.launchPairs(400))
	old := o.succeeds(o.launchNoisy()).Id

	// This job alone comes to name a version of the project.
	require.NoError(t, os.Remove(o.path("site", "old")))
	o.write("site/file", "as it was at the launch\n")
	o.apply(backupManifest)
	large := strings.Repeat(rand.Text(), 1000)
	frozen, running := o.launchWith(&outlastv1.LaunchJobRequest{Template: "frozen", ExtraVars: "large: x" + large}), o.launch("long")
	o.awaitOutput(running, "before")
	loud := o.launch("loud")
	o.awaitOutput(loud, "100000")
	o.write("site/file", "as it is now\n")
	o.apply(backupManifest)

	o.awaitRetired(old)
	folders := map[string][]string{"history": {"data", "history"}}
	for _, name := range []string{"OUTLAST_JOURNAL", "OUTLAST_EVENTS", "OUTLAST_PARCELS", "OBJ_OUTLAST_BLOBS"} {
		folders[name] = []string{"data", "nats", "jetstream", "$G", "streams", name}
	}
	full := map[string]int64{}
	for name, path := range folders {
		full[name] = o.bytesIn(path...)
	}
	assert.Contains(t, o.cli("apply", "-f", o.write("bare.yaml", "{kind: Installation, name: default, retention: 90}")).stderr, "such as 90d")
	o.keepFor("2s")
	o.awaitForgotten(old)
	assert.Contains(t, o.cli("logs", fmt.Sprint(old)).stderr, "retention has removed those that had finished by")
	for name, path := range folders {
		await(t, name+" to shrink", func() bool { return o.bytesIn(path...) < full[name]/2 })
		t.Logf("%s: %d bytes, and then %d", name, full[name], o.bytesIn(path...))
	}

	// The front moves on past both.
	o.awaitForgotten(o.succeeds(o.launch("step")).Id)
	o.keepFor("")
	o.open(fmt.Sprint(running))
	assert.True(t, o.succeeds(running).Receipt.Verified)
	assert.Equal(t, "before\nafter\n", o.output(running))
	o.open("hush")
	assertWholeOutput(o, o.succeeds(loud).Id, fingerprintOfScript(t, "seq 100000"))
	o.startAgent("late", "--group", "late")
	o.succeeds(frozen)
	assert.Contains(t, o.output(frozen), "as it was at the launch\n")
	assert.Contains(t, o.output(frozen), large)
	assert.Equal(t, "nested\n", o.output(o.succeeds(o.launch("large")).Id))

	// What is left rebuilds, and can be backed up and restored.
	o.awaitRetired(frozen)
	want := o.finishedJobs()
	require.Len(t, want, 4)
	require.Zero(t, o.cli("backup", "backup").exitCode)
	o.server.stop()
	require.NoError(t, os.RemoveAll(o.path("data", "history")))
	o.up()
	assert.Equal(t, want, o.finishedJobs())
	o.server.stop()
	require.NoError(t, os.RemoveAll(o.path("data")))
	require.Zero(t, runCLI(t, o.dir, nil, "restore", "backup", "--data", "data").exitCode)
	o.up()
	assert.Equal(t, want, o.finishedJobs())
	require.Zero(t, o.cli("resume").exitCode)
	o.succeeds(o.launchNoisy())
}

func TestAHistoryThatMissedWhatRetentionCutStartsAfresh(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.startAgent("node")
	o.write("site/file", "")
	o.apply(backupManifest)
	id := o.launch("long")
	o.awaitOutput(id, "before")
	require.Contains(t, o.cli("jobs").stdout, "running")
	o.services["history"].stop()

	other := o.serve("history", "--data", o.path("other"))
	await(t, "another history", func() bool { return len(o.replicasOf("history")) == 1 })
	o.open(fmt.Sprint(id))
	o.succeeds(id)
	o.keepFor("1s")
	o.awaitForgotten(id)
	o.awaitForgotten(o.succeeds(o.launch("step")).Id)
	o.keepFor("")
	kept := o.succeeds(o.launch("step")).Id
	other.stop()

	o.serve("history")
	await(t, "the first history", func() bool { return len(o.replicasOf("history")) == 1 })
	assert.Equal(t, []int64{kept}, slices.Collect(maps.Keys(o.finishedJobs())))
	assert.NotContains(t, o.cli("jobs").stdout, "running")
}

func TestRetentionWaitsForABackup(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/file", "")
	o.apply(backupManifest)
	id := o.succeeds(o.launchNoisy()).Id
	o.awaitRetired(id)
	require.Zero(t, o.cli("backup", "backup").exitCode)
	o.keepFor("1s")
	o.awaitCuts()
	assert.Len(t, o.output(id), 1500000)
}

// awaitCuts returns when a retention of 1s has long been due for all that had retired.
func (o *installation) awaitCuts() {
	cuts := func() int { return strings.Count(o.cli("journal", "dump", "--record", "cut").stdout, "cut/") }
	for i := range 4 {
		before := cuts()
		o.apply(fmt.Sprintf("{kind: InstanceGroup, name: change%d}", i))
		await(o.t, "a cut", func() bool { return cuts() != before })
	}
}

func TestRetentionSparesTheRunThatAWorkflowGoesOnFrom(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: deploy, command: [sh, -c, 'test -e $DIR/mended && echo mended && ` + gate("deploy") + `']}
---
{kind: WorkflowTemplate, name: release, nodes: [{id: deploy, template: deploy}]}`)
	first := o.becomes(o.launch("release"), outlastv1.JobStatus_failed).Id
	o.write("mended", "")
	second := o.relaunchWith(&outlastv1.RelaunchJobRequest{Id: first, FromFailed: true})
	o.awaitRetired(first)
	o.keepFor("1s")
	o.awaitCuts()

	o.server.stop()
	o.up()
	o.open("deploy")
	o.succeeds(second)
	o.awaitForgotten(first)
}

func TestRetentionFreesADiskThatIsShortOfRoom(t *testing.T) {
	withOwnMounts(t, func() {
		o, d := upOnSmallDisk(t)
		o.apply(diskManifest(0))
		id := o.succeeds(o.launch("quick")).Id
		o.awaitRetired(id)
		d.leave(12 * mib)
		await(t, "a refusal", func() bool { return strings.Contains(o.rest("GET", "/readyz", "").body, "refusing new work") })
		assert.Contains(t, o.cli("apply", "-f", o.path("manifest.yaml")).stderr, "new work needs 32 MiB")
		o.keepFor("1s")
		o.awaitForgotten(id)
	})
}

func TestRetentionWaitsAfterARestoreUntilTheQueueIsResumed(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(pairManifest)
	id := o.succeeds(o.launch("step")).Id
	o.awaitRetired(id)
	require.Zero(t, o.cli("backup", "backup").exitCode)
	o.server.stop()
	require.NoError(t, os.RemoveAll(o.path("data")))
	require.Zero(t, runCLI(t, o.dir, nil, "restore", "backup", "--data", "data").exitCode)
	o.up()
	o.keepFor("1s")
	o.awaitCuts()
	assert.NotEmpty(t, o.output(id))
	require.Zero(t, o.cli("resume").exitCode)
	o.awaitForgotten(id)
}
