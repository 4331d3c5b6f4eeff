package test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// The clients here repeat no call.
func TestStoppingAReplicaFailsNoCall(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	o.startAgent("node", "--capacity", "8")
	o.apply(pairManifest + `---
{kind: JobTemplate, name: count, command: [sh, -c, 'i=0; until [ -e $DIR/end.open ]; do i=$((i+1)); echo $i; sleep 0.02; done']}`)
	long := o.launch("count")

	var clients errgroup.Group
	var followed [2][]byte
	clients.Go(func() error {
		stream, err := o.jobs.ReadOutput(o.ctx, &outlastv1.ReadOutputRequest{Id: long, Follow: true})
		return readAll(stream, err, func(response *outlastv1.ReadOutputResponse) { followed[0] = append(followed[0], response.Data...) })
	})
	clients.Go(func() (err error) {
		followed[1], err = o.fetch(fmt.Sprintf("/v1/jobs/%d/stdout?follow=true", long))
		return err
	})
	var stopped atomic.Bool
	var rounds atomic.Int64
	for range 4 {
		clients.Go(func() (err error) {
			defer stopped.Store(true)
			for ; err == nil && !stopped.Load(); rounds.Add(1) {
				err = o.runPair()
			}
			return err
		})
	}
	someRounds := func() {
		from := rounds.Load()
		await(t, "some workflows", func() bool { return rounds.Load() >= from+6 || stopped.Load() })
	}
	for _, name := range serviceNames[1:] {
		o.serve(name, "--data", o.path("second-history"))
		await(t, "a second "+name, func() bool { return len(o.replicasOf(name)) == 2 })
		someRounds()
		o.services[name].stop()
		someRounds()
	}
	stopped.Store(true)
	o.open("end")
	require.NoError(t, clients.Wait())
	assert.Equal(t, o.output(long), string(followed[0]))
	assert.Equal(t, o.output(long), string(followed[1]))
	assert.Len(t, o.lines("started"), 2*int(rounds.Load()))
}

// runPair takes a workflow through a call to each service.
func (o *installation) runPair() error {
	launched, err := o.jobs.LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: "pair"})
	if err != nil {
		return fmt.Errorf("launch: %w", err)
	}
	var last *outlastv1.Job
	stream, err := o.jobs.WatchJob(o.ctx, &outlastv1.WatchJobRequest{Id: launched.Job.Id})
	if err := readAll(stream, err, func(response *outlastv1.WatchJobResponse) { last = response.Job }); err != nil || last.Status != job.Successful {
		return fmt.Errorf("the workflow was last seen as %s: %w", last.GetStatus(), err)
	}
	for _, path := range []string{"/v1/nodes", "/v1/definitions", "/v1/jobs"} {
		if _, err := o.fetch(path); err != nil {
			return err
		}
	}
	output, err := o.fetch(fmt.Sprintf("/v1/jobs/%d/stdout", last.Nodes[1].JobId))
	if err == nil && string(output) != fmt.Sprintln(last.Nodes[1].JobId) {
		return fmt.Errorf("job %d printed %q", last.Nodes[1].JobId, output)
	}
	return err
}

func readAll[T any](stream grpc.ServerStreamingClient[T], err error, take func(*T)) error {
	for err == nil {
		var response *T
		if response, err = stream.Recv(); err == nil {
			take(response)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// fetch is a GET for a goroutine that may not fail the test.
func (o *installation) fetch(path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(o.ctx, http.MethodGet, o.url+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+o.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, body)
	}
	return body, err
}

func TestAGatewayThatStopsSaysSoAndServesOn(t *testing.T) {
	t.Parallel()
	o := startCluster(t)
	gateway := o.serve("gateway", "--stop-delay", "30s")
	o.connect("http://"+gateway.awaitOutput(`msg=serving .*address=(\S+)`), o.path("admin.token"))
	require.NoError(t, gateway.cmd.Process.Signal(syscall.SIGTERM))
	await(t, "it not to be ready", func() bool { return o.rest("GET", "/readyz", "").body == "stopping\n" })
	assert.Equal(t, http.StatusOK, o.rest("GET", "/v1/jobs", "").status)
	assert.Regexp(t, `gateway .* stopping\n`, o.cli("services").stdout)
}
