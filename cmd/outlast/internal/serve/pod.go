package serve

import (
	"errors"
	"io"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	"github.com/outlast-run/outlast/services/agent"
)

// These two commands are what a container group's pod runs. Its agent may be of another version, so they stay as they are.

func podCommand(version string) *cobra.Command {
	config := agent.Config{Version: version, Capacity: math.MaxInt32}
	var server connect.Flags
	var tokenFile string
	command := &cobra.Command{
		Use: "agent-pod", Short: "Run the one job that this pod was made for", Hidden: true, Args: cobra.NoArgs,
		Example: "  outlast agent-pod --name cluster --pod-uid $UID --data data --server https://outlast.example:7700 --token-file token",
		RunE: func(command *cobra.Command, _ []string) error {
			token, err := os.ReadFile(tokenFile)
			if err != nil {
				return err
			}
			server.Token = string(token)
			connection, err := server.Dial()
			if err != nil {
				return err
			}
			defer connection.Close()
			// The kubelet decides how long a pod may take to stop.
			return run(command.Context(), slog.Default(), func() error { return nil },
				fx.StopTimeout(24*time.Hour), fx.Supply(config, agent.Gateway{ClientConnInterface: connection}), agent.Module)
		},
	}
	flags := command.Flags()
	flags.StringVar(&config.Name, "name", "", "the `NAME` of the group's agent")
	flags.StringVar(&config.DataDir, "data", "", "the `DIR` for the job's files")
	flags.StringVar(&config.PodUID, "pod-uid", "", "this pod's `UID`")
	flags.StringVar(&server.Server, "server", "", "the server's `URL`")
	flags.StringVar(&server.CACert, "ca-cert", "", "the `FILE` with the authority that signed its certificate")
	flags.StringVar(&tokenFile, "token-file", "", "the `FILE` with this pod's token")
	return command
}

func copyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "agent-copy FILE", Short: "Copy this program to where a pod's job can run it", Hidden: true, Args: cobra.ExactArgs(1),
		Example: "  outlast agent-copy /shared/outlast",
		RunE: func(_ *cobra.Command, args []string) error {
			self, err := os.Open("/proc/self/exe")
			if err != nil {
				return err
			}
			defer self.Close()
			copied, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
			if err != nil {
				return err
			}
			_, err = io.Copy(copied, self)
			return errors.Join(err, copied.Close())
		},
	}
}
