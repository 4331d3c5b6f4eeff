package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// A lightAgent speaks an agent's protocol over a connection of its own. It claims what it is given and reports it as
// running for ever, but starts no process.
type lightAgent struct {
	hello  *clusterv1.Hello
	client clusterv1.AgentServiceClient
	stream clusterv1.AgentService_SynchronizeClient

	mu       sync.Mutex
	position uint64
	attempts map[string]bool
}

// startLightAgent returns once the node is connected. If it is cut off later, the trial fails.
func startLightAgent(ctx context.Context, t *trial, hello *clusterv1.Hello) error {
	conn, err := t.outlast.dial(ctx)
	if err != nil {
		return err
	}
	a := &lightAgent{hello: hello, client: clusterv1.NewAgentServiceClient(conn), attempts: map[string]bool{}}
	if a.stream, err = a.client.Synchronize(ctx); err != nil {
		return err
	}
	if err := a.stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Hello{Hello: hello}}); err != nil {
		return err
	}
	first, err := a.stream.Recv()
	if err != nil {
		return err
	}
	go a.keepReporting(ctx, first.ReportInterval.AsDuration())
	go func() { t.box.abort(fmt.Errorf("node %s: %w", hello.Node, a.obey(ctx, first))) }()
	return nil
}

func (a *lightAgent) obey(ctx context.Context, answer *clusterv1.SynchronizeResponse) (err error) {
	for ; err == nil; answer, err = a.stream.Recv() {
		a.mu.Lock()
		a.position = answer.Position
		for _, assignment := range answer.Assignments {
			a.attempts[assignment.AttemptId] = true
		}
		a.mu.Unlock()
		for _, assignment := range answer.Assignments {
			if assignment.Claimed {
				continue
			}
			_, err := a.client.Claim(ctx, &clusterv1.ClaimRequest{
				Node: a.hello.Node, JobId: assignment.JobId, AttemptId: assignment.AttemptId,
				Claim: &storev1.Claim{Nonce: assignment.AttemptId, DataId: a.hello.DataId, BootId: a.hello.BootId},
			})
			if err != nil {
				return err
			}
		}
	}
	return err
}

// keepReporting leaves it to obey to tell of a broken stream.
func (a *lightAgent) keepReporting(ctx context.Context, interval time.Duration) {
	for err := error(nil); err == nil; {
		a.mu.Lock()
		report := &clusterv1.Report{Position: a.position, AttemptIds: slices.Collect(maps.Keys(a.attempts))}
		a.mu.Unlock()
		if err = a.stream.Send(&clusterv1.SynchronizeRequest{Message: &clusterv1.SynchronizeRequest_Report{Report: report}}); err == nil {
			err = pause(ctx, interval)
		}
	}
}
