package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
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
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return readVariables(cmd.Flags()) }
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

// setByVariable is the annotation of a flag that has its value from its variable.
const setByVariable = "set-by-variable"

func variableOf(flag *pflag.Flag) string {
	return "OUTLAST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// readVariables gives each flag that the command line left out the value of its variable.
func readVariables(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		// Cobra's own flags, --help and --version, are commands in all but name.
		if flag.Changed || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		name := variableOf(flag)
		value, err := connect.Getenv(flag, name)
		if problems = append(problems, err); value == "" {
			return
		}
		if err := errors.Join(flags.Set(flag.Name, value), flags.SetAnnotation(flag.Name, setByVariable, []string{name})); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(problems...)
}
