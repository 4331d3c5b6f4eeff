package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
)

func readyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ready HOST:PORT",
		Short:   "Exit with 0 if the process with that --monitor-listen is ready",
		Long:    "Ask a service's monitor port whether it is ready. This is the health check for an image that has no curl.",
		Example: "  outlast ready 127.0.0.1:7701",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			// A proxy in the environment is for other hosts.
			client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{}}
			response, err := client.Get("http://" + args[0] + "/readyz")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<10))
			fmt.Fprintln(cmd.OutOrStdout(), display.Printable(strings.TrimSpace(string(answer))))
			if response.StatusCode != http.StatusOK {
				return errUnsuccessful
			}
			return err
		},
	}
}
