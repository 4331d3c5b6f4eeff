package ansible

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// playbook returns the command line of a playbook or an ad hoc command.
func (r *run) playbook(playbook *clusterv1.Playbook) ([]string, error) {
	limit, number, count := playbook.GetLimit(), playbook.GetSliceNumber(), playbook.GetSliceCount()
	if err := checkLimit(limit); err != nil {
		return nil, err
	}
	if count != 0 && (number < 1 || number > count) {
		return nil, fmt.Errorf("there is no slice %d of %d", number, count)
	}
	r.order = pluginOrder{
		Limit: limit, OnlyHosts: playbook.GetOnlyHosts(), SliceNumber: number, SliceCount: count, SlicedHosts: playbook.GetSlicedHosts(),
		ListHosts: playbook.GetListHosts(), UseFactCache: playbook.GetUseFactCache(),
		ModuleName: playbook.GetModuleName(), ModuleArgs: playbook.GetModuleArgs(),
	}
	narrowed := count != 0 || len(r.order.OnlyHosts) > 0
	if narrowed {
		// The plugin puts the true limit in its place. Without the plugin, nothing runs, rather than too much.
		limit = "@outlast-plugin-was-not-loaded/" + strings.ToLower(r.token)
	}
	if narrowed || r.order.ListHosts || r.order.ModuleName != "" {
		r.addInventoryPlugin()
	}
	r.config.prepend(r.own, callbackPath, r.plugins("callback"))

	path, err := r.placePlaybook(playbook)
	if err != nil {
		return nil, err
	}
	sources, err := r.placeInventory(playbook.GetInventory())
	if err != nil {
		return nil, err
	}
	argv := options(playbook, limit)
	for _, source := range sources {
		argv = append(argv, "--inventory="+source)
	}
	return append(argv, r.variables, path), nil
}

func (r *run) placePlaybook(playbook *clusterv1.Playbook) (string, error) {
	if playbook.GetModuleName() == "" {
		return playbookArgument(playbook.GetPath(), r.Project)
	}
	// As `ansible` does, which shows what a command printed.
	if _, decided := r.config.env["ANSIBLE_STDOUT_CALLBACK"]; !decided {
		r.own["ANSIBLE_STDOUT_CALLBACK"] = "minimal"
	}
	// The plugin fills it in, as only Ansible can split the arguments as it would in a terminal.
	return r.write("ad_hoc/command.yml", nil)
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
func options(playbook *clusterv1.Playbook, limit string) []string {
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
	text("--limit", limit)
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
	return argv
}
