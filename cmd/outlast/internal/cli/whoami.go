package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func whoamiCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "whoami",
		Short: "Show whom your token stands for, with your teams and roles",
		Example: `  outlast whoami
  outlast whoami -o json | jq -r .name`,
	}, func(ctx context.Context, c *client, _ []string) error {
		response, err := c.access.GetCaller(ctx, &outlastv1.GetCallerRequest{})
		if err != nil {
			return err
		}
		if c.format == asJSON {
			return c.printJSON(response.Caller)
		}
		printCaller(c.out, response.Caller)
		return nil
	}, asText, asJSON)
}

func printCaller(out *display.Screen, caller *outlastv1.Caller) {
	standing := ""
	switch {
	case caller.IsSuperuser:
		standing = ", a superuser"
	case caller.IsSystemAuditor:
		standing = ", a system auditor"
	case len(caller.Roles) == 0:
		standing = ", with no role. An organization's admin can give you one with a RoleAssignment."
	}
	out.Line(display.Bold.Text(caller.Name), display.Plain.Text(standing))
	teams := display.Table{Indent: 2, Header: []string{"NAME", "ORGANIZATION"}}
	for _, team := range caller.Teams {
		teams.Add(display.Plain.Text(team.Name), display.Plain.Text(team.Organization))
	}
	printSection(out, "Teams", teams)
	roles := display.Table{Indent: 2, Header: []string{"ROLE", "ON", "ORGANIZATION", "ASSIGNMENT", "TEAM"}}
	for _, grant := range caller.Roles {
		roles.Add(display.Bold.Text(grant.Role.String()), display.Plain.Text(manifest.KindName(grant.Kind)+" "+grant.Name),
			display.Plain.Text(grant.Organization), display.Dim.Text(grant.RoleAssignment), display.Dim.Text(grant.Team))
	}
	printSection(out, "Roles", roles)
}
