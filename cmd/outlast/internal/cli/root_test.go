package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	lifecycle "github.com/outlast-run/outlast/internal/job"
)

func TestBadInputGetsOneLine(t *testing.T) {
	s := newStage(t)
	for line, want := range map[string]string{
		"lanch t --follow":                   `there is no command "lanch"; did you mean launch?`,
		"journal list":                       "there is no command \"list\"; see `outlast journal --help`",
		"node forget":                        "NAME is missing: write `outlast node forget NAME`",
		"node froget n1":                     `there is no command "froget"; did you mean forget?`,
		"launch":                             "TEMPLATE is missing: write `outlast launch TEMPLATE`",
		"launch a b":                         `"b" is one argument too many`,
		"launch t --folow":                   "unknown flag: --folow; see `outlast launch --help`",
		"launch t -e a=1 -e b":               "the 2nd -e: ",
		"launch t -e @missing.yaml":          "-e @missing.yaml: open missing.yaml: no such file",
		"launch t --limit a --limit b":       "give it once",
		"launch t --kind flow":               "--kind: ",
		"launch t --branch a --scm-branch b": "give it once",
		"launch t --forks many":              "give a whole number",
		"launch t --timeout 1500ms":          "a whole number of seconds",
		"launch t --timeout 9999999999":      "out of range",
		"token create --lifetime 30":         "a time with its unit",
		"token create --lifetime 0":          "every token ends",
		"join-token create j --lifetime 30":  "a time with its unit",
		"audit --action apply":               "use applied, ",
		"schedule nightly":                   "there is no command \"nightly\"; see `outlast schedule --help`",
		"node reconfigure":                   "write `outlast node reconfig NAME`",
		"help node dran":                     `there is no command "dran"; did you mean drain?`,
		"launch t --diff=maybe":              "use true or false",
		"adhoc lab --limit=":                 "would mean every host",
		"relaunch deploy":                    `"deploy" is not a job's id`,
		"update site":                        `there is no command "site"`,
		"logs 1 --attempt 0":                 "attempts count from 1",
		"logs 1 --attempt 1 -f":              "leave it or --attempt out",
		"jobs --kind template":               "use job, workflow, project-update",
		"why 7":                              "outlast: there is no job 7",
		"hosts 7":                            "outlast: there is no job 7",
		"apply":                              "outlast apply -f FILE|DIR|-",
		"apply -f a.yaml b.yaml":             "an -f of its own",
		"job deploy":                         `"deploy" is not a job's id`,
		"job 7":                              "outlast: there is no job 7",
		"jobs --status done":                 "use pending, waiting, running, successful, failed, error or canceled",
		"jobs -o yaml":                       "use table or json",
		"jobs --color yes":                   "use auto, always or never",
		"get projetc":                        "Project",
	} {
		stdout, stderr := run(t, 2, strings.Fields(line)...)
		assert.Empty(t, stdout, line)
		assert.Regexp(t, `^outlast: .*\n$`, stderr, line)
		assert.Contains(t, stderr, want, line)
	}
	assert.Empty(t, s.launched())
}

func TestCommandsAddedLaterGetVariablesAndPlainErrors(t *testing.T) {
	execute := func() string {
		var stderr strings.Builder
		added := &cobra.Command{Use: "added", PersistentPreRun: func(*cobra.Command, []string) {}}
		count := added.Flags().Int("max-count", 0, "")
		_ = added.MarkFlagRequired("max-count")
		added.RunE = func(*cobra.Command, []string) error {
			return fmt.Errorf("count %d: %w", *count, status.Error(codes.InvalidArgument, "one\ntwo \x1b[2J"))
		}
		root := Root("1.2.3")
		root.AddCommand(added)
		root.SetArgs([]string{"added"})
		root.SetErr(&stderr)
		assert.Equal(t, 2, Execute(t.Context(), root))
		return stderr.String()
	}
	t.Setenv("OUTLAST_MAX_COUNT", "5")
	assert.Equal(t, "outlast: count 5: one\noutlast: two \\x1b[2J\n", execute())
	t.Setenv("OUTLAST_MAX_COUNT", "many")
	assert.Contains(t, execute(), `outlast: OUTLAST_MAX_COUNT: invalid argument "many"`)
}

func TestAnEmptyTokenFileIsNotTakenForNone(t *testing.T) {
	s := newStage(t)
	file := filepath.Join(t.TempDir(), "token")
	t.Setenv("OUTLAST_TOKEN", "")
	t.Setenv("OUTLAST_TOKEN_FILE", file)
	for _, text := range []string{"", "\uFEFF\r\n"} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		_, stderr := run(t, 2, "launch", "t")
		assert.Equal(t, "outlast: OUTLAST_TOKEN_FILE: "+file+" is empty: put the value in it, or unset the variable\n", stderr)
	}
	assert.Empty(t, s.launched())
}

func TestVersionAndHelpHaveNoVariables(t *testing.T) {
	t.Setenv("OUTLAST_VERSION", "v9")
	t.Setenv("OUTLAST_HELP", "please")
	for _, word := range []string{"version", "--version"} {
		stdout, _ := run(t, 0, word)
		assert.Equal(t, "outlast 1.2.3\n", stdout)
	}
}

func TestEveryCommandNamesTheVariablesThatShapeIt(t *testing.T) {
	newStage(t, newJob(1, "t", lifecycle.Successful))
	t.Setenv("OUTLAST_UNFINISHED", "true")
	t.Setenv("OUTLAST_OUTPUT", "json")
	_, stderr := run(t, 0, "hosts", "1")
	assert.Equal(t, "! Using --unfinished=\"true\", from the variable OUTLAST_UNFINISHED.\n", stderr)
}
