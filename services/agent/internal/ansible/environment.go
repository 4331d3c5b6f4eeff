package ansible

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/services/agent/internal/galaxy"
)

// runVariable is the environment variable that carries a runSettings to the plugin and the Decoder.
const runVariable = "OUTLAST_ANSIBLE_RUN"

type runSettings struct {
	// Token is random, and marks the plugin's records.
	Token string `json:"token"`
	// Argument is on this run's command line and on no other's. An ansible-playbook that an
	// inventory script starts inherits these settings, and must not act on them.
	Argument string `json:"argument"`
	// Restore holds the job's own value, or null, for each variable that is meant for this process
	// alone. The plugin puts them back before any task starts.
	Restore map[string]*string `json:"restore"`
	Private string             `json:"private"`
	Project string             `json:"project"`
}

type environ map[string]string

func parseEnviron(list []string) environ {
	env := make(environ, len(list))
	for _, entry := range list {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

func (e environ) list() []string {
	list := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}

// environment adds Outlast's settings to the job's environment.
func (r *run) environment(sockets string) []string {
	env, cfg, own := maps.Clone(r.config.env), r.config, r.own
	if _, decided := env["ANSIBLE_FORCE_COLOR"]; !decided && !cfg.noColor() {
		own["ANSIBLE_FORCE_COLOR"] = "1"
	}
	// A project may choose to live with a broken file among good ones, but not with no inventory.
	if _, decided := cfg.lookup("inventory", "any_unparsed_is_failed", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED"); !decided {
		own["ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED"] = "1"
	}

	settings := runSettings{
		Token:    r.token,
		Argument: r.variables,
		Restore:  map[string]*string{},
		Private:  r.Private,
		Project:  r.Project,
	}
	for name, value := range own {
		settings.Restore[name] = nil
		if before, ok := env[name]; ok {
			settings.Restore[name] = &before
		}
		env[name] = value
	}
	encoded, _ := json.Marshal(settings) // Strings always encode.
	env[runVariable] = string(encoded)

	// These hold for an ansible-playbook that a task starts, too.
	env["ANSIBLE_SSH_CONTROL_PATH_DIR"] = sockets
	env["ANSIBLE_PERSISTENT_CONTROL_PATH_DIR"] = sockets
	if roles, ok := installed(r.Project, galaxy.Roles); ok {
		cfg.prepend(env, rolesPath, roles)
	}
	if collections, ok := installed(r.Project, galaxy.Collections); ok {
		cfg.prepend(env, collectionsPath, collections)
	}
	// An inventory that lies in another project may be the settings of a plugin which that one brings.
	for _, project := range slices.Sorted(maps.Values(r.Archives)) {
		for _, folder := range []string{galaxy.Collections, "collections"} {
			if collections, ok := installed(project, folder); ok && project != r.Project {
				cfg.append(env, collectionsPath, collections)
			}
		}
	}
	// A killed run would otherwise leave module arguments and decrypted files in ~/.ansible/tmp.
	if _, decided := cfg.lookup("defaults", "local_tmp", "ANSIBLE_LOCAL_TEMP"); !decided {
		env["ANSIBLE_LOCAL_TEMP"] = filepath.Join(r.Private, "tmp")
	}
	return env.list()
}

// installed returns a folder of a project's roles or collections, if it has that.
func installed(project, folder string) (string, bool) {
	path := filepath.Join(project, folder)
	_, err := os.Stat(path)
	return path, err == nil
}
