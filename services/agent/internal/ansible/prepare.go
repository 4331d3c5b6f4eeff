package ansible

import (
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/vars"
)

//go:embed plugins/*/*.py
var plugins embed.FS

// Dirs are an attempt's directories, as absolute paths.
type Dirs struct {
	// Private is empty but for what PlaceFacts writes, and only this attempt uses it.
	Private string
	// Project holds the attempt's own copy of the project. The process starts there.
	Project string
	// Archives has the place where each of the inventory's archives is unpacked, by its digest.
	Archives map[string]string
}

// Invocation is how to start Ansible: in Dirs.Project, with no input, and with one pipe as both its
// standard output and standard error.
type Invocation struct {
	Argv, Env []string
	// Scratch lists what to remove at the end, besides the attempt's directory.
	Scratch []string
}

// A run is an Invocation in the making.
type run struct {
	Dirs
	config config
	token  string
	// own holds the environment variables that are meant for this process alone.
	own environ
	// variables is the argument that names the file of variables.
	variables string
	order     pluginOrder
}

// A pluginOrder is the Order of settings.py: what no option of Ansible's can carry.
type pluginOrder struct {
	Limit        string   `json:"limit,omitempty"`
	OnlyHosts    []string `json:"only_hosts,omitempty"`
	SliceNumber  int32    `json:"slice_number,omitempty"`
	SliceCount   int32    `json:"slice_count,omitempty"`
	SlicedHosts  []string `json:"sliced_hosts,omitempty"`
	ListHosts    bool     `json:"list_hosts,omitempty"`
	UseFactCache bool     `json:"use_fact_cache,omitempty"`
	ModuleName   string   `json:"module_name,omitempty"`
	ModuleArgs   string   `json:"module_args,omitempty"`
	Update       bool     `json:"update,omitempty"`
	Sources      []string `json:"sources,omitempty"`
	Export       bool     `json:"export,omitempty"`
	Construct    bool     `json:"construct,omitempty"`
}

// Prepare writes what the order's playbook or inventory update needs into dirs.Private. env is the
// job's environment. An error explains to the job's owner why it cannot run, and leaves no Scratch behind.
func Prepare(order *clusterv1.WorkOrder, dirs Dirs, env []string) (inv Invocation, err error) {
	r := &run{Dirs: dirs, config: loadConfig(parseEnviron(env), dirs.Project), token: rand.Text(), own: environ{}}
	if err := r.writePlugins(); err != nil {
		return inv, err
	}
	if err := r.writeVariables(order.GetExtraVars()); err != nil {
		return inv, err
	}
	if update := order.GetInventoryUpdate(); update != nil {
		inv.Argv, err = r.inventoryUpdate(update)
	} else {
		inv.Argv, err = r.playbook(order.GetPlaybook())
	}
	if err != nil {
		return inv, err
	}
	if spellings := printableSecrets(order.GetSecrets()); len(spellings) > 0 {
		encoded, _ := json.Marshal(spellings)
		if _, err := r.write("secrets.json", encoded); err != nil {
			return inv, err
		}
	}
	encoded, _ := json.Marshal(r.order) // Strings and numbers always encode.
	if _, err := r.write("order.json", encoded); err != nil {
		return inv, err
	}
	// A socket's path may have 107 bytes, so neither the attempt's directory nor $TMPDIR will do.
	sockets, err := os.MkdirTemp("/tmp", "outlast-ssh-")
	if err != nil {
		return inv, fmt.Errorf("make a directory for SSH control sockets: %w", err)
	}
	inv.Env, inv.Scratch = r.environment(sockets), []string{sockets}
	return inv, nil
}

// checkLimit refuses a limit that holds no pattern, which Ansible takes for no limit at all.
func checkLimit(limit string) error {
	if limit != "" && prompt.NamesNoHost(limit) {
		return fmt.Errorf("the limit %q names no host or group: name one, or give no limit to run on every host", limit)
	}
	return nil
}

// write returns the path of a new file in the private directory.
func (r *run) write(name string, content []byte) (string, error) {
	path := filepath.Join(r.Private, name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, content, 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("write Ansible's inputs: %w", err)
	}
	return path, nil
}

func (r *run) writeVariables(text string) error {
	variables, err := vars.ParseStored(text)
	if err != nil {
		return fmt.Errorf("read the job's variables: %w", err)
	}
	path, err := r.write("extra_vars", variables.AnsibleFile())
	r.variables = "--extra-vars=@" + path
	return err
}

func (r *run) writePlugins() error {
	if strings.Contains(r.Private, ":") {
		return errors.New("the path of the agent's data folder contains a colon, at which Ansible splits plugin paths: start the agent with another --data")
	}
	if err := os.CopyFS(r.Private, plugins); err != nil {
		return fmt.Errorf("write Ansible's plugins: %w", err)
	}
	return nil
}

// plugins returns the folder of our plugins of one kind.
func (r *run) plugins(kind string) string { return filepath.Join(r.Private, "plugins", kind) }
