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

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var outlastProgram = flag.String("outlast", "bin/outlast", "the Outlast binary")

// outlastClient uses only the public API.
type outlastClient struct {
	jobs      v1.JobServiceClient
	catalog   v1.CatalogServiceClient
	nodes     v1.NodeServiceClient
	env       []string // for an agent
	templates int      // how many it has defined
}

func startOutlast(ctx context.Context, box *sandbox) (system, error) {
	ports, err := freePorts(1)
	if err != nil {
		return system{}, err
	}
	address, data := "127.0.0.1:"+ports[0], filepath.Join(box.dir, "data")
	up := exec.Command(*outlastProgram, "up", "--data", data, "--listen", address, "--capacity", strconv.Itoa(slots))
	if err := box.start("outlast", up); err != nil {
		return system{}, fmt.Errorf("%w; run `make build`", err)
	}
	if err := untilReady(ctx, func(ctx context.Context) error { return checkReadyz(ctx, address) }); err != nil {
		return system{}, err
	}
	token, err := os.ReadFile(filepath.Join(data, "admin.token"))
	if err != nil {
		return system{}, err
	}
	conn, err := grpc.NewClient(address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithPerRPCCredentials(bearer(strings.TrimSpace(string(token)))))
	if err != nil {
		return system{}, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })

	client := &outlastClient{
		jobs: v1.NewJobServiceClient(conn), catalog: v1.NewCatalogServiceClient(conn), nodes: v1.NewNodeServiceClient(conn),
		env: []string{"OUTLAST_SERVER=http://" + address, "OUTLAST_TOKEN=" + strings.TrimSpace(string(token))},
	}
	var version string
	err = untilReady(ctx, func(ctx context.Context) error {
		fleet, err := client.nodes.ListNodes(ctx, &v1.ListNodesRequest{})
		for _, node := range fleet.GetNodes() {
			if node.State == v1.NodeState_ready {
				version = node.Version
				return nil
			}
		}
		return errors.Join(errors.New("no node is ready"), err)
	})
	return system{version: version, define: client.define, outlast: client}, err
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
	return func(ctx context.Context) (await, error) {
		launched, err := c.jobs.LaunchJob(ctx, &v1.LaunchJobRequest{Template: name})
		return func(ctx context.Context) error { return c.watch(ctx, launched.Job.Id) }, err
	}, nil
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
