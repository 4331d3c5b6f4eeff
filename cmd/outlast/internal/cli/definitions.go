package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/internal/credential"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	largestPage = 1000

	kindsHelp = `KIND is Project, Inventory, InstanceGroup, JobTemplate, WorkflowTemplate, Organization, Lock, Installation,
Credential, CredentialType, Schedule, NotificationTemplate, User, ServiceAccount, Team or RoleAssignment,
in any letter case, singular or plural: job-templates will do.`
)

func getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "Show definitions",
		Long:  "Show the definitions of a kind, or one of them. With -o yaml they are written as a manifest, which keeps\nthe stored secrets when it is applied.\n\n" + kindsHelp + ` "all" lists every kind.`,
		Example: `  outlast get all
  outlast get job-templates
  outlast get workflow-template release -o yaml`,
	}
	organization := cmd.Flags().String("organization", "", "look only in the organization `NAME`")
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		var kind outlastv1.DefinitionKind
		if len(args) > 1 || !strings.EqualFold(args[0], "all") {
			var err error
			if kind, err = manifest.ParseKind(args[0]); err != nil {
				return err
			}
		}
		if len(args) == 1 {
			return c.listDefinitions(ctx, &outlastv1.ListDefinitionsRequest{Kind: kind, Organization: *organization, PageSize: largestPage})
		}
		response, err := c.catalog.GetDefinition(ctx, &outlastv1.GetDefinitionRequest{Kind: kind, Name: args[1], Organization: *organization})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response.Definition)
		}
		return c.printDefinitions([]*outlastv1.Definition{response.Definition})
	}, asTable, asJSON, asYAML)
}

func (c *client) listDefinitions(ctx context.Context, request *outlastv1.ListDefinitionsRequest) error {
	var all []*outlastv1.Definition
	for more := true; more; more = request.PageToken != "" {
		page, err := c.catalog.ListDefinitions(ctx, request)
		if err != nil {
			return err
		}
		all, request.PageToken = append(all, page.Definitions...), page.NextPageToken
	}
	if c.format == asJSON {
		return c.printJSON(&outlastv1.ListDefinitionsResponse{Definitions: all})
	}
	if c.format == asYAML {
		all = slices.DeleteFunc(all, credential.IsBuiltIn) // They cannot be applied.
	}
	if len(all) == 0 {
		c.remarks.Line(display.Plain.Text("There are none. To define some: outlast apply -f FILE"))
		return nil
	}
	return c.printDefinitions(all)
}

func (c *client) printDefinitions(definitions []*outlastv1.Definition) error {
	if c.format == asYAML {
		return manifest.Format(c.out, definitions)
	}
	table := display.Table{Header: []string{"KIND", "NAME", "ORGANIZATION", "DETAILS", "DESCRIPTION"}}
	organization := organizationCell(definitions)
	for _, d := range definitions {
		table.Add(display.Plain.Text(manifest.KindName(d.Kind)), display.Bold.Text(d.Name), organization(d),
			display.Plain.Text(gist(d)).Clip(), display.Dim.Text(d.Description).Clip())
	}
	c.out.Table(table)
	return nil
}

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete KIND NAME",
		Short:   "Delete a definition",
		Long:    "Delete a definition that no other refers to. Its jobs and their output stay.\n\n" + kindsHelp,
		Example: "  outlast delete job-template deploy",
	}
	organization := cmd.Flags().String("organization", "", "the organization's `NAME`, if several have such a definition")
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		kind, err := manifest.ParseKind(args[0])
		if err != nil {
			return err
		}
		response, err := c.catalog.DeleteDefinition(ctx, &outlastv1.DeleteDefinitionRequest{Kind: kind, Name: args[1], Organization: *organization})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response)
		}
		c.out.Line(display.Red.Text("deleted"), display.Plain.Textf("  %s  ", manifest.KindName(kind)), display.Bold.Text(args[1]))
		return nil
	}, asText, asJSON)
}

func unlessDefault(organization string) string {
	if organization == definition.DefaultOrganization {
		return ""
	}
	return organization
}

// organizationCell fills a column that stays empty, and so hidden, while all is in the default organization.
func organizationCell[T interface{ GetOrganization() string }](rows []T) func(T) display.Span {
	if !slices.ContainsFunc(rows, func(row T) bool { return unlessDefault(row.GetOrganization()) != "" }) {
		return func(T) display.Span { return display.Span{} }
	}
	return func(row T) display.Span { return display.Plain.Text(row.GetOrganization()) }
}
