package serve

import (
	"errors"

	"github.com/spf13/cobra"
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	"github.com/outlast-run/outlast/services/agent"
)

func agentCommand(version string) *cobra.Command {
	config := agent.Config{Version: version, Enrols: true}
	server := connect.Flags{Tokenless: true}
	var logs logFlags
	var kubernetes kubernetesFlags
	command := &cobra.Command{
		Use:   "agent",
		Short: "Run jobs on this machine, for a server elsewhere",
		Long: `Join the fleet as a node. The agent only dials out, to a gateway.

It first enrols with a join token, or the admin's. From then on it uses a token of its own, kept in its folder.

Stopping it leaves jobs running. Start it again on the same folder, and it adopts them.

With --kubernetes it serves container groups, and runs each job as a pod. It then needs no folder.
Of several with one name, one works and the others stand by.`,
		Example: `  export OUTLAST_SERVER=https://outlast.example:7700 OUTLAST_TOKEN=outlast_join_...
  outlast agent --name web1 --data /var/lib/outlast-agent --group edge
  outlast agent --kubernetes --name cluster --group pods --agent-image registry.example/outlast`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if config.Name == "" || config.DataDir == "" && !kubernetes.enabled {
				return errors.New("an agent needs --name NAME and --data DIR")
			}
			if err := checkCapacity(config); err != nil {
				return err
			}
			log, err := logs.logger()
			if err != nil {
				return err
			}
			target, err := server.Resolve()
			if err != nil {
				return err
			}
			module, err := kubernetes.module(config, target)
			if err != nil {
				return err
			}
			connection, err := target.Dial()
			if err != nil {
				return err
			}
			defer connection.Close()
			return run(command.Context(), log, func() error { return nil },
				fx.Supply(config, agent.Gateway{ClientConnInterface: connection}), module)
		},
	}
	flags := command.Flags()
	flags.StringVar(&config.Name, "name", "", "the node's `NAME`, unique in the fleet")
	flags.StringVar(&config.DataDir, "data", "", "the `DIR` for jobs' files and cached projects")
	flags.StringSliceVar(&config.Groups, "group", nil, "an instance `GROUP` to join; may be repeated (default \"default\")")
	registerNode(flags, &config)
	flags.BoolVar(&config.ExitWhenDrained, "exit-when-drained", false, "exit with 0 once the node is drained and its last job has ended")
	kubernetes.register(flags)
	server.Register(flags)
	logs.register(flags)
	return command
}
