package ansible

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/pkg/vars"
)

//go:embed plugins/*.py
var plugins embed.FS

// Dirs are an attempt's directories, as absolute paths.
type Dirs struct {
	// Private is empty, and only this attempt uses it.
	Private string
	// Project holds the attempt's own copy of the project. The process starts there.
	Project string
	// Inventory is where the inventory's archive is unpacked, if it has one.
	Inventory string
}

// Invocation is how to start ansible-playbook: in Dirs.Project, with no input, and with one pipe as
// both its standard output and standard error.
type Invocation struct {
	Argv, Env []string
	// Scratch lists what to remove at the end, besides the attempt's directory.
	Scratch []string
}

// Prepare writes what the order's playbook needs into dirs.Private. env is the job's environment.
// An error explains to the job's owner why it cannot run, and leaves no Scratch behind.
func Prepare(order *clusterv1.WorkOrder, dirs Dirs, env []string) (Invocation, error) {
	playbook := order.GetPlaybook()
	path, err := playbookArgument(playbook.GetPath(), dirs.Project)
	if err != nil {
		return Invocation{}, err
	}
	argv, err := options(playbook)
	if err != nil {
		return Invocation{}, err
	}
	for _, source := range playbook.GetInventory() {
		inventory, err := placeInventory(source, dirs)
		if err != nil {
			return Invocation{}, err
		}
		argv = append(argv, "--inventory="+inventory)
	}
	variables, err := writeVariables(order.GetExtraVars(), dirs.Private)
	if err != nil {
		return Invocation{}, err
	}
	pluginDir, err := writePlugins(dirs.Private)
	if err != nil {
		return Invocation{}, err
	}
	// A socket's path may have 107 bytes, so neither the attempt's directory nor $TMPDIR will do.
	sockets, err := os.MkdirTemp("/tmp", "outlast-ssh-")
	if err != nil {
		return Invocation{}, fmt.Errorf("make a directory for SSH control sockets: %w", err)
	}
	run := layout{Dirs: dirs, plugins: pluginDir, sockets: sockets, variables: variables}
	return Invocation{
		Argv:    append(argv, variables, path),
		Env:     run.environment(env, playbook.GetInventory() != nil),
		Scratch: []string{sockets},
	}, nil
}

func playbookArgument(path, project string) (string, error) {
	info, err := os.Stat(filepath.Join(project, path))
	if !filepath.IsLocal(path) || err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("the playbook %q is not in the project at this revision: add it, or correct the template's playbook", path)
	}
	if strings.HasPrefix(path, "-") {
		return "./" + path, nil
	}
	return path, nil
}

// options gives the command line up to the inventory.
func options(playbook *clusterv1.Playbook) ([]string, error) {
	// Ansible takes a limit that holds no pattern for no limit at all.
	separator := func(r rune) bool { return r == ',' || r == ':' || unicode.IsSpace(r) }
	if limit := playbook.GetLimit(); limit != "" && strings.TrimFunc(limit, separator) == "" {
		return nil, fmt.Errorf("the limit %q names no host or group: name one, or give no limit to run on every host", limit)
	}

	argv := []string{"ansible-playbook"}
	text := func(option, value string) {
		if value == "--" {
			// Older Pythons drop this value even after "=". Ansible strips the space again.
			value = " --"
		}
		if value != "" {
			argv = append(argv, option+"="+value)
		}
	}
	flag := func(option string, set bool) {
		if set {
			argv = append(argv, option)
		}
	}
	text("--limit", playbook.GetLimit())
	text("--tags", playbook.GetJobTags())
	text("--skip-tags", playbook.GetSkipTags())
	flag("--forks="+strconv.Itoa(int(playbook.GetForks())), playbook.GetForks() > 0)
	flag("--check", playbook.GetCheck())
	flag("--diff", playbook.GetDiff())
	flag("--become", playbook.GetBecome())
	if verbosity := int(playbook.GetVerbosity()); verbosity > 0 {
		const mostVerbose = 6
		argv = append(argv, "-"+strings.Repeat("v", min(verbosity, mostVerbose)))
	}
	return argv, nil
}

// writeVariables returns the argument that passes them.
func writeVariables(text, private string) (string, error) {
	variables, err := vars.Parse(text)
	if err != nil {
		return "", fmt.Errorf("read the job's variables: %w", err)
	}
	path := filepath.Join(private, "extra_vars")
	if err := os.WriteFile(path, variables.AnsibleFile(), 0o600); err != nil {
		return "", fmt.Errorf("write the job's variables: %w", err)
	}
	return "--extra-vars=@" + path, nil
}

func writePlugins(private string) (string, error) {
	if strings.Contains(private, ":") {
		return "", errors.New("the path of the agent's data folder contains a colon, at which Ansible splits plugin paths: start the agent with another --data")
	}
	dir := filepath.Join(private, "callbacks")
	files, err := fs.Sub(plugins, "plugins")
	if err == nil {
		err = os.CopyFS(dir, files)
	}
	if err != nil {
		return "", fmt.Errorf("write the callback plugins: %w", err)
	}
	return dir, nil
}
