// Package tree puts the commands of the outlast program together.
package tree

import (
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli"
	"github.com/outlast-run/outlast/cmd/outlast/internal/completion"
	"github.com/outlast-run/outlast/cmd/outlast/internal/demo"
	"github.com/outlast-run/outlast/cmd/outlast/internal/serve"
)

// New returns the outlast command with every command below it, help included.
func New(version string) *cobra.Command {
	root := cli.Root(version)
	root.AddCommand(demo.Command())
	root.AddCommand(serve.Commands(version)...)
	completion.AddTo(root)
	return root
}
