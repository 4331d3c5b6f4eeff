// Package cli is the client side of the outlast command: what people type, over the public gRPC API.
package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// Root returns the outlast command with its client commands. Those that run a part of Outlast are
// added to it in the group "server".
func Root(version string) *cobra.Command {
	// Commands are listed in the order in which people meet them.
	cobra.EnableCommandSorting = false
	root := parent(&cobra.Command{
		Use:     "outlast",
		Version: version,
		Long: `Outlast runs Ansible playbooks, plain commands and workflows of them on a fleet of nodes.

Commands talk to the server in OUTLAST_SERVER with the token in OUTLAST_TOKEN, or else to the
"outlast up" on this machine. Every flag has such a variable: --request-id is OUTLAST_REQUEST_ID.
Where it has another name, the flag's help gives that in brackets.`,
		Example: `  outlast demo                      # a short tour that leaves nothing behind
  outlast up                        # start Outlast; then, in another terminal:
  outlast apply -f site.yaml
  outlast launch deploy --follow`,
	})
	root.SetVersionTemplate("outlast {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	addGroup(root, "server", "Run Outlast:")
	addGroup(root, "definitions", "Define what to run:", applyCommand(), getCommand(), deleteCommand(), importCommand())
	addGroup(root, "jobs", "Run jobs:", launchCommand(), relaunchCommand(), adHocCommand(), updateCommand())
	addGroup(root, "watching", "See how they do:", consoleCommand(), jobsCommand(), jobCommand(), whyCommand(), logsCommand(), hostsCommand(), waitCommand())
	addGroup(root, "steering", "Steer them:", approveCommand(), denyCommand(), cancelCommand(), pauseCommand(), resumeCommand())
	addGroup(root, "triggers", "Run them on time, and hear of them:", schedulesCommand(), scheduleCommand(), webhooksCommand(), notificationsCommand(), notificationCommand())
	addGroup(root, "access", "Say who may, and see who did:",
		loginCommand(), logoutCommand(), passwordCommand(), tokenCommand(), oidcUserCommand(), whoamiCommand(), auditCommand(), keyCommand())
	addGroup(root, "fleet", "Keep the fleet:", nodesCommand(), nodeCommand(), joinTokenCommand())
	addGroup(root, "system", "Keep Outlast itself:", doctorCommand(), servicesCommand(), serviceCommand(), readyCommand(), backupCommand(), journalCommand())
	root.AddCommand(&cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  outlast version",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "outlast", version)
			return err
		},
	})
	addHelp(root)
	return root
}

// addHelp adds cobra's help command now, and not as the program runs, so that it can be worded like the others.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Use, help.Short, help.Long = "help [COMMAND]", "Show a command's flags and examples", ""
	help.Example = "  outlast help launch\n  outlast help node drain"
	help.Args = func(_ *cobra.Command, args []string) error {
		if cmd, rest, _ := root.Find(args); len(rest) > 0 && cmd.HasSubCommands() {
			return noSuchCommand(cmd, rest[0])
		}
		return nil
	}
}

func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = id
		root.AddCommand(cmd)
	}
}

// parent makes cmd show its help when it is called alone, and refuse a command that it lacks.
func parent(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{parentMark: "true"}
	cmd.SuggestionsMinimumDistance = 2
	cmd.Args = cobra.ArbitraryArgs
	// The flags of a misspelt command must not hide that it is misspelt.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return noSuchCommand(cmd, args[0])
	}
	return cmd
}

func noSuchCommand(parent *cobra.Command, name string) error {
	remedy := fmt.Sprintf("see `%s --help`", parent.CommandPath())
	if near := parent.SuggestionsFor(name); len(near) > 0 {
		remedy = "did you mean " + strings.Join(near, " or ") + "?"
	}
	return fmt.Errorf("there is no command %q; %s", name, remedy)
}

// arguments accepts what the command's Use names, as in "get KIND [NAME]".
func arguments(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	usage := cmd.Parent().CommandPath() + " " + cmd.Use
	if len(args) > len(names) {
		return fmt.Errorf("%q is one argument too many: write `%s`", args[len(names)], usage)
	}
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return fmt.Errorf("%s is missing: write `%s`", names[len(args)], usage)
	}
	return nil
}
