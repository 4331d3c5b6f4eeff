package test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const pairManifest = `
{kind: JobTemplate, name: step, command: [sh, -c, 'echo $OUTLAST_JOB_ID | tee -a $DIR/started'], allow_simultaneous: true}
---
{kind: WorkflowTemplate, name: pair, allow_simultaneous: true, nodes: [{id: a, template: step, success_nodes: [b]}, {id: b, template: step}]}
`

func (o *installation) replicasOf(service string) []*outlastv1.Replica {
	response, err := outlastv1.NewReplicaServiceClient(o.conn).ListReplicas(o.ctx, &outlastv1.ListReplicasRequest{})
	require.NoError(o.t, err)
	return slices.DeleteFunc(response.Replicas, func(r *outlastv1.Replica) bool { return r.Service != service })
}

// startCanary returns once the second build has a tenth of a service's work.
func (o *installation) startCanary(service string, env ...string) *process {
	canary := startSecondBuild(o.t, env, "serve", service, "--nats", o.nats.URL(), "--weight", "10%")
	await(o.t, "the canary to have its share", func() bool { return o.canaryOf(service).GetShare() == 0.1 })
	return canary
}

func (o *installation) canaryOf(service string) *outlastv1.Replica {
	for _, r := range o.replicasOf(service) {
		if r.Version == secondVersion {
			return r
		}
	}
	return nil
}

func startForCanary(t *testing.T) *installation {
	_, err := secondBuild()
	require.NoError(t, err)
	o := startCluster(t)
	o.ctx = context.WithoutCancel(o.ctx)
	o.startAgent("node", "--capacity", "16")
	o.apply(pairManifest)
	return o
}

func (o *installation) launchPairs(count int) []int64 {
	ids := make([]int64, count)
	var launching errgroup.Group
	launching.SetLimit(16)
	for i := range ids {
		launching.Go(func() error {
			response, err := o.jobs.LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: "pair"})
			ids[i] = response.GetJob().GetId()
			return err
		})
	}
	require.NoError(o.t, launching.Wait())
	return ids
}

// finishPairs waits for workflows to succeed, and returns their jobs, and how many of them the second build handled.
func (o *installation) finishPairs(ids []int64) (jobs []string, byCanary int) {
	for _, id := range ids {
		var workflow *outlastv1.Job
		await(o.t, "a workflow to end", func() bool { workflow = o.job(id); return workflow.Finished != nil })
		require.Equal(o.t, job.Successful, workflow.Status, workflow.Explanation)
		jobs = append(jobs, fmt.Sprint(workflow.Nodes[0].JobId), fmt.Sprint(workflow.Nodes[1].JobId))
		if slices.Contains(versionsOf(workflow, "workflow-manager"), secondVersion) {
			byCanary++
		}
	}
	return jobs, byCanary
}

func TestACanaryOfTheWorkflowManagerTakesATenth(t *testing.T) {
	t.Parallel()
	o := startForCanary(t)
	o.serve("workflow-manager")
	await(t, "a second replica", func() bool { return len(o.replicasOf("workflow-manager")) == 2 })
	canary := o.startCanary("workflow-manager")
	assert.Regexp(t, `workflow-manager .* second-build .* 10% +10% +canary\n`, o.cli("services").stdout)

	ran, byCanary := o.finishPairs(o.launchPairs(1000))
	t.Logf("the canary handled %d of 1,000", byCanary)
	assert.InDelta(t, 100, byCanary, 50, "five standard deviations")

	assert.Contains(t, o.cli("service", "weigh", secondVersion, "0").stdout, "has weight 0, and 0% of the work of workflow-manager")
	jobs, byCanary := o.finishPairs(o.launchPairs(60))
	assert.Zero(t, byCanary)
	ran = append(ran, jobs...)

	require.Zero(t, o.cli("service", "weigh", secondVersion, "30%").exitCode)
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		before, ids := len(ran), o.launchPairs(100)
		await(t, "the workflows to be under way", func() bool { return len(o.lines("started")) > before+20 })
		require.NoError(t, canary.cmd.Process.Signal(signal))
		jobs, _ := o.finishPairs(ids)
		if ran = append(ran, jobs...); signal == syscall.SIGSTOP {
			require.NoError(t, canary.cmd.Process.Signal(syscall.SIGCONT))
			await(t, "the canary to be back", func() bool { return o.canaryOf("workflow-manager").GetShare() > 0 })
		}
	}
	assert.Equal(t, slices.Sorted(slices.Values(ran)), slices.Sorted(slices.Values(o.lines("started"))), "each job starts once")

	assert.Subset(t, requireNewerFieldsKept(t, o.appliedTransactions()), []string{"task-manager job", "event-ingest job", "workflow-manager step"})
}

func (o *installation) appliedTransactions() (applied []*storev1.Transaction) {
	log := slog.New(slog.DiscardHandler)
	b, err := bus.Connect(o.nats.URL(), 1, log)
	require.NoError(o.t, err)
	defer b.Close()
	j, err := journal.Open(o.ctx, b, journal.Options{Log: log})
	require.NoError(o.t, err)
	defer j.Close()
	require.NoError(o.t, j.ReplayThrough(o.ctx, 0, j.Position(), func(entry journal.Entry) error {
		if entry.Applied {
			applied = append(applied, entry.Transaction)
		}
		return nil
	}))
	return applied
}

func TestACanaryThatDoesNothingLosesItsWork(t *testing.T) {
	t.Parallel()
	o := startForCanary(t)
	o.startCanary("workflow-manager", "IDLE=1")
	require.Zero(t, o.cli("service", "weigh", secondVersion, "40%").exitCode)

	jobs, byCanary := o.finishPairs(o.launchPairs(40))
	assert.Zero(t, byCanary)
	assert.ElementsMatch(t, jobs, o.lines("started"))
	assert.Regexp(t, `40% +0% +canary, set aside: it left a step of workflow \d+ undone for 10s`, o.cli("services").stdout)
}

// These canaries announce themselves, and do nothing else. Each service has five, which take most of its work.
func TestTheOtherManagersTakeOverFromCanariesThatDoNothing(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.startAgent("node", "--capacity", "16")
	o.write("site/file", "")
	o.commit()
	b, err := bus.Connect(o.nats.URL(), 1, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer b.Close()
	seen := map[string]string{"dependency-manager": "it left the update of project", "event-ingest": "it left the output in partition"}
	for service := range seen {
		for i := range 5 {
			// Calls go only to a process that says it is of their service, so the reaper's address gets none.
			leave, err := cluster.NewMembership(b, &clusterv1.Announcement{
				Replica: fmt.Sprint(service, i), Services: []string{service}, Weight: 99, Address: o.replicasOf("reaper")[0].Address,
			}).Join()
			require.NoError(t, err)
			defer leave()
		}
	}

	const projects = 24
	var manifest strings.Builder
	for i := range projects {
		fmt.Fprintf(&manifest, "{kind: Project, name: p%d, scm_url: $DIR/site}\n---\n{kind: JobTemplate, name: t%[1]d, project: p%[1]d, command: ['true']}\n---\n", i)
	}
	o.apply(manifest.String())
	var ids []int64
	for i := range projects {
		ids = append(ids, o.launch(fmt.Sprint("t", i)))
	}
	await(t, "the jobs to end", func() bool {
		for service, reason := range seen {
			if slices.ContainsFunc(o.replicasOf(service), func(r *outlastv1.Replica) bool { return strings.HasPrefix(r.SetAsideReason, reason) }) {
				delete(seen, service)
			}
		}
		return !slices.ContainsFunc(ids, func(id int64) bool { return o.job(id).Status != job.Successful })
	})
	assert.Empty(t, seen)
}

func TestPromotingMovesTheLeadAndBack(t *testing.T) {
	t.Parallel()
	o := startForCanary(t)
	stable := o.replicasOf("task-manager")[0]
	o.startCanary("task-manager")
	o.startCanary("placement")
	placedBy := func(service string) string {
		j := o.succeeds(o.launch("step"))
		j.Timeline = slices.DeleteFunc(j.Timeline, func(entry *outlastv1.TimelineEntry) bool { return entry.Event != "selected-worker" })
		return versionsOf(j, service)[0]
	}
	assert.Equal(t, stable.Version, placedBy("task-manager"))

	promoted := o.cli("service", "promote", secondVersion)
	assert.Contains(t, promoted.stdout, "outlast service promote "+stable.Name+"\n", promoted.stderr)
	assert.Equal(t, secondVersion, placedBy("task-manager"))
	assert.Regexp(t, `second-build .* canary, leader\n`, o.cli("services").stdout)
	require.Zero(t, o.cli("service", "promote", stable.Name).exitCode)
	assert.Equal(t, stable.Version, placedBy("task-manager"))

	assert.Contains(t, o.cli("service", "weigh", secondVersion, "0").stderr, "could mean")
	canary := o.canaryOf("task-manager").Name
	require.Equal(t, http.StatusOK, o.rest("POST", "/v1/replicas/"+canary+":promote", "").status)
	require.Equal(t, http.StatusOK, o.rest("POST", "/v1/replicas/"+canary+":weigh", `{"weight": "0"}`).status)
	await(t, "the lead to return", func() bool { return !o.canaryOf("task-manager").Leader })
	assert.Equal(t, stable.Version, placedBy("task-manager"))
	assert.Contains(t, o.cli("service", "promote", canary).stderr, "has no share")

	// Calls follow the weights too.
	for weight, want := range map[string]string{"100%": secondVersion, "0": stable.Version} {
		require.Zero(t, o.cli("service", "weigh", o.canaryOf("placement").Name, weight).exitCode)
		for range 10 {
			assert.Equal(t, want, placedBy("placement"), weight)
		}
	}
}
