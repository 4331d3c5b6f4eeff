package test

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed/procs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const raceManifest = `
{kind: JobTemplate, name: alone, command: ["true"]}
---
{kind: JobTemplate, name: together, command: ["true"], allow_simultaneous: true}
`

func startRaceCluster(t *testing.T) *trappedCluster {
	t.Helper()
	c := startTrappedCluster(t)
	c.apply(raceManifest)
	return c
}

// delayedWrite is a batch that is held up on its way to the journal. Its writer lives on, and can
// write nothing else meanwhile.
type delayedWrite struct {
	*trap
	c     *trappedCluster
	relay *trapRelay
}

// delay returns once cause has led a process to send such a batch.
func (c *trappedCluster) delay(relay *trapRelay, such func(*outbound) bool, cause func()) delayedWrite {
	c.t.Helper()
	d := delayedWrite{relay.set(&trap{matches: such}), c, relay}
	cause()
	await(c.t, "the trap to fire", d.hasSprung)
	return d
}

// land returns once the journal holds the batch, whether it applies it or not.
func (d delayedWrite) land() {
	d.c.t.Helper()
	require.NoError(d.c.t, d.caught.deliver(d.c.ctx))
	d.relay.clear()
	// Readers skip this repeat. It spares the writer the wait for its own timeout.
	d.caught.forward()
}

// inBackground starts a call that may block. Its result is to be read once.
func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

// statusesOf returns the statuses that a job's record has had, in turn.
func (c *trappedCluster) statusesOf(id int64) (statuses []outlastv1.JobStatus) {
	for _, j := range putsOf(record.Jobs, c.applied()) {
		if j.Id == id {
			statuses = append(statuses, j.Status)
		}
	}
	return slices.Compact(statuses)
}

var straightToSuccess = []outlastv1.JobStatus{job.Pending, job.Waiting, job.Running, job.Successful}

func TestRaceOfClaimersForOneAttempt(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(raceManifest)
	node := connectPuppetNode(o, "node")
	request := node.awaitAssignment(o.launch("alone"))
	claim := func(claim *storev1.Claim) (*clusterv1.WorkOrder, codes.Code) {
		mine := proto.CloneOf(request)
		mine.Claim = claim
		answer, err := node.agents.Claim(o.ctx, mine)
		return answer.GetOrder(), status.Code(err)
	}

	var orders [16]*clusterv1.WorkOrder
	var claimers sync.WaitGroup
	for i := range orders {
		claimers.Go(func() {
			var code codes.Code
			if orders[i], code = claim(&storev1.Claim{Nonce: fmt.Sprint(i), DataId: "node", BootId: "boot"}); orders[i] == nil {
				assert.Equal(t, codes.FailedPrecondition, code)
			}
		})
	}
	claimers.Wait()
	var winners []int
	for i, order := range orders {
		if order != nil {
			winners = append(winners, i)
		}
	}
	require.Len(t, winners, 1)

	nonce := fmt.Sprint(winners[0])
	again, _ := claim(&storev1.Claim{Nonce: nonce, DataId: "node", BootId: "boot"})
	assert.True(t, proto.Equal(orders[winners[0]], again), "the winner gets the same answer again")
	for who, other := range map[string]*storev1.Claim{
		"another nonce":       {Nonce: "late", DataId: "node", BootId: "boot"},
		"another boot":        {Nonce: nonce, DataId: "node", BootId: "rebooted"},
		"another data folder": {Nonce: nonce, DataId: "twin", BootId: "boot"},
	} {
		_, code := claim(other)
		assert.Equal(t, codes.FailedPrecondition, code, who)
	}
}

func TestRaceOfAWithdrawalAndAClaim(t *testing.T) {
	t.Parallel()
	cluster := startRaceCluster(t)
	// finish runs both jobs, and checks that the second was given to no node while the first was active.
	finish := func(c *trappedCluster, node *puppetNode, first, second int64) {
		node.succeed(first)
		node.claim(second)
		node.succeed(second)
		c.succeeds(first)
		c.succeeds(second)
		active := map[int64]bool{}
		for _, j := range putsOf(record.Jobs, c.applied()) {
			active[j.Id] = job.Active(j)
			require.False(c.t, active[first] && active[second], "two jobs of the template are active at once")
		}
		node.hangUp()
		c.awaitNode(node.name, outlastv1.NodeState_unreachable)
	}

	cluster.run("the claim lands first", func(c *trappedCluster) {
		node := connectPuppetNode(c.installation, "one")
		first, second := c.launch("alone"), c.launch("alone")
		node.awaitAssignment(first)
		withdrawal := c.delay(c.relays["reaper"], puttingJob(outlastv1.JobKind_job, job.Pending), node.hangUp)
		node = connectPuppetNode(c.installation, "one")
		node.claim(first)
		withdrawal.land()
		require.Equal(c.t, job.Running, c.job(first).Status)
		finish(c, node, first, second)
		assert.Equal(c.t, straightToSuccess, c.statusesOf(first))
	})

	cluster.run("the withdrawal lands first", func(c *trappedCluster) {
		node := connectPuppetNode(c.installation, "one")
		first, second := c.launch("alone"), c.launch("alone")
		request := node.awaitAssignment(first)
		var answer <-chan error
		claim := c.delay(c.relays["task-manager"], puttingJob(outlastv1.JobKind_job, job.Running), func() {
			answer = inBackground(func() error { _, err := node.agents.Claim(c.ctx, request); return err })
		})
		node.hangUp()
		c.becomes(first, job.Pending)
		claim.land()
		require.Equal(c.t, codes.FailedPrecondition, status.Code(<-answer), "the node must not start what was taken back")

		other := connectPuppetNode(c.installation, "other")
		other.claim(first)
		finish(c, other, first, second)
		assert.Equal(c.t, append([]outlastv1.JobStatus{job.Pending, job.Waiting}, straightToSuccess...), c.statusesOf(first))
	})
}

func TestRaceOfAFrozenLeaderAndItsSuccessor(t *testing.T) {
	t.Parallel()
	c := startRaceCluster(t)
	id, assigning := c.launch("alone"), puttingJob(outlastv1.JobKind_job, job.Waiting)
	stale := c.delay(c.relays["task-manager"], assigning, func() { c.startAgent("node", "--capacity", "4") })
	frozen := c.services["task-manager"].cmd.Process
	require.NoError(t, procs.Signal(frozen.Pid, syscall.SIGSTOP))

	// The successor's own assignment is held up too, so that nothing but the fence is against the old one.
	relay := startNATSTrapRelay(t, c.bus.Conn)
	rightful := c.delay(relay, assigning, func() { c.serve("task-manager", "--nats", relay.url) })
	stale.land()
	require.Equal(t, job.Pending, record.Jobs.Get(c.live(), id).Status, "the deposed leader's decision is void")

	require.NoError(t, frozen.Signal(syscall.SIGCONT))
	rightful.land()
	c.succeeds(id)
	assert.Equal(t, straightToSuccess, c.statusesOf(id))
	c.succeeds(c.launchUntilAnswered("alone", "next"))
}

func TestRaceOfAReportAndAClaim(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply(raceManifest)
	node := connectPuppetNode(o, "node")
	lost := o.launch("together")
	node.claim(lost)
	claimedLater := o.launch("together")
	node.awaitAssignment(claimedLater)
	madeAt := node.position
	node.claim(claimedLater)

	// The same report ends the job that was claimed before it, which shows that it has been read.
	node.reportNothing(madeAt)
	o.becomes(lost, job.Error)
	node.succeed(claimedLater)
	o.succeeds(claimedLater)
}

func TestRaceOfAReadAndALaggingReplica(t *testing.T) {
	t.Parallel()
	cluster := startRaceCluster(t)
	for _, read := range []struct {
		name, service string
		finds         func(c *trappedCluster, id int64) error
	}{
		{"GetJob", "history", func(c *trappedCluster, id int64) error {
			_, err := c.jobs.GetJob(c.ctx, &outlastv1.GetJobRequest{Id: id})
			return err
		}},
		{"WatchJob", "history", func(c *trappedCluster, id int64) error {
			stream, err := c.jobs.WatchJob(c.ctx, &outlastv1.WatchJobRequest{Id: id})
			if err == nil {
				_, err = stream.Recv()
			}
			return err
		}},
		{"ListJobs", "history", func(c *trappedCluster, id int64) error {
			listed, err := c.jobs.ListJobs(c.ctx, &outlastv1.ListJobsRequest{})
			if err == nil && !slices.ContainsFunc(listed.Jobs, func(j *outlastv1.Job) bool { return j.Id == id }) {
				err = job.NotFound(id)
			}
			return err
		}},
		{"ListEvents", "event-ingest", func(c *trappedCluster, id int64) error {
			_, err := c.jobs.ListEvents(c.ctx, &outlastv1.ListEventsRequest{Id: id})
			return err
		}},
	} {
		cluster.run(read.name, func(c *trappedCluster) {
			relay := c.relays[read.service]
			relay.lag.Lock()
			catchUp := sync.OnceFunc(relay.lag.Unlock)
			defer catchUp()
			id := c.launch("together")

			// The replica catches up only once it has taken the call, and sent its empty batch.
			probe := delayedWrite{relay.set(&trap{matches: sentTo("outlast.journal.")}), c, relay}
			answer := inBackground(func() error { return read.finds(c, id) })
			await(c.t, "the replica to take the call", func() bool { return probe.hasSprung() || len(answer) > 0 })
			if len(answer) > 0 {
				c.t.Fatalf("it answered from old records, with the error %v", <-answer)
			}
			probe.land()
			catchUp()
			require.NoError(c.t, <-answer)
		})
	}
}

func TestRaceOfACancelAndTheJobsOwnEnd(t *testing.T) {
	t.Parallel()
	cluster := startRaceCluster(t)
	start := func(c *trappedCluster) (*puppetNode, int64) {
		node, id := connectPuppetNode(c.installation, "node"), c.launch("alone")
		node.claim(id)
		return node, id
	}

	cluster.run("the cancel lands first", func(c *trappedCluster) {
		node, id := start(c)
		end := c.delay(c.relays["event-ingest"], puttingJob(outlastv1.JobKind_job, job.Successful), func() { node.succeed(id) })
		c.cancel(id)
		end.land()
		assert.True(c.t, slices.ContainsFunc(c.succeeds(id).Timeline, func(entry *outlastv1.TimelineEntry) bool {
			return entry.Event == string(job.EventCancelRequested)
		}), "the work was done, and the timeline keeps the cancel")
		assert.Equal(c.t, straightToSuccess, c.statusesOf(id))
	})

	cluster.run("the end lands first", func(c *trappedCluster) {
		node, id := start(c)
		var answer <-chan error
		var canceled *outlastv1.CancelJobResponse
		cancel := c.delay(c.relays["task-manager"], putting(record.Jobs, func(j *storev1.Job) bool { return j.CanceledBy != "" }), func() {
			answer = inBackground(func() (err error) {
				canceled, err = c.jobs.CancelJob(c.ctx, &outlastv1.CancelJobRequest{Id: id})
				return err
			})
		})
		node.succeed(id)
		c.succeeds(id)
		cancel.land()
		require.NoError(c.t, <-answer)
		assert.Equal(c.t, job.Successful, canceled.Job.Status)
		assert.Equal(c.t, straightToSuccess, c.statusesOf(id))
	})
}

// The reaper is held up, or it would take the job back before the claim could find the node drained.
func TestRaceOfADrainAndAClaim(t *testing.T) {
	t.Parallel()
	c := startRaceCluster(t)
	node := connectPuppetNode(c.installation, "node")
	id := c.launch("alone")
	request := node.awaitAssignment(id)
	withdrawal := c.delay(c.relays["reaper"], puttingJob(outlastv1.JobKind_job, job.Pending), func() { c.says("node", "drain", "node") })

	_, err := node.agents.Claim(c.ctx, request)
	assert.Equal(t, codes.FailedPrecondition, status.Code(err), "the node must not start what was taken back")
	withdrawal.land()
	assert.Equal(t, []outlastv1.JobStatus{job.Pending, job.Waiting, job.Pending}, c.statusesOf(id))
}
