package main

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	"github.com/outlast-run/outlast/cmd/outlast/internal/serve"
	"github.com/outlast-run/outlast/internal/cluster"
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
			name := flagenv.Name(flag)
			variables[name] = true
			if flagenv.AllowsFile(flag) {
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

func TestOnlyTheServicesThatNeedTheKeyAreGivenIt(t *testing.T) {
	text, err := os.ReadFile("../../docker-compose.yml")
	require.NoError(t, err)
	var compose struct {
		Services map[string]struct {
			Environment map[string]string
			Volumes     []string
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &compose))
	listed, err := os.ReadFile("../../deploy/base/services/kustomization.yaml")
	require.NoError(t, err)

	commands := serve.Commands("")
	services := commands[slices.IndexFunc(commands, func(c *cobra.Command) bool { return c.Name() == "serve" })].ValidArgs
	for _, name := range services {
		require.Contains(t, compose.Services, name)
		assert.Contains(t, string(listed), "  - "+name+"\n")
		kustomization, err := os.ReadFile("../../deploy/base/services/" + name + "/kustomization.yaml")
		require.NoError(t, err)
		assert.Equal(t, cluster.Service(name).HoldsKey(), strings.Contains(string(kustomization), "components/key"), name)
	}
	for name, container := range compose.Services {
		needed := cluster.Service(name).HoldsKey()
		assert.Equal(t, needed, container.Environment["OUTLAST_KEY_FILE"] != "", name)
		mounted := slices.ContainsFunc(container.Volumes, func(volume string) bool { return strings.HasPrefix(volume, "key:") })
		assert.Equal(t, needed || name == "secrets", mounted, name)
	}
}
