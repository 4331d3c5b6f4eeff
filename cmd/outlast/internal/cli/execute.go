package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
)

const (
	exitUnsuccessful = 1
	exitTrouble      = 2
)

// errUnsuccessful is returned once the user has been told how the job ended.
var errUnsuccessful = errors.New("the job did not succeed")

// rpcNoise is how gRPC starts the text of an error, however deep it is wrapped.
var rpcNoise = regexp.MustCompile(`rpc error: code = \w+ desc = `)

// Execute runs root with the OUTLAST_ variables for its flags, prints its error if there is one,
// and returns the exit status.
func Execute(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	// Without this, a command's own hook would replace the root's.
	cobra.EnableTraverseRunHooks = true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return flagenv.Read(cmd.Flags()) }
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errUnsuccessful):
		return exitUnsuccessful
	}
	for line := range strings.Lines(rpcNoise.ReplaceAllString(err.Error(), "")) {
		fmt.Fprintln(root.ErrOrStderr(), "outlast:", display.Printable(strings.TrimSpace(line)))
	}
	return exitTrouble
}
