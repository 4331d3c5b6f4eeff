package main

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	"github.com/outlast-run/outlast/cmd/outlast/internal/serve"
)

var (
	variable = regexp.MustCompile(`OUTLAST_[A-Z_]+`)
	// commandLine finds where one of our commands is run, in a shell's syntax or in a list.
	commandLine = regexp.MustCompile(`(?m)(?:outlast,? |\[|keep-)(up|serve|agent|secrets)\b(.*)$`)
	longFlag    = regexp.MustCompile(`--([a-z][a-z-]*)`)
)

// Outlast ignores a variable that it does not know, so a renamed flag could quietly turn TLS off.
func TestDeploymentFilesUseSettingsThatExist(t *testing.T) {
	flagsOf, variables := map[string]*pflag.FlagSet{}, map[string]bool{}
	for _, command := range serve.Commands("") {
		flagsOf[command.Name()] = command.Flags()
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			name := "OUTLAST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			variables[name] = true
			if connect.AllowsFile(flag) {
				variables[name+"_FILE"] = true
			}
		})
	}

	repository := os.DirFS("../..")
	paths := []string{"Dockerfile", "docker-compose.yml", "docs/deploying.md"}
	require.NoError(t, fs.WalkDir(repository, "deploy", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"secrets", "monitoring"}, entry.Name()) {
			return fs.SkipDir
		} else if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	flagsSeen := 0
	for _, path := range paths {
		text, err := fs.ReadFile(repository, path)
		require.NoError(t, err)
		for _, name := range variable.FindAllString(string(text), -1) {
			assert.True(t, variables[name], "%s has %s, which no command reads", path, name)
		}
		for _, line := range commandLine.FindAllStringSubmatch(string(text), -1) {
			for _, flag := range longFlag.FindAllStringSubmatch(line[2], -1) {
				flagsSeen++
				assert.NotNil(t, flagsOf[line[1]].Lookup(flag[1]), "%s gives `outlast %s` the unknown flag %s", path, line[1], flag[0])
			}
		}
	}
	assert.NotZero(t, flagsSeen)
}
