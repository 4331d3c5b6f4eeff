package serve

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
)

func execute(ctx context.Context, command *cobra.Command, args ...string) (output string, err error) {
	var printed strings.Builder
	command.SetArgs(args)
	command.SetOut(&printed)
	command.SetErr(&printed)
	command.SilenceErrors, command.SilenceUsage = true, true
	command.PersistentPreRunE = func(*cobra.Command, []string) error { return flagenv.Read(command.Flags()) }
	err = command.ExecuteContext(ctx)
	return printed.String(), err
}

func listing(t *testing.T, dir string) (paths []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}

func TestAFolderThatIsRefusedIsUntouched(t *testing.T) {
	for file, want := range map[string]string{
		"format":             `has format "2"`,
		"identity":           "is the data folder of an `outlast agent`",
		"nats/jetstream/any": "has lost the file that says which release can read it",
	} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, fstest.MapFS{file: {Data: []byte("2\n")}}))
		before := listing(t, dir)
		_, err := claimDataFolder(dir)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, before, listing(t, dir))
	}
}

func TestRestoreMakesNoFolderForWhatIsNoBackup(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("file", []byte("kind: JobTemplate"), 0o600))
	restore := func(want string, args ...string) string {
		output, err := execute(t.Context(), restoreCommand(""), append(args, "file")...)
		assert.ErrorContains(t, err, want, args)
		return output
	}
	const past = "is not a backup of Outlast" // It comes once the target is settled.
	t.Setenv("OUTLAST_CHECK", "true")
	t.Setenv("OUTLAST_NATS", "")
	t.Setenv("OUTLAST_DATA", "live")
	assert.Equal(t, "! Using --data=\"live\", from the variable OUTLAST_DATA.\n", restore(past))
	assert.Empty(t, restore(past, "--nats", "nats://%"))

	t.Setenv("OUTLAST_NATS", "nats://user:secret@%")
	assert.Empty(t, restore(past, "--data", "new"))
	assert.Contains(t, restore("not both"), "! Using --nats, from the variable OUTLAST_NATS.\n")
	restore("not both", "--data", "new", "--nats", "nats://%")
	assert.Equal(t, []string{".", "file"}, listing(t, "."))
}
