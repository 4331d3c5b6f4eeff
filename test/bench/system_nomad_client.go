package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// nomadBacklog is the most jobs that may be unfinished; a launch beyond it waits. Nomad looks at
// every waiting job again whenever a slot frees, so a longer queue would slow it.
const nomadBacklog = 2 * slots

// nomadJob is a batch job that each dispatch runs once, with no retry and no log collector.
const nomadJob = `{"Job": {"ID": %q, "Type": "batch", "ParameterizedJob": {}, "TaskGroups": [{
	"Name": "job", "EphemeralDisk": {"SizeMB": 10},
	"RestartPolicy": {"Attempts": 0, "Mode": "fail"}, "ReschedulePolicy": {"Attempts": 0, "Unlimited": false},
	"Tasks": [{
		"Name": "job", "Driver": "raw_exec", "Config": %s, "Resources": {"CPU": 100, "MemoryMB": 32},
		"LogConfig": {"Disabled": true, "MaxFiles": 1, "MaxFileSizeMB": 1}
	}]
}]}}`

type nomadClient struct {
	url        string
	http       *http.Client
	defined    int
	unfinished chan struct{}

	mu       sync.Mutex
	outcomes map[string]*nomadOutcome // by job
}

type nomadOutcome struct {
	status string
	known  chan struct{}
}

func (c *nomadClient) define(ctx context.Context, steps ...command) (submit, error) {
	if len(steps) > 1 {
		return nil, fmt.Errorf("chain jobs in Nomad: %w", errors.ErrUnsupported)
	}
	c.defined++
	id := fmt.Sprint("job-", c.defined)
	config, err := json.Marshal(struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}{steps[0][0], steps[0][1:]})
	if err != nil {
		return nil, err
	}
	launch := func(ctx context.Context) (await, error) { return c.dispatch(ctx, id) }
	return launch, c.call(ctx, http.MethodPost, "jobs", fmt.Appendf(nil, nomadJob, id, config), &struct{}{})
}

func (c *nomadClient) dispatch(ctx context.Context, id string) (await, error) {
	select {
	case c.unfinished <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var reply struct{ DispatchedJobID string }
	err := c.call(ctx, http.MethodPost, "job/"+id+"/dispatch", []byte("{}"), &reply)
	return func(ctx context.Context) error {
		outcome := c.outcome(reply.DispatchedJobID)
		select {
		case <-outcome.known:
		case <-ctx.Done():
			return ctx.Err()
		}
		if outcome.status != "complete" {
			return fmt.Errorf("job %s ended as %s", reply.DispatchedJobID, outcome.status)
		}
		return nil
	}, err
}

// outcome makes the entry for whichever comes first: a job's end, or the wait for it.
func (c *nomadClient) outcome(job string) *nomadOutcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outcomes[job] == nil {
		c.outcomes[job] = &nomadOutcome{known: make(chan struct{})}
	}
	return c.outcomes[job]
}

// follow notes each job's end, until the stream breaks.
func (c *nomadClient) follow(events io.ReadCloser) error {
	defer events.Close()
	decoder := json.NewDecoder(events)
	for {
		var frame struct {
			Events []struct {
				Payload struct {
					Allocation struct{ JobID, ClientStatus string }
				}
			}
		}
		if err := decoder.Decode(&frame); err != nil {
			return err
		}
		for _, event := range frame.Events {
			job, status := event.Payload.Allocation.JobID, event.Payload.Allocation.ClientStatus
			ended := status == "complete" || status == "failed" || status == "lost"
			if outcome := c.outcome(job); ended && outcome.status == "" {
				outcome.status = status
				close(outcome.known)
				<-c.unfinished
			}
		}
	}
}

func (c *nomadClient) call(ctx context.Context, method, path string, body []byte, reply any) error {
	answer, err := c.request(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	// A connection is used again only if its answer was read to the end.
	text, err := io.ReadAll(answer)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, reply)
}

func (c *nomadClient) request(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		reason, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s answers %s: %s", path, response.Status, reason)
	}
	return response.Body, nil
}
