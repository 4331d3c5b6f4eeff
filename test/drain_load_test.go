package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/fakemetadata"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// closedSpan runs from a drain being acknowledged until just before the resume was asked for.
type closedSpan struct {
	node     string
	from, to time.Time
}

func TestTwoHundredDrainsUnderLoad(t *testing.T) {
	const rounds = 67
	o, metadata := startUp(t, "--no-agent"), fakemetadata.Start(t, "false")
	nodes := outlastv1.NewNodeServiceClient(o.conn)
	require.NoError(t, syscall.Mkfifo(o.path("pipe"), 0o600))
	pipe, err := os.OpenFile(o.path("pipe"), os.O_RDWR, 0)
	require.NoError(t, err)
	defer pipe.Close()
	drainers := map[string]func(drain bool){
		"command": func(drain bool) {
			var err error
			if drain {
				_, err = nodes.DrainNode(o.ctx, &outlastv1.DrainNodeRequest{Name: "command"})
			} else {
				_, err = nodes.ResumeNode(o.ctx, &outlastv1.ResumeNodeRequest{Name: "command"})
			}
			require.NoError(t, err)
		},
		"hook": func(drain bool) { fmt.Fprintf(pipe, "Drain = %t\n- update:true\n", drain) },
		"url":  func(drain bool) { metadata.Set(http.StatusOK, fmt.Sprint(drain)) },
	}
	drainers["hook"](false)
	for name, config := range map[string]string{
		"command": "",
		"hook":    "hooks: [{name: relay, mode: wait_for_exit, command: [cat, pipe]}]",
		"url":     fmt.Sprintf("metadata: [{name: notice, url: %q, long_poll: 'after={etag}', period: 1}]", metadata.URL),
	} {
		o.startAgent(name, "--capacity", "3", "--config", o.write(name+".yaml", config))
	}
	o.apply(`{kind: JobTemplate, name: quick, command: ` + noting("$OUTLAST_JOB_ID", "") + `, allow_simultaneous: true, retries: 1}`)
	finish := o.keepBusy("quick", 24)

	var spans []closedSpan
	for range rounds {
		for name, set := range drainers {
			// Only a node that is at work can be caught in the middle of a claim.
			await(t, "node "+name+" to have a job", func() bool {
				node := o.node(name)
				return node.State == outlastv1.NodeState_ready && node.JobsRunning > 0
			})
			set(true)
			await(t, "the drain to be acknowledged", func() bool { return len(o.node(name).Closures) > 0 })
			from := time.Now()
			o.awaitNode(name, outlastv1.NodeState_drained)
			spans = append(spans, closedSpan{name, from, time.Now()})
			set(false)
		}
	}

	jobs, withdrawn := finish(), 0
	for _, j := range jobs {
		assert.Equal(t, outlastv1.JobStatus_successful, j.Status, j)
		assert.Empty(t, j.EarlierAttempts)
		started := j.Started.AsTime()
		assert.False(t, slices.ContainsFunc(spans, func(s closedSpan) bool { return s.node == j.Node && started.After(s.from) && started.Before(s.to) }), j)
		if slices.Contains(eventsOf(j), "withdrawn") {
			withdrawn++
		}
	}
	assert.Len(t, o.lines("log"), len(jobs))
	assert.Positive(t, withdrawn, "no drain met an assignment, so the race was not tested")
	assert.Equal(t, len(jobs), o.checkClaimsInTheJournal())
	t.Logf("%d drains beside %d jobs, of which %d went back to the queue", len(spans), len(jobs), withdrawn)
}

// keepBusy has so many jobs under way until finish is called, which returns them all as they ended.
func (o *installation) keepBusy(template string, count int) (finish func() []*outlastv1.Job) {
	var mu sync.Mutex
	var ended []*outlastv1.Job
	var enough atomic.Bool
	var clients sync.WaitGroup
	for range count {
		clients.Go(func() {
			for !enough.Load() {
				j, err := o.runToTheEnd(template)
				if !assert.NoError(o.t, err) {
					return
				}
				mu.Lock()
				ended = append(ended, j)
				mu.Unlock()
			}
		})
	}
	finish = func() []*outlastv1.Job {
		enough.Store(true)
		clients.Wait()
		return ended
	}
	o.t.Cleanup(func() { finish() })
	return finish
}

func (o *installation) runToTheEnd(template string) (*outlastv1.Job, error) {
	launched, err := o.jobs.LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: template})
	if err != nil {
		return nil, err
	}
	stream, err := o.jobs.WatchJob(o.ctx, &outlastv1.WatchJobRequest{Id: launched.Job.Id})
	var last *outlastv1.WatchJobResponse
	for err == nil && last.GetJob().GetFinished() == nil {
		last, err = stream.Recv()
	}
	return last.GetJob(), err
}

// checkClaimsInTheJournal needs no clock: no job may be given to a node, or start there, while its record is closed.
func (o *installation) checkClaimsInTheJournal() (claims int) {
	stream, err := outlastv1.NewJournalServiceClient(o.conn).DumpJournal(o.ctx, &outlastv1.DumpJournalRequest{})
	require.NoError(o.t, err)
	closed, statuses := map[string]bool{}, map[string]string{}
	for {
		entry, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return claims
		}
		require.NoError(o.t, err)
		for _, write := range entry.Writes {
			kind, name, _ := strings.Cut(write.Key, "/")
			if !entry.Applied || write.Deleted || kind != "node" && kind != "job" {
				continue
			}
			var stored struct {
				Status  string
				Attempt struct{ Node string }
				Drain   *struct{}
				Profile struct{ Closures []struct{} }
			}
			require.NoError(o.t, json.Unmarshal([]byte(write.Value), &stored))
			switch {
			case kind == "node":
				closed[name] = stored.Drain != nil || len(stored.Profile.Closures) > 0
			case stored.Status == statuses[name]:
			case stored.Status == "running":
				claims++
				fallthrough
			case stored.Status == "waiting":
				assert.False(o.t, closed[stored.Attempt.Node], "job %s became %s on a closed node", name, stored.Status)
			}
			if kind == "job" {
				statuses[name] = stored.Status
			}
		}
	}
}
