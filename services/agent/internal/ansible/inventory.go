package ansible

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// exportFile is what makes a folder an export, which the plugin outlast_inventory reads.
const exportFile = "outlast-export.yml"

// placeInventory returns the paths that Ansible is to read, and first writes those given as text.
func (r *run) placeInventory(parts []*clusterv1.InventoryPart) (sources []string, err error) {
	for i, part := range parts {
		if part.GetArchive() != "" {
			name := cmp.Or(part.GetPath(), ".")
			path := filepath.Join(r.Archives[part.GetArchive()], name)
			if _, err := os.Stat(path); err != nil || !filepath.IsLocal(name) {
				return nil, fmt.Errorf("the inventory %q is not among its files at this revision: add it, or correct the inventory's path", name)
			}
			if _, err := os.Stat(filepath.Join(path, exportFile)); err == nil {
				r.addInventoryPlugin()
			}
			sources = append(sources, path)
		}
		if part.GetArchive() == "" || part.GetContent() != "" {
			path, err := r.writeInventory("inventory-"+strconv.Itoa(i+1), part.GetContent())
			if err != nil {
				return nil, err
			}
			sources = append(sources, path)
		}
	}
	if len(sources) > 0 {
		r.own["ANSIBLE_INVENTORY_UNPARSED_FAILED"] = "1"
	}
	return sources, nil
}

func (r *run) writeInventory(folder, content string) (string, error) {
	// Ansible would take a byte order mark for part of the first host's name.
	content = strings.ReplaceAll(strings.TrimPrefix(content, "\ufeff"), "\r\n", "\n")
	path, err := r.write(filepath.Join(folder, inventoryFileName(content)), []byte(content))
	if err == nil && strings.HasPrefix(content, "#!") {
		err = os.Chmod(path, 0o700)
	}
	return path, err
}

// addInventoryPlugin has Ansible load outlast_inventory before those that it would use anyway.
func (r *run) addInventoryPlugin() {
	enabled, decided := r.config.lookup("inventory", "enable_plugins", "ANSIBLE_INVENTORY_ENABLED")
	if !decided {
		enabled = "host_list, script, auto, yaml, ini, toml"
	}
	r.own["ANSIBLE_INVENTORY_ENABLED"] = "outlast_inventory, " + enabled
	r.config.prepend(r.own, inventoryPluginPath, r.plugins("inventory"))
}

var (
	// Past any comments: a document marker, a directive, a brace or a key.
	yamlStart = regexp.MustCompile(`\A(\s*#.*\n)*\s*(---|%YAML|\{|("[^"]*"|'[^']*'|[^\s\[;]+) *:(\s|\z))`)
	// The last part of the plugin's name, in a key that is not indented or opens a JSON object.
	yamlPlugin = regexp.MustCompile(`(?m)(?:^plugin|\A\s*\{\s*"plugin"):\s*["']?(?:\w+\.)*(\w+)`)
	// [web.hosts], [web.hosts.web1], [web.vars], or one of a group's three keys with a table or list.
	tomlLine = regexp.MustCompile(`(?m)^\s*(\[[^\]:]+\.(hosts|vars)(\.[^\]]+)?\]|([\w-]+\.)?(children|hosts|vars)(\.\S+)?\s*=\s*[\[{])`)
	// [web:vars] or [web:children], which TOML does not allow.
	iniSection = regexp.MustCompile(`(?m)^\s*\[[^\]:]+:(vars|children)\]`)
)

// inventoryFileName names inventory text as its author would have, since Ansible picks a parser by
// the name: TOML needs .toml, and many inventory plugins want their own name before .yml.
func inventoryFileName(content string) string {
	switch {
	case strings.HasPrefix(content, "#!"), strings.HasPrefix(content, "$ANSIBLE_VAULT;"):
		return "hosts"
	case yamlStart.MatchString(content):
		if plugin := yamlPlugin.FindStringSubmatch(content); plugin != nil {
			return "hosts." + plugin[1] + ".yml"
		}
		return "hosts.yml"
	case tomlLine.MatchString(content) && !iniSection.MatchString(content):
		return "hosts.toml"
	default:
		return "hosts.ini"
	}
}
