package test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// installation is a running Outlast, and a client of it.
type installation struct {
	t *testing.T
	// dir is the test's own. Commands run in it, and `up` keeps its data in its subfolder "data".
	dir        string
	url, token string
	// ctx carries the token.
	ctx  context.Context
	conn *grpc.ClientConn
	jobs outlastv1.JobServiceClient

	// server is the process of `up`, and services are those of a cluster.
	server   *process
	services map[string]*process
	nats     *natsproc.Cluster
}

// startUp runs `outlast up` with a fresh data folder.
func startUp(t *testing.T, flags ...string) *installation {
	t.Helper()
	o := &installation{t: t, dir: scratch(t)}
	o.up(flags...)
	return o
}

// up starts the server, or starts it again after a stop. Its port may differ.
func (o *installation) up(flags ...string) {
	o.t.Helper()
	o.server = startProcess(o.t, nil, append([]string{"up", "--data", o.path("data"), "--listen", "127.0.0.1:0"}, flags...)...)
	o.connect(o.server.awaitOutput(`is up at (\S+)\n`), o.path("data", "admin.token"))
}

var (
	// serviceNames are those that every installation needs.
	serviceNames = []string{
		"gateway", "catalog", "history", "dependency-manager", "task-manager", "workflow-manager", "placement", "event-ingest", "reaper",
	}
	allServiceNames = slices.Concat(serviceNames, []string{"triggers", "notifier"})
)

// startCluster runs a NATS server and each needed service as a process of its own, with no agent.
func startCluster(t *testing.T) *installation {
	t.Helper()
	o := &installation{t: t, dir: scratch(t), nats: natsproc.Start(t, 1), services: map[string]*process{}}
	for _, name := range serviceNames {
		o.services[name] = o.serve(name)
	}
	o.connect("http://"+o.services["gateway"].awaitOutput(`msg=serving .*address=(\S+)`), o.path("admin.token"))
	return o
}

// serve starts a replica of a service.
func (o *installation) serve(name string, flags ...string) *process {
	args := []string{"serve", name, "--nats", o.nats.URL(), "--listen", "127.0.0.1:0"}
	switch name {
	case "gateway":
		args = append(args, "--admin-token-file", o.path("admin.token"))
	case "history":
		args = append(args, "--data", o.path("history"))
	case "catalog", "task-manager", "triggers", "notifier":
		args = append(args, "--key-file", o.keyFile())
	}
	return startProcess(o.t, nil, append(args, flags...)...)
}

// keyFile is a cluster's, and is made when first asked for.
func (o *installation) keyFile() string {
	path := o.path("secret.key")
	if _, err := os.Stat(path); err != nil {
		require.NoError(o.t, os.WriteFile(path, []byte(secret.NewKeyLine()), 0o600))
	}
	return path
}

func (o *installation) connect(url, tokenFile string) {
	o.t.Helper()
	token, err := os.ReadFile(tokenFile)
	require.NoError(o.t, err)
	o.url, o.token = url, strings.TrimSpace(string(token))
	conn, err := grpc.NewClient(strings.TrimPrefix(url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)))
	require.NoError(o.t, err)
	ctx, cancel := context.WithTimeout(o.t.Context(), patience)
	o.t.Cleanup(func() {
		cancel()
		_ = conn.Close()
	})
	o.ctx, o.conn, o.jobs = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+o.token), conn, outlastv1.NewJobServiceClient(conn)
	await(o.t, "the server to be ready", func() bool { return o.rest("GET", "/readyz", "").status == http.StatusOK })
}

func (o *installation) env() []string {
	return []string{"OUTLAST_SERVER=" + o.url, "OUTLAST_TOKEN=" + o.token}
}

// startAgent returns once the node is ready. Its data folder is the subfolder of its name.
func (o *installation) startAgent(name string, flags ...string) *process {
	o.t.Helper()
	agent := startProcess(o.t, o.env(), append([]string{"agent", "--name", name, "--data", o.path(name)}, flags...)...)
	o.awaitNode(name, outlastv1.NodeState_ready)
	return agent
}

func (o *installation) awaitNode(name string, state outlastv1.NodeState) {
	o.t.Helper()
	await(o.t, "node "+name+" to be "+state.String(), func() bool {
		response, err := outlastv1.NewNodeServiceClient(o.conn).ListNodes(o.ctx, &outlastv1.ListNodesRequest{})
		if status.Code(err) != codes.Unavailable {
			require.NoError(o.t, err)
		}
		return slices.ContainsFunc(response.GetNodes(), func(node *outlastv1.Node) bool { return node.Name == name && node.State == state })
	})
}

func (o *installation) path(names ...string) string {
	return filepath.Join(append([]string{o.dir}, names...)...)
}

// write makes a file in the test's folder, and returns its path.
func (o *installation) write(name, content string) string {
	o.t.Helper()
	require.NoError(o.t, os.MkdirAll(filepath.Dir(o.path(name)), 0o755))
	require.NoError(o.t, os.WriteFile(o.path(name), []byte(content), 0o644))
	return o.path(name)
}

type cliResult struct {
	stdout, stderr string
	exitCode       int
}

// cli runs a client command to its end.
func (o *installation) cli(args ...string) cliResult {
	o.t.Helper()
	return runCLI(o.t, o.dir, o.env(), args...)
}

func runCLI(t testing.TB, dir string, env []string, args ...string) cliResult {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, cleanEnv(env...), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(t, err)
	}
	return cliResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// apply applies a manifest that lies in the test's folder, for which $DIR stands in it.
func (o *installation) apply(manifest string) {
	o.t.Helper()
	result := o.cli("apply", "-f", o.write("manifest.yaml", strings.ReplaceAll(manifest, "$DIR", o.dir)))
	require.Zero(o.t, result.exitCode, result.stderr)
}

type restResult struct {
	status int
	header http.Header
	body   string
}

func (o *installation) rest(method, path, body string) restResult {
	o.t.Helper()
	return o.restAs(o.token, method, path, body)
}

func (o *installation) restAs(token, method, path, body string) restResult {
	o.t.Helper()
	request, err := http.NewRequestWithContext(o.ctx, method, o.url+path, strings.NewReader(body))
	require.NoError(o.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(o.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(o.t, err)
	return restResult{response.StatusCode, response.Header, string(data)}
}

func (o *installation) launch(template string) int64 {
	o.t.Helper()
	return o.launchWith(&outlastv1.LaunchJobRequest{Template: template})
}

func (o *installation) launchWith(request *outlastv1.LaunchJobRequest) int64 {
	o.t.Helper()
	response, err := o.jobs.LaunchJob(o.ctx, request)
	require.NoError(o.t, err)
	return response.Job.Id
}

func (o *installation) job(id int64) *outlastv1.Job {
	o.t.Helper()
	response, err := o.jobs.GetJob(o.ctx, &outlastv1.GetJobRequest{Id: id})
	require.NoError(o.t, err)
	return response.Job
}

func (o *installation) cancel(id int64) {
	o.t.Helper()
	_, err := o.jobs.CancelJob(o.ctx, &outlastv1.CancelJobRequest{Id: id})
	require.NoError(o.t, err)
}

// awaitJob returns the job once it satisfies holds, and fails if it ends without.
func (o *installation) awaitJob(id int64, holds func(*outlastv1.Job) bool) (last *outlastv1.Job) {
	o.t.Helper()
	stream, err := o.jobs.WatchJob(o.ctx, &outlastv1.WatchJobRequest{Id: id})
	require.NoError(o.t, err)
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			o.t.Fatalf("job %d ended as %s (%s), having printed:\n%s", id, last.Status, last.Explanation, o.output(id))
		}
		require.NoError(o.t, err, "job %d was last seen as %v", id, last)
		if last = response.Job; holds(last) {
			return last
		}
	}
}

// becomes returns the job once it has a status.
func (o *installation) becomes(id int64, status outlastv1.JobStatus) *outlastv1.Job {
	o.t.Helper()
	return o.awaitJob(id, func(j *outlastv1.Job) bool { return j.Status == status })
}

func (o *installation) succeeds(id int64) *outlastv1.Job {
	o.t.Helper()
	return o.becomes(id, outlastv1.JobStatus_successful)
}

// output returns what is stored now.
func (o *installation) output(id int64) string {
	o.t.Helper()
	stream, err := o.jobs.ReadOutput(o.ctx, &outlastv1.ReadOutputRequest{Id: id})
	require.NoError(o.t, err)
	var output []byte
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return string(output)
		}
		require.NoError(o.t, err)
		output = append(output, response.Data...)
	}
}

func (o *installation) awaitOutput(id int64, text string) {
	o.t.Helper()
	await(o.t, "a job to print "+text, func() bool { return strings.Contains(o.output(id), text) })
}

// writesTo returns what the journal has applied to a record, oldest first.
func (o *installation) writesTo(key string) (writes []*outlastv1.JournalWrite) {
	o.t.Helper()
	stream, err := outlastv1.NewJournalServiceClient(o.conn).DumpJournal(o.ctx, &outlastv1.DumpJournalRequest{Record: key})
	require.NoError(o.t, err)
	for {
		entry, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return writes
		}
		require.NoError(o.t, err)
		for _, write := range entry.Writes {
			if entry.Applied && write.Key == key {
				writes = append(writes, write)
			}
		}
	}
}

// awaitRetired returns once the job has left the live records.
func (o *installation) awaitRetired(id int64) {
	o.t.Helper()
	await(o.t, "a job to retire", func() bool {
		writes := o.writesTo(fmt.Sprint("job/", id))
		return writes[len(writes)-1].Deleted
	})
}

func (o *installation) attemptOf(id int64) string {
	o.t.Helper()
	writes := o.writesTo(fmt.Sprint("job/", id))
	var stored struct{ Attempt struct{ ID string } }
	require.NoError(o.t, json.Unmarshal([]byte(writes[len(writes)-1].Value), &stored))
	require.NotEmpty(o.t, stored.Attempt.ID)
	return stored.Attempt.ID
}

// gate is a shell command that waits until the test calls open with the same name.
func gate(name string) string { return "until [ -e $DIR/" + name + ".open ]; do sleep 0.02; done" }

func (o *installation) open(gate string) { o.write(gate+".open", "") }

// commit makes the subfolder "site" a git repository if it is none, commits all in it, and returns the revision.
func (o *installation) commit() string {
	o.t.Helper()
	var output []byte
	for _, args := range [][]string{{"init", "-q", "-b", "main"}, {"add", "-A"}, {"commit", "-q", "-m", "Change"}, {"rev-parse", "HEAD"}} {
		git := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"}, args...)...)
		git.Dir = o.path("site")
		var err error
		output, err = git.CombinedOutput()
		require.NoError(o.t, err, "%s", output)
	}
	return strings.TrimSpace(string(output))
}

// lines reads a file in the test's folder, which may be missing.
func (o *installation) lines(name string) []string {
	data, _ := os.ReadFile(o.path(name))
	return strings.Fields(string(data))
}

// launchUntilAnswered sends one launch again while a part of Outlast is away.
func (o *installation) launchUntilAnswered(template, requestID string) (id int64) {
	o.t.Helper()
	await(o.t, "a launch to be answered", func() bool {
		response, err := o.jobs.LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: template, RequestId: requestID})
		if status.Code(err) != codes.Unavailable {
			require.NoError(o.t, err)
		}
		id = response.GetJob().GetId()
		return err == nil
	})
	return id
}
