package tree

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
)

// quoted is what a shell keeps within one word.
const quoted = `'[^']*'|"[^"]*"|\$\([^)]*\)`

var (
	invocation = regexp.MustCompile(`(?m)(?:^|[|(&]) *outlast ((?:` + quoted + `|[^|&<>#)\n])*)`)
	word       = regexp.MustCompile(`(?:` + quoted + `|\S)+`)
)

// everyCommand runs the program first, as cobra adds what commands it misses only then.
func everyCommand(t *testing.T) []*cobra.Command {
	root := New("1.2.3")
	root.SetArgs([]string{"version"})
	root.SetOut(t.Output())
	require.NoError(t, root.Execute())
	all := []*cobra.Command{root}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Commands()...)
	}
	return all
}

// parse does all that precedes running a command line, and returns the command's path.
func parse(t *testing.T, line string) string {
	args := word.FindAllString(line, -1)
	for i := range args {
		args[i] = strings.Trim(args[i], `'"`)
	}
	cmd, rest, err := New("1.2.3").Find(args)
	require.NoError(t, err, line)
	cmd.FParseErrWhitelist.UnknownFlags = false
	assert.NoError(t, cmd.ParseFlags(rest), line)
	assert.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()), line)
	if cmd.HasSubCommands() {
		assert.Empty(t, cmd.Flags().Args(), "`outlast %s` names no command", line)
	}
	return cmd.CommandPath()
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	var paths []string
	for _, cmd := range everyCommand(t) {
		paths = append(paths, cmd.CommandPath())
		shown := false
		for _, found := range invocation.FindAllStringSubmatch(cmd.Example, -1) {
			if path := parse(t, found[1]); path == cmd.CommandPath() || strings.HasPrefix(path, cmd.CommandPath()+" ") {
				shown = true
			}
		}
		assert.True(t, shown, "`%s` has no example of itself", cmd.CommandPath())
		assert.Contains(t, cmd.UsageString(), "Examples:\n"+cmd.Example)
	}
	assert.Subset(t, paths, []string{"outlast up", "outlast serve", "outlast demo", "outlast help", "outlast completion", "outlast node drain"})
}

func TestNoFlagTakesAVariableThatJobsAreGiven(t *testing.T) {
	for _, cmd := range everyCommand(t) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			assert.NotRegexp(t, `^OUTLAST_(JOB_|VARS_FILE|ARTIFACTS_FILE|ANSIBLE_RUN)`, flagenv.Name(flag), cmd.CommandPath())
		})
	}
}

func TestFlagsThatMeanDifferentThingsShareNoVariable(t *testing.T) {
	readers := map[string][]string{}
	for _, cmd := range everyCommand(t) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			readers[flagenv.Name(flag)] = append(readers[flagenv.Name(flag)], cmd.Name())
		})
	}
	for variable, want := range map[string][]string{
		"OUTLAST_LABEL": {"up", "agent"}, "OUTLAST_LAUNCH_LABEL": {"launch"}, "OUTLAST_JOBS_LABEL": {"jobs"},
		"OUTLAST_CHECK": {"launch", "adhoc"}, "OUTLAST_RESTORE_CHECK": {"restore"},
		"OUTLAST_NAME": {"agent", "agent-pod"}, "OUTLAST_AUDIT_NAME": {"audit"},
		"OUTLAST_GROUP": {"agent"}, "OUTLAST_JOIN_TOKEN_GROUP": {"create"},
		"OUTLAST_KIND": {"launch"}, "OUTLAST_JOBS_KIND": {"jobs"}, "OUTLAST_AUDIT_KIND": {"audit"},
		"OUTLAST_STATUS": {"jobs"}, "OUTLAST_NOTIFICATIONS_STATUS": {"notifications"},
		"OUTLAST_APPLY_ORGANIZATION": {"apply"},
	} {
		assert.ElementsMatch(t, want, readers[variable], variable)
	}
}
