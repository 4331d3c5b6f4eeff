package completion

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// patience is how long a Tab may take when the server is frozen or cut off.
var patience = 2 * time.Second

const mostJobs = 30

// A question is put to the server that a command would call.
type question struct {
	*grpc.ClientConn
	cmd *cobra.Command
}

func flagText(cmd *cobra.Command, name string) string {
	if flag := cmd.Flag(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

// asking offers what list returns, each a word with an optional tab and description. No failure is shown, as it would
// land in the middle of the line being typed: the command itself will tell.
func asking(list func(context.Context, question) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		_ = flagenv.Read(cmd.Flags())
		server := connect.Flags{Server: flagText(cmd, "server"), Token: flagText(cmd, "token"), CACert: flagText(cmd, "ca-cert"), Data: flagText(cmd, "data")}
		conn, err := server.Dial()
		if err != nil {
			return nil, directive
		}
		defer conn.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		return starting(typed, list(ctx, question{conn, cmd})), directive
	}
}

// isInert tells the names that a shell cannot take for a command or a flag. Names are other people's text, and bash puts
// the start that several share on the line with no quotes, where the next Tab evaluates it.
func isInert(name string) bool {
	return name == strings.TrimSpace(name) && !strings.HasPrefix(name, "-") && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsPrint(r) || strings.ContainsRune("$`;&|<>\\\"'!*?{}", r)
	})
}

// names returns each row's once, in order.
func names[Row interface{ GetName() string }](rows []Row) (all []string) {
	for _, row := range rows {
		if isInert(row.GetName()) {
			all = append(all, row.GetName())
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (q question) definitions(ctx context.Context, organization string, kinds ...outlastv1.DefinitionKind) (all []*outlastv1.Definition) {
	for _, kind := range kinds {
		request := &outlastv1.ListDefinitionsRequest{Kind: kind, Organization: organization, PageSize: 1000}
		for more := true; more; more = request.PageToken != "" {
			page, _ := outlastv1.NewCatalogServiceClient(q).ListDefinitions(ctx, request)
			all, request.PageToken = append(all, page.GetDefinitions()...), page.GetNextPageToken()
		}
	}
	return all
}

func definitions(kind outlastv1.DefinitionKind) cobra.CompletionFunc {
	return asking(func(ctx context.Context, q question) []string {
		return names(q.definitions(ctx, flagText(q.cmd, "organization"), kind))
	})
}

func namesOfKind(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	kind, err := manifest.ParseKind(args[0])
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return definitions(kind)(cmd, args, typed)
}

var templates = asking(func(ctx context.Context, q question) []string {
	kinds := []outlastv1.DefinitionKind{outlastv1.DefinitionKind_job_template, outlastv1.DefinitionKind_workflow_template}
	if only, err := manifest.ParseKind(flagText(q.cmd, "kind")); err == nil {
		kinds = []outlastv1.DefinitionKind{only}
	}
	return names(q.definitions(ctx, flagText(q.cmd, "organization"), kinds...))
})

var organizations = asking(func(ctx context.Context, q question) []string {
	// This one needs no definition.
	return names(append(q.definitions(ctx, "", outlastv1.DefinitionKind_organization), &outlastv1.Definition{Name: definition.DefaultOrganization}))
})

// jobs offers the newest, of any kind for 0.
func jobs(kind outlastv1.JobKind, statuses ...outlastv1.JobStatus) cobra.CompletionFunc {
	return asking(func(ctx context.Context, q question) (ids []string) {
		page, _ := outlastv1.NewJobServiceClient(q).ListJobs(ctx, &outlastv1.ListJobsRequest{Kind: kind, Status: statuses, PageSize: mostJobs})
		for _, job := range page.GetJobs() {
			ids = append(ids, cobra.CompletionWithDesc(display.ID(job.Id), display.Printable(display.Name(job))+", "+job.Status.String()))
		}
		return ids
	})
}

var nodes = asking(func(ctx context.Context, q question) []string {
	response, _ := outlastv1.NewNodeServiceClient(q).ListNodes(ctx, &outlastv1.ListNodesRequest{})
	return names(response.GetNodes())
})

var replicas = asking(func(ctx context.Context, q question) (all []string) {
	response, _ := outlastv1.NewReplicaServiceClient(q).ListReplicas(ctx, &outlastv1.ListReplicasRequest{})
	for _, replica := range response.GetReplicas() {
		all = append(all, cobra.CompletionWithDesc(replica.Name, display.Printable(replica.Service+" "+replica.Version)))
	}
	return all
})

var tokens = asking(func(ctx context.Context, q question) (ids []string) {
	response, _ := outlastv1.NewAccountServiceClient(q).ListTokens(ctx, &outlastv1.ListTokensRequest{})
	for _, token := range response.GetTokens() {
		ids = append(ids, cobra.CompletionWithDesc(token.Id, display.Printable(strings.TrimSpace(token.Account+" "+token.Description))))
	}
	return ids
})

var joinTokens = asking(func(ctx context.Context, q question) []string {
	response, _ := outlastv1.NewJoinTokenServiceClient(q).ListJoinTokens(ctx, &outlastv1.ListJoinTokensRequest{})
	return names(response.GetJoinTokens())
})

var oidcUsers = asking(func(ctx context.Context, q question) []string {
	response, _ := outlastv1.NewAccountServiceClient(q).ListOIDCUsers(ctx, &outlastv1.ListOIDCUsersRequest{})
	return names(response.GetUsers())
})
