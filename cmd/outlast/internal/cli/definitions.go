package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/manifest"
)

const (
	defaultOrganization = "default"
	largestPage         = 1000

	kindsHelp = `KIND is Project, Inventory, InstanceGroup, JobTemplate, WorkflowTemplate, Organization or Lock,
in any letter case, singular or plural: job-templates will do.`
)

func getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "Show definitions",
		Long:  "Show the definitions of a kind, or one of them. With -o yaml they are written as a manifest.\n\n" + kindsHelp + ` "all" lists every kind.`,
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

// gist says in a few words what a definition holds.
func gist(definition *outlastv1.Definition) string {
	switch spec := definition.Spec.(type) {
	case *outlastv1.Definition_Project:
		if project := spec.Project; project.ScmUrl != "" {
			return strings.TrimSpace(project.ScmUrl + " " + project.ScmBranch)
		}
		return strings.TrimSpace("uploaded " + spec.Project.Path)
	case *outlastv1.Definition_Inventory:
		return inventoryGist(spec.Inventory)
	case *outlastv1.Definition_OrganizationSettings:
		return organizationGist(spec.OrganizationSettings)
	case *outlastv1.Definition_Lock:
		return english.Plural(max(1, int(spec.Lock.Count)), "holder", "") + " at a time"
	case *outlastv1.Definition_InstanceGroup:
		return groupGist(spec.InstanceGroup)
	case *outlastv1.Definition_Installation:
		return strings.Join(chainGist(spec.Installation.Strategies), ", ")
	case *outlastv1.Definition_JobTemplate:
		if template := spec.JobTemplate; template.Playbook != "" {
			return template.Playbook + " in " + template.Project
		}
		return commandLine(spec.JobTemplate.Command)
	case *outlastv1.Definition_WorkflowTemplate:
		return english.Plural(len(spec.WorkflowTemplate.Nodes), "node", "")
	}
	return ""
}

func chainGist(chain []*outlastv1.Strategy) (links []string) {
	for _, link := range chain {
		links = append(links, strings.TrimSuffix(fmt.Sprint(link.Name, " ", link.Limit), " 0"))
	}
	return links
}

func inventoryGist(inventory *outlastv1.Inventory) string {
	var parts []string
	switch {
	case len(inventory.InputInventories) > 0:
		parts = append(parts, "constructed from "+strings.Join(inventory.InputInventories, ", "))
	case inventory.Project != "":
		parts = append(parts, inventory.Path+" in "+inventory.Project)
	case inventory.Content != "":
		parts = append(parts, "inline")
	case inventory.Archive != "":
		parts = append(parts, strings.TrimSpace("uploaded "+inventory.Path))
	}
	var sources []string
	for _, source := range inventory.Sources {
		sources = append(sources, source.Name)
	}
	if len(sources) > 0 {
		parts = append(parts, english.PluralWord(len(sources), "source", "")+" "+strings.Join(sources, ", "))
	}
	return strings.Join(parts, " and ")
}

func groupGist(group *outlastv1.InstanceGroup) string {
	var parts []string
	if group.IsContainerGroup {
		parts = append(parts, "pods in "+group.Namespace)
	}
	if group.Image != "" {
		parts = append(parts, "image: "+group.Image)
	}
	parts = append(parts, fmt.Sprintf("jobs: %s, forks: %s", limit(group.MaxConcurrentJobs), limit(group.MaxForks)))
	return strings.Join(append(parts, chainGist(group.Strategies)...), ", ")
}

func organizationGist(organization *outlastv1.Organization) string {
	var parts []string
	if organization.Weight != 0 {
		parts = append(parts, fmt.Sprint("weight ", organization.Weight))
	}
	if len(organization.InstanceGroups) > 0 {
		parts = append(parts, "runs in "+strings.Join(organization.InstanceGroups, " or "))
	}
	return strings.Join(parts, ", ")
}

// commandLine shows, on one line, where each argument begins and ends. It is not for a shell.
func commandLine(command []string) string {
	shown := make([]string, len(command))
	for i, argument := range command {
		words := strings.Fields(argument)
		if shown[i] = strings.Join(words, " "); len(words) != 1 {
			shown[i] = "'" + shown[i] + "'"
		}
	}
	return strings.Join(shown, " ")
}

func limit(most int32) string {
	if most == 0 {
		return "no limit"
	}
	return fmt.Sprint("at most ", most)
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
	if organization == defaultOrganization {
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
