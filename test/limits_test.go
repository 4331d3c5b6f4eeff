//go:build limits

package test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// `make test-limits` caps each process's memory, and `patience` each step's time. Input that is far above a limit is a
// terabyte or has no end, so whatever reads it whole fails on one of the two.
const (
	gib      = 1 << 30
	terabyte = 1 << 40
)

// hollow makes a file that takes no room.
func (o *installation) hollow(name string, size int64) string {
	require.NoError(o.t, os.Truncate(o.write(name, ""), size))
	return o.path(name)
}

func (o *installation) refuses(naming string, args ...string) {
	o.t.Helper()
	result := o.cli(args...)
	assert.Equal(o.t, 2, result.exitCode)
	assert.Contains(o.t, result.stderr, naming)
}

func TestLimitOfAManifest(t *testing.T) {
	o := startUp(t)
	var text strings.Builder
	last := 0
	for ; text.Len() < 16*mib-1000; last++ {
		fmt.Fprintf(&text, "---\n{kind: JobTemplate, name: t%d, command: [echo, %s]}\n", last, strings.Repeat("x", 400))
	}
	o.apply(text.String())
	o.succeeds(o.launch(fmt.Sprint("t", last-1)))

	o.refuses("16 MiB", "apply", "-f", o.write("over.yaml", text.String()+strings.Repeat("#\n", 1000)))
	o.refuses("16 MiB", "apply", "-f", o.hollow("huge.yaml", terabyte))
	bomb := "kind: JobTemplate\nname: bomb\ncommand: [ls]\nextra_vars:\n  a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	o.refuses("16 MiB", "apply", "-f", o.write("bomb.yaml", bomb))
}

type endless byte

func (e endless) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = byte(e)
	}
	return len(into), nil
}

func TestLimitOfVariables(t *testing.T) {
	o := startUp(t)
	o.write("site/play.yml", `- {hosts: localhost, gather_facts: false, tasks: [debug: {msg: "it has {{ big | length }}"}]}`)
	o.apply(`
- {kind: Project, name: site, path: site}
- {kind: JobTemplate, name: play, project: site, playbook: play.yml, ask_variables_on_launch: true}
- {kind: JobTemplate, name: command, command: [sh, -c, 'grep -c x9999 "$OUTLAST_VARS_FILE"'], ask_variables_on_launch: true}`)

	const length = 4*mib - 64
	o.write("long.json", `{"big":"`+strings.Repeat("x", length)+`"}`)
	result := o.cli("launch", "play", "-e", "@long.json", "--follow")
	assert.Contains(t, result.stdout, fmt.Sprint("it has ", length), result.stderr)

	var many strings.Builder
	for i := range 380_000 {
		fmt.Fprintf(&many, "x%x: 1\n", i)
	}
	result = o.cli("launch", "command", "-e", "@"+o.write("many.yaml", many.String()), "--follow")
	assert.Zero(t, result.exitCode, result.stderr)

	o.refuses("4 MiB", "launch", "play", "-e", "@"+o.write("over.json", `{"big":"`+strings.Repeat("x", 4*mib)+`"}`))
	o.refuses("4 MiB", "launch", "play", "-e", "@"+o.hollow("huge.json", terabyte))
	request, err := http.NewRequestWithContext(o.ctx, http.MethodPost, o.url+"/v1/jobs",
		io.MultiReader(strings.NewReader(`{"template": "play", "extra_vars": "`), endless('x')))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+o.token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	refusal, _ := io.ReadAll(response.Body)
	assert.Contains(t, string(refusal), "64 MiB")
}

func TestLimitOfArtifacts(t *testing.T) {
	o := startUp(t)
	o.apply(fmt.Sprintf(`
- {kind: JobTemplate, name: most, command: [sh, -c, 'printf "{\"big\":\"%%0%dd\"}" 0 > "$OUTLAST_ARTIFACTS_FILE"']}
- {kind: JobTemplate, name: huge, command: [sh, -c, 'truncate -s 1T "$OUTLAST_ARTIFACTS_FILE"']}
- {kind: JobTemplate, name: next, command: [sh, -c, 'test $(wc -c < "$OUTLAST_VARS_FILE") -gt %[1]d']}
- {kind: WorkflowTemplate, name: both, nodes: [{id: a, template: most, success_nodes: [b]}, {id: b, template: next}]}`, 4*mib-64))
	o.succeeds(o.launch("both"))
	assert.Contains(t, o.becomes(o.launch("huge"), outlastv1.JobStatus_failed).Explanation, "4.0 MiB")
}

func TestLimitOfAnUpload(t *testing.T) {
	o := startUp(t)
	file, err := os.Create(o.write("site/random", ""))
	require.NoError(t, err)
	sum := sha256.New()
	_, err = io.CopyN(io.MultiWriter(file, sum), rand.NewChaCha8([32]byte{}), gib-mib)
	require.NoError(t, err)
	require.NoError(t, file.Close())
	o.apply(`[{kind: Project, name: site, path: site}, {kind: JobTemplate, name: sum, project: site, command: [sha256sum, random]}]`)
	assert.Equal(t, fmt.Sprintf("%x  random\n", sum.Sum(nil)), o.output(o.succeeds(o.launch("sum")).Id))

	for _, size := range []int64{gib + 1, terabyte} {
		o.hollow("site/random", size)
		o.refuses("1 GiB", "apply", "-f", "manifest.yaml")
	}
}

const trivial = "- {kind: JobTemplate, name: step, command: ['true'], allow_simultaneous: true}\n"

func TestLimitOfAWorkflowsNodes(t *testing.T) {
	o := startUp(t, "--capacity", "16")
	fanIn := func(nodes int) string {
		var text strings.Builder
		text.WriteString(trivial + "- kind: WorkflowTemplate\n  name: wide\n  nodes:\n  - {id: last, template: step, all_parents_must_converge: true}\n")
		for i := range nodes - 1 {
			fmt.Fprintf(&text, "  - {id: n%d, template: step, success_nodes: [last]}\n", i)
		}
		return text.String()
	}
	o.apply(fanIn(10_000))
	ran := map[int64]bool{}
	for _, node := range o.succeeds(o.launch("wide")).Nodes {
		ran[node.JobId] = true
	}
	assert.Len(t, ran, 10_000)
	assert.NotContains(t, ran, int64(0))

	for _, nodes := range []int{10_001, 250_000} {
		o.refuses("10,000", "apply", "-f", o.write("over.yaml", fanIn(nodes)))
	}
}

func TestLimitOfNesting(t *testing.T) {
	o := startUp(t)
	nested := func(depth int) string {
		var text strings.Builder
		text.WriteString(trivial + "- {kind: WorkflowTemplate, name: w1, nodes: [{id: a, template: step}]}\n")
		for i := 2; i <= depth; i++ {
			fmt.Fprintf(&text, "- {kind: WorkflowTemplate, name: w%d, nodes: [{id: a, template: w%d}]}\n", i, i-1)
		}
		return text.String()
	}
	o.apply(nested(32))
	o.succeeds(o.launch("w32"))
	for _, depth := range []int{33, 100_000} {
		o.refuses("32", "apply", "-f", o.write("over.yaml", nested(depth)))
	}
}

func TestLimitOfOutput(t *testing.T) {
	o := startUp(t)
	// These take longer than the usual patience on a slow disk.
	o.ctx = metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+o.token)
	const most = 10*gib - mib
	o.apply(fmt.Sprintf(`
- {kind: JobTemplate, name: most, command: [sh, -c, 'yes 123456789abcdef | head -c %d; echo end']}
- {kind: JobTemplate, name: endless, command: [yes, 123456789abcdef]}`, most))

	stream, err := o.jobs.ReadOutput(o.ctx, &outlastv1.ReadOutputRequest{Id: o.succeeds(o.launch("most")).Id, Offset: most - 1})
	require.NoError(t, err)
	var tail []byte
	for piece, err := stream.Recv(); err == nil; piece, err = stream.Recv() {
		tail = append(tail, piece.Data...)
	}
	assert.Equal(t, "\nend\n", string(tail))
	assert.Contains(t, o.becomes(o.launch("endless"), outlastv1.JobStatus_failed).Explanation, "10 GiB")
}

func TestLimitOfUnfinishedJobs(t *testing.T) {
	o := startUp(t, "--no-agent")
	o.ctx = metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+o.token)
	require.NoError(t, unix.Prlimit(o.server.cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 8 * gib, Max: 8 * gib}, nil))
	o.apply(trivial)

	const callers = 256
	var accepted atomic.Int64
	var launching errgroup.Group
	for range callers {
		launching.Go(func() error {
			for accepted.Load() < 1_100_000 {
				_, err := o.jobs.LaunchJob(o.ctx, &outlastv1.LaunchJobRequest{Template: "step"})
				if status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "limit of 1000000 jobs") {
					return nil
				} else if err != nil {
					return err
				}
				accepted.Add(1)
			}
			return nil
		})
	}
	require.NoError(t, launching.Wait())
	// Launches that are under way together each see room.
	assert.InDelta(t, 1_000_000+callers/2, accepted.Load(), callers/2)

	first := o.job(1)
	assert.Equal(t, outlastv1.JobStatus_pending, first.Status)
	o.startAgent("node1")
	o.succeeds(first.Id)
}
