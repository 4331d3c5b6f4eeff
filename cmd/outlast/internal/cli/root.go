// Package cli is the client side of the outlast command: what people type, over the public gRPC API.
package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// Root returns the outlast command with its client commands. Those that run a part of Outlast are
// added to it in the group "server".
func Root(version string) *cobra.Command {
	root := &cobra.Command{Use: "outlast", Version: version}
	root.AddGroup(&cobra.Group{ID: "server", Title: "Run Outlast:"})
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "outlast", version) },
	})
	return root
}
