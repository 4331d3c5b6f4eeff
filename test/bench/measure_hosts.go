package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// lateFailure fails only in its last task, on one host in a hundred.
const lateFailure = `
- hosts: all
  gather_facts: false
  tasks:
    - {name: Greet, debug: {msg: "hello from {{ inventory_hostname }}"}}
    - {name: Check, assert: {that: "not inventory_hostname.endswith('99')"}}`

// hostAnswers times the first of each call about a real playbook's run: as soon as it has ended, and once it has
// retired and `outlast up` has been restarted, so that nothing of it is in memory.
func hostAnswers(ctx context.Context, t *trial) error {
	if err := applyPlaybook(ctx, t, fmt.Sprintf("web[00001:%05d] ansible_connection=local", t.size), lateFailure, ""); err != nil {
		return err
	}
	id, err := t.outlast.launchTemplate(ctx, "play")
	if err != nil {
		return err
	}
	// It is meant to fail. If it did so in another way, the answers are wrong.
	ended := t.outlast.watch(ctx, id)
	if err := askAboutHosts(ctx, t, id, "just ended"); err != nil {
		return errors.Join(err, ended)
	}
	if err := untilReady(ctx, func(ctx context.Context) error { return checkRetired(ctx, t.outlast, id) }); err != nil {
		return err
	}
	if _, err := t.outlast.restart(ctx, t.box); err != nil {
		return err
	}
	return askAboutHosts(ctx, t, id, "retired")
}

func askAboutHosts(ctx context.Context, t *trial, id int64, when string) error {
	began := time.Now()
	results, err := t.outlast.jobs.ListHostResults(ctx, &v1.ListHostResultsRequest{Id: id, PageSize: 10_000})
	t.record("results by host, "+when+" (ms)", milliseconds(time.Since(began)))
	if err != nil || len(results.Hosts) != t.size {
		return errors.Join(err, fmt.Errorf("there are results for %d hosts of %d", len(results.GetHosts()), t.size))
	}

	began = time.Now()
	failures, err := t.outlast.jobs.ListEvents(ctx, &v1.ListEventsRequest{Id: id, Failed: true, PageSize: 1})
	t.record("first failed task, "+when+" (ms)", milliseconds(time.Since(began)))
	if err != nil || len(failures.Events) != 1 || failures.Events[0].Task != "Check" || failures.Events[0].HostName != "web00099" {
		return errors.Join(err, fmt.Errorf("the first failure is not that of Check on web00099: %v", failures))
	}
	return nil
}

func checkRetired(ctx context.Context, c *outlastClient, id int64) error {
	key := fmt.Sprint("job/", id)
	stream, err := v1.NewJournalServiceClient(c.conn).DumpJournal(ctx, &v1.DumpJournalRequest{Record: key})
	for err == nil {
		var entry *v1.DumpJournalResponse
		entry, err = stream.Recv()
		for _, write := range entry.GetWrites() {
			if entry.Applied && write.Key == key && write.Deleted {
				return nil
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("job %d has not retired", id)
	}
	return err
}
