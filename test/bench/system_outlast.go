package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var outlastProgram = flag.String("outlast", "bin/outlast", "the Outlast binary")

// outlastClient uses only the public API.
type outlastClient struct {
	address, token string
	conn           *grpc.ClientConn
	jobs           v1.JobServiceClient
	catalog        v1.CatalogServiceClient
	nodes          v1.NodeServiceClient
	env            []string // for an agent or the command line
	templates      int      // how many it has defined

	data string    // the folder of `outlast up`
	up   *exec.Cmd // its present process
}

func startOutlast(ctx context.Context, box *sandbox) (system, error) {
	return startOutlastIn(ctx, box, "data")
}

func startOutlastIn(ctx context.Context, box *sandbox, folder string) (system, error) {
	ports, err := freePorts(1)
	if err != nil {
		return system{}, err
	}
	c := &outlastClient{address: "127.0.0.1:" + ports[0], data: filepath.Join(box.dir, folder)}
	if err := c.startUp(ctx, box); err != nil {
		return system{}, err
	}
	token, err := os.ReadFile(filepath.Join(c.data, "admin.token"))
	if err != nil {
		return system{}, err
	}
	if err := c.connect(ctx, strings.TrimSpace(string(token))); err != nil {
		return system{}, err
	}
	return c.withNode(ctx)
}

func (c *outlastClient) startUp(ctx context.Context, box *sandbox) error {
	c.up = exec.Command(*outlastProgram, "up", "--data", c.data, "--listen", c.address, "--capacity", strconv.Itoa(slots))
	if err := box.start("outlast", c.up); err != nil {
		return fmt.Errorf("%w; run `make build`", err)
	}
	return untilReady(ctx, func(ctx context.Context) error { return checkReadyz(ctx, c.address) })
}

// restart stops `outlast up` and starts it on the same data. It returns the time from that start until it is ready.
func (c *outlastClient) restart(ctx context.Context, box *sandbox) (time.Duration, error) {
	if err := box.stop(ctx, c.up, syscall.SIGTERM); err != nil {
		return 0, err
	}
	return c.resume(ctx, box)
}

// resume is the second half of restart.
func (c *outlastClient) resume(ctx context.Context, box *sandbox) (time.Duration, error) {
	began := time.Now()
	if err := c.startUp(ctx, box); err != nil {
		return 0, err
	}
	took := time.Since(began)
	return took, c.connect(ctx, c.token)
}

// dial makes a connection of its own with the admin token, which lasts as long as ctx.
func (c *outlastClient) dial(ctx context.Context) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient(c.address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithPerRPCCredentials(bearer(c.token)))
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

func (c *outlastClient) connect(ctx context.Context, token string) (err error) {
	c.token, c.env = token, []string{"OUTLAST_SERVER=http://" + c.address, "OUTLAST_TOKEN=" + token}
	c.conn, err = c.dial(ctx)
	c.jobs, c.catalog, c.nodes = v1.NewJobServiceClient(c.conn), v1.NewCatalogServiceClient(c.conn), v1.NewNodeServiceClient(c.conn)
	return err
}

// withNode waits until a node can take work.
func (c *outlastClient) withNode(ctx context.Context) (system, error) {
	var version string
	err := untilReady(ctx, func(ctx context.Context) error {
		fleet, err := c.nodes.ListNodes(ctx, &v1.ListNodesRequest{})
		for _, node := range fleet.GetNodes() {
			if node.State == v1.NodeState_ready {
				version = node.Version
				return nil
			}
		}
		return errors.Join(errors.New("no node is ready"), err)
	})
	return system{version: version, define: c.define, outlast: c}, err
}

func checkReadyz(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answers %s", response.Status)
	}
	return nil
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

func (c *outlastClient) define(ctx context.Context, steps ...command) (submit, error) {
	var templates []*v1.JobTemplate
	for _, step := range steps {
		templates = append(templates, &v1.JobTemplate{Command: step, AllowSimultaneous: true})
	}
	return c.defineJobs(ctx, templates...)
}

// defineJobs applies some job templates and, if there are several, a workflow of them.
func (c *outlastClient) defineJobs(ctx context.Context, steps ...*v1.JobTemplate) (submit, error) {
	var request v1.ApplyRequest
	add := func(definition *v1.Definition) string {
		c.templates++
		definition.Name = fmt.Sprint("template-", c.templates)
		request.Documents = append(request.Documents, &v1.Document{Definition: definition})
		return definition.Name
	}
	var (
		name  string
		nodes []*v1.WorkflowTemplateNode
	)
	for i, step := range steps {
		name = add(&v1.Definition{Spec: &v1.Definition_JobTemplate{JobTemplate: step}})
		nodes = append(nodes, &v1.WorkflowTemplateNode{Id: name, Template: name})
		if i > 0 {
			nodes[i-1].SuccessNodes = []string{name}
		}
	}
	if len(nodes) > 1 {
		name = add(&v1.Definition{Spec: &v1.Definition_WorkflowTemplate{WorkflowTemplate: &v1.WorkflowTemplate{Nodes: nodes}}})
	}
	if _, err := c.catalog.Apply(ctx, &request); err != nil {
		return nil, err
	}
	return c.launcher(name), nil
}

func (c *outlastClient) launcher(template string) submit {
	return func(ctx context.Context) (await, error) {
		launched, err := c.jobs.LaunchJob(ctx, &v1.LaunchJobRequest{Template: template})
		return func(ctx context.Context) error { return c.watch(ctx, launched.Job.Id) }, err
	}
}

func (c *outlastClient) watch(ctx context.Context, id int64) error {
	stream, err := c.jobs.WatchJob(ctx, &v1.WatchJobRequest{Id: id})
	var job *v1.Job
	for err == nil {
		var update *v1.WatchJobResponse
		if update, err = stream.Recv(); err == nil {
			job = update.Job
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("watch job %d: %w", id, err)
	case job.GetStatus() != v1.JobStatus_successful:
		return fmt.Errorf("job %d ended as %s: %s", id, job.GetStatus(), job.GetExplanation())
	}
	return nil
}
