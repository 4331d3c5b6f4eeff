package completion_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli"
	"github.com/outlast-run/outlast/cmd/outlast/internal/completion"
	"github.com/outlast-run/outlast/cmd/outlast/internal/tree"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type server struct {
	outlastv1.UnimplementedCatalogServiceServer
	outlastv1.UnimplementedJobServiceServer
	outlastv1.UnimplementedNodeServiceServer
}

var definitions = []*outlastv1.Definition{
	{Kind: outlastv1.DefinitionKind_job_template, Organization: "default", Name: "deploy"},
	{Kind: outlastv1.DefinitionKind_job_template, Organization: "ops", Name: "deploy"},
	{Kind: outlastv1.DefinitionKind_job_template, Organization: "ops", Name: "Patch (all)"},
	{Kind: outlastv1.DefinitionKind_job_template, Organization: "ops", Name: "costs $5"},
	{Kind: outlastv1.DefinitionKind_job_template, Organization: "ops", Name: "two\nlines"},
	{Kind: outlastv1.DefinitionKind_job_template, Organization: "ops", Name: "--check"},
	{Kind: outlastv1.DefinitionKind_workflow_template, Organization: "default", Name: "release"},
	{Kind: outlastv1.DefinitionKind_schedule, Organization: "default", Name: "nightly"},
	{Kind: outlastv1.DefinitionKind_inventory, Organization: "default", Name: "lab"},
	{Kind: outlastv1.DefinitionKind_organization, Name: "ops"},
}

// ListDefinitions has one to a page.
func (server) ListDefinitions(_ context.Context, request *outlastv1.ListDefinitionsRequest) (*outlastv1.ListDefinitionsResponse, error) {
	for i := len(request.PageToken); i < len(definitions); i++ {
		if d := definitions[i]; d.Kind == request.Kind && (request.Organization == "" || request.Organization == d.Organization) {
			return &outlastv1.ListDefinitionsResponse{Definitions: definitions[i : i+1], NextPageToken: strings.Repeat(".", i+1)}, nil
		}
	}
	return &outlastv1.ListDefinitionsResponse{}, nil
}

func (server) ListJobs(_ context.Context, request *outlastv1.ListJobsRequest) (*outlastv1.ListJobsResponse, error) {
	return &outlastv1.ListJobsResponse{Jobs: slices.DeleteFunc([]*outlastv1.Job{
		{Id: 10, Kind: outlastv1.JobKind_workflow_approval, Template: "release", Status: outlastv1.JobStatus_pending},
		{Id: 9, Kind: outlastv1.JobKind_job, Template: "two\nlines", Status: outlastv1.JobStatus_pending},
		{Id: 1, Kind: outlastv1.JobKind_job, Template: "deploy", Status: outlastv1.JobStatus_failed},
	}, func(job *outlastv1.Job) bool {
		return request.Kind != 0 && request.Kind != job.Kind || request.Status != nil && !slices.Contains(request.Status, job.Status)
	})}, nil
}

func (server) ListNodes(context.Context, *outlastv1.ListNodesRequest) (*outlastv1.ListNodesResponse, error) {
	return &outlastv1.ListNodesResponse{Nodes: []*outlastv1.Node{{Name: "web7"}, {Name: "db1"}}}, nil
}

// listen also has the variables name the listener, and a file with the token.
func listen(t *testing.T) net.Listener {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OUTLAST_") {
			t.Setenv(name, "")
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("token", []byte("right\n"), 0o600))
	t.Setenv("OUTLAST_SERVER", "http://"+listener.Addr().String())
	t.Setenv("OUTLAST_TOKEN_FILE", "token")
	completion.SetPatience(t, time.Minute)
	return listener
}

func startServer(t *testing.T) *grpc.Server {
	s := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if !slices.Contains(metadata.ValueFromIncomingContext(ctx, "authorization"), "Bearer right") {
			return nil, status.Error(codes.Unauthenticated, "unknown token")
		}
		return handle(ctx, request)
	}))
	outlastv1.RegisterCatalogServiceServer(s, server{})
	outlastv1.RegisterJobServiceServer(s, server{})
	outlastv1.RegisterNodeServiceServer(s, server{})
	listener := listen(t)
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(s.Stop)
	return s
}

func run(t *testing.T, args ...string) (stdout, stderr string, exit int) {
	var out, remarks strings.Builder
	root := tree.New("1.2.3")
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&remarks)
	exit = cli.Execute(t.Context(), root)
	return out.String(), remarks.String(), exit
}

// tab returns what a shell is offered at the end of a line, with | between.
func tab(t *testing.T, line string) string {
	stdout, stderr, exit := run(t, append([]string{cobra.ShellCompRequestCmd}, strings.Split(line, " ")...)...)
	require.Zero(t, exit, line)
	assert.Regexp(t, `^Completion ended .*\n$`, stderr, line)
	offered := strings.Split(strings.TrimSpace(stdout), "\n")
	var directive cobra.ShellCompDirective
	_, err := fmt.Sscanf(offered[len(offered)-1], ":%d", &directive)
	require.NoError(t, err)
	if offered = offered[:len(offered)-1]; directive&cobra.ShellCompDirectiveFilterDirs != 0 {
		offered = append(offered, "FOLDERS")
	} else if directive&cobra.ShellCompDirectiveNoFileComp == 0 {
		offered = append(offered, "FILES")
	}
	return strings.Join(offered, "|")
}

func TestWhatIsOffered(t *testing.T) {
	startServer(t)
	require.NoError(t, os.Mkdir("vars", 0o700))
	require.NoError(t, os.WriteFile(filepath.Join("vars", "prod.yaml"), nil, 0o600))
	for line, want := range map[string]string{
		"launch ":                          "Patch (all)|deploy|release",
		"launch --limit web d":             "deploy",
		"launch --organization default ":   "deploy|release",
		"launch --kind workflow-template ": "release",
		"launch --token wrong ":            "",
		"launch deploy ":                   "",
		"launch deploy --inventory ":       "lab",
		"launch deploy --organization=":    "default|ops",
		"launch deploy --limit ":           "",
		"launch deploy -e ":                "",
		"launch deploy -e @v":              "@vars/",
		"launch deploy -e @vars/":          "@vars/prod.yaml",
		"get in":                           "inventory|instance-group|installation",
		"get Job":                          "JobTemplate",
		"get a":                            "all",
		"delete a":                         "",
		"get job-templates d":              "deploy",
		"get all ":                         "",
		"get all -o ":                      "table|json|yaml",
		"schedule show ":                   "nightly",
		"node drain ":                      "db1|web7",
		"node reconfigure w":               "web7",
		"logs -f ":                         "10\tapproval in release, pending|9\ttwo\\nlines, pending|1\tdeploy, failed",
		"approve ":                         "10\tapproval in release, pending",
		"relaunch ":                        "1\tdeploy, failed",
		"cancel 1":                         "10\tapproval in release, pending",
		"jobs --status ":                   "pending|waiting|running|successful|failed|error|canceled",
		"jobs --kind a":                    "adhoc|approval",
		"jobs --color a":                   "auto|always",
		"audit --kind joi":                 "join-token",
		"notifications --status g":         "given-up",
		"serve t":                          "task-manager|triggers",
		"completion ":                      "bash|zsh|fish",
		"up --log-format ":                 "text|json",
		"up ":                              "",
		"up --data ":                       "FOLDERS",
		"up --config ":                     "FILES",
		"apply -f ":                        "FILES",
		"restore ":                         "FILES",
		"secrets ":                         "FOLDERS",
	} {
		assert.Equal(t, want, tab(t, line), line)
	}
	t.Setenv("OUTLAST_ORGANIZATION", "ops")
	assert.Equal(t, "Patch (all)|deploy", tab(t, "launch "))
}

func TestAServerThatIsAwayOffersNothing(t *testing.T) {
	startServer(t).Stop()
	assert.Empty(t, tab(t, "launch "))

	listen(t) // and never answer
	completion.SetPatience(t, 10*time.Millisecond)
	assert.Empty(t, tab(t, "logs "))

	t.Setenv("OUTLAST_SERVER", "nonsense")
	assert.Empty(t, tab(t, "node show "))
}

func TestEachCompletedArgumentIsOneThatItsCommandTakes(t *testing.T) {
	root := tree.New("1.2.3")
	for path, values := range completion.ArgumentValues {
		cmd, _, _ := root.Find(strings.Fields(path))
		assert.Equal(t, "outlast "+path, cmd.CommandPath())
		assert.Greater(t, len(strings.Fields(cmd.Use)), len(values), path)
	}
}

func TestEachShellGetsItsScript(t *testing.T) {
	for shell, want := range map[string]string{"bash": "-F __outlast_quoting outlast", "zsh": "#compdef outlast", "fish": "complete -c outlast"} {
		script, _, _ := run(t, "completion", shell)
		assert.Contains(t, script, want)
	}
	_, stderr, exit := run(t, "completion", "csh")
	assert.Equal(t, 2, exit)
	assert.Contains(t, stderr, "name one shell")
}
