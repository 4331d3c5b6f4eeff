package ansible

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
)

// placeInventory returns the path of the inventory, and first writes it if it was given as text.
func placeInventory(source *clusterv1.InventoryPart, dirs Dirs) (string, error) {
	if source.GetArchive() != "" {
		name := cmp.Or(source.GetPath(), ".")
		path := filepath.Join(dirs.Inventory, name)
		if _, err := os.Stat(path); err != nil || !filepath.IsLocal(name) {
			return "", fmt.Errorf("the inventory %q is not among its files at this revision: add it, or correct the inventory's path", name)
		}
		return path, nil
	}

	// Ansible would take a byte order mark for part of the first host's name.
	content := strings.ReplaceAll(strings.TrimPrefix(source.GetContent(), "\ufeff"), "\r\n", "\n")
	mode := os.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	dir := filepath.Join(dirs.Private, "inventory")
	path := filepath.Join(dir, inventoryFileName(content))
	err := os.Mkdir(dir, 0o700)
	if err == nil {
		err = os.WriteFile(path, []byte(content), mode)
	}
	if err != nil {
		return "", fmt.Errorf("write the inventory: %w", err)
	}
	return path, nil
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
