package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Execute runs root, prints its error if there is one, and returns the exit status.
func Execute(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	// Without this, a command's own hook would replace the root's.
	cobra.EnableTraverseRunHooks = true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return readVariables(cmd.Flags()) }
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	for line := range strings.Lines(rpcNoise.ReplaceAllString(err.Error(), "")) {
		fmt.Fprintln(root.ErrOrStderr(), "outlast:", strings.TrimSpace(line))
	}
	return 2
}

var rpcNoise = regexp.MustCompile(`rpc error: code = \w+ desc = `)

// readVariables gives each flag that the command line left out the value of its OUTLAST_ variable.
func readVariables(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "OUTLAST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(name)
		// Cobra's own flags, --help and --version, are commands in all but name.
		if value == "" || flag.Changed || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(problems...)
}
