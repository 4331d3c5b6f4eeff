//go:build compose || kube

package test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/outlast-run/outlast/internal/certs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// deployed is an installation that the deployment files made.
type deployed struct {
	*installation
	// clientEnv reaches the gateway from the command line.
	clientEnv []string
}

// dial gives each call one chance: nothing here sends one again.
func (d *deployed) dial(address, caFile, token string) {
	_, roots, err := certs.ReadAuthorities(caFile)
	require.NoError(d.t, err)
	d.conn, err = grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots})))
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = d.conn.Close() })
	ctx, cancel := context.WithTimeout(d.t.Context(), 5*patience)
	d.t.Cleanup(cancel)
	d.ctx, d.jobs = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), outlastv1.NewJobServiceClient(d.conn)
	d.clientEnv = []string{"OUTLAST_SERVER=https://" + address, "OUTLAST_CA_CERT=" + caFile, "OUTLAST_TOKEN=" + token}
}

func (d *deployed) outlast(args ...string) string {
	d.t.Helper()
	result := runCLI(d.t, d.dir, d.clientEnv, args...)
	require.Zero(d.t, result.exitCode, "outlast %v: %s", args, result.stderr)
	return result.stdout
}

// replicas leaves out those that are stopping.
func (d *deployed) replicas(service string) []*outlastv1.Replica {
	d.t.Helper()
	response, err := outlastv1.NewReplicaServiceClient(d.conn).ListReplicas(d.ctx, &outlastv1.ListReplicasRequest{})
	require.NoError(d.t, err)
	return slices.DeleteFunc(response.Replicas, func(r *outlastv1.Replica) bool { return r.Service != service || r.Stopping })
}

func (d *deployed) awaitReplicas(service string, count int) {
	d.t.Helper()
	await(d.t, fmt.Sprintf("%d replicas of %s", count, service), func() bool { return len(d.replicas(service)) == count })
}

// probeCredential gives a job a secret of twelve characters in PROBE.
const probeCredential = `
---
{kind: CredentialType, name: Probe, inputs: {fields: [{id: token, secret: true}]}, injectors: {env: {PROBE: '{{ token }}'}}}
---
{kind: Credential, name: probe, credential_type: Probe, inputs: {token: twelve-chars}}
`

// rotateKey takes the two steps of docs/key.md, of which addKey is the first.
func (d *deployed) rotateKey(addKey func()) {
	d.t.Helper()
	addKey()
	var before *outlastv1.GetKeyResponse
	keys := outlastv1.NewKeyServiceClient(d.conn)
	await(d.t, "the new key to be seen", func() bool {
		before, _ = keys.GetKey(d.ctx, &outlastv1.GetKeyRequest{})
		return before.GetKey().GetNextId() != ""
	})
	// The replicas may still be coming back from a restart of NATS.
	await(d.t, "the key to be rotated", func() bool {
		_, _ = keys.RotateKey(d.ctx, &outlastv1.RotateKeyRequest{})
		after, _ := keys.GetKey(d.ctx, &outlastv1.GetKeyRequest{})
		return after.GetKey().GetId() == before.Key.NextId
	})
}

// loadTemplates define the workflow that a load launches. Each of its jobs first runs mark, to say that it started.
func loadTemplates(group, mark string) string {
	return fmt.Sprintf(`
---
{kind: JobTemplate, name: step, instance_groups: [%s], allow_simultaneous: true, command: [sh, -c, %q]}
---
{kind: WorkflowTemplate, name: pair, allow_simultaneous: true, nodes: [{id: a, template: step, success_nodes: [b]}, {id: b, template: step}]}
`, group, mark+`; seq -f "$OUTLAST_JOB_ID %g" 250; sleep 0.2; seq -f "$OUTLAST_JOB_ID %g" 251 500`)
}

func numbered(id int64, lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintln(&text, id, i+1)
	}
	return text.String()
}

// steadyLoad is clients that each run one workflow after another, and check all that they are told.
type steadyLoad struct {
	*deployed
	stop    context.CancelFunc
	clients sync.WaitGroup

	mu    sync.Mutex
	steps []string
	err   error
}

func (d *deployed) startLoad(clients int) *steadyLoad {
	ctx, stop := context.WithCancel(d.ctx)
	l := &steadyLoad{deployed: d, stop: stop}
	d.t.Cleanup(l.clients.Wait)
	for range clients {
		l.clients.Go(func() {
			for ctx.Err() == nil {
				steps, err := l.runWorkflow()
				l.mu.Lock()
				l.steps, l.err = append(l.steps, steps...), errors.Join(l.err, err)
				l.mu.Unlock()
				if err != nil {
					return
				}
			}
		})
	}
	return l
}

func (l *steadyLoad) runWorkflow() (steps []string, err error) {
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	launched, err := l.jobs.LaunchJob(ctx, &outlastv1.LaunchJobRequest{Template: "pair"})
	if err != nil {
		return nil, fmt.Errorf("launch: %w", err)
	}
	workflow := launched.Job
	for workflow.Finished == nil {
		time.Sleep(100 * time.Millisecond)
		response, err := l.jobs.GetJob(ctx, &outlastv1.GetJobRequest{Id: workflow.Id})
		if err != nil {
			return nil, fmt.Errorf("get workflow %d, last seen %s: %w", workflow.Id, workflow.Status, err)
		}
		workflow = response.Job
	}
	if workflow.Status != outlastv1.JobStatus_successful || len(workflow.Nodes) != 2 {
		return nil, fmt.Errorf("a workflow ended as %v", workflow)
	}
	for _, node := range workflow.Nodes {
		if err := l.checkOutput(ctx, node.JobId); err != nil {
			return nil, fmt.Errorf("output of job %d: %w", node.JobId, err)
		}
		steps = append(steps, strconv.FormatInt(node.JobId, 10))
	}
	if _, err := l.jobs.ListJobs(ctx, &outlastv1.ListJobsRequest{PageSize: 5}); err != nil {
		return nil, fmt.Errorf("list: %w", err)
	}
	return steps, nil
}

func (l *steadyLoad) checkOutput(ctx context.Context, id int64) error {
	stream, err := l.jobs.ReadOutput(ctx, &outlastv1.ReadOutputRequest{Id: id})
	var output []byte
	for err == nil {
		var response *outlastv1.ReadOutputResponse
		response, err = stream.Recv()
		output = append(output, response.GetData()...)
	}
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case string(output) != numbered(id, 500):
		return fmt.Errorf("its %d bytes are wrong: %.200q", len(output), output)
	}
	return nil
}

func (l *steadyLoad) finished() int {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	require.NoError(l.t, l.err)
	return len(l.steps) / 2
}

// awaitMore returns once that many more workflows have succeeded.
func (l *steadyLoad) awaitMore(workflows int) {
	l.t.Helper()
	goal := l.finished() + workflows
	await(l.t, "the load to make progress", func() bool { return l.finished() >= goal })
}

// end lets the clients finish, and checks that the jobs which left marks are theirs, each once.
func (l *steadyLoad) end(marks func() []string) {
	l.t.Helper()
	l.stop()
	l.clients.Wait()
	l.t.Logf("%d workflows succeeded, and no call failed", l.finished())
	assert.ElementsMatch(l.t, l.steps, marks())
}

func (d *deployed) jobOf(workflow int64, node string) (id int64) {
	d.t.Helper()
	await(d.t, "the node "+node+" to start", func() bool {
		for _, n := range d.job(workflow).Nodes {
			if n.Id == node {
				id = n.JobId
			}
		}
		return id != 0
	})
	return id
}

func timed(t *testing.T, what string, step func()) {
	t.Helper()
	began := time.Now()
	step()
	t.Logf("%s: %s", what, time.Since(began).Round(time.Second))
}
