package ansible

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// config answers the few questions about Ansible's settings that must be settled before it starts.
// Asking ansible-config would cost a second start of Python, about half of a short job's time.
type config struct {
	env environ
	// dir holds the ansible.cfg that applies, if there is one.
	dir    string
	values map[setting]string
}

type setting struct{ section, key string }

// loadConfig reads the file that Ansible will: the first of $ANSIBLE_CONFIG, ./ansible.cfg,
// ~/.ansible.cfg and /etc/ansible/ansible.cfg. Ansible itself reports one that is malformed.
func loadConfig(env environ, cwd string) config {
	var candidates []string
	if path, ok := env["ANSIBLE_CONFIG"]; ok {
		path = env.resolve(path, cwd)
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, "ansible.cfg")
		}
		candidates = append(candidates, path)
	}
	const worldWritable = 0o002
	if info, err := os.Stat(cwd); err == nil && info.Mode()&worldWritable == 0 {
		candidates = append(candidates, filepath.Join(cwd, "ansible.cfg"))
	}
	candidates = append(candidates, env.resolve("~/.ansible.cfg", cwd), "/etc/ansible/ansible.cfg")

	for _, path := range candidates {
		if text, err := os.ReadFile(path); err == nil {
			return config{env: env, dir: filepath.Dir(path), values: parseINI(string(text))}
		}
	}
	return config{env: env}
}

// lookup gives a setting from the first of the variables that is set, or else from the file.
func (c config) lookup(section, key string, variables ...string) (string, bool) {
	for _, name := range variables {
		if value, ok := c.env[name]; ok {
			return value, true
		}
	}
	if value, ok := c.values[setting{section, key}]; ok {
		return value, true
	}
	value, ok := c.values[setting{"DEFAULT", key}]
	return value, ok
}

func (c config) noColor() bool {
	value, _ := c.lookup("defaults", "nocolor", "NO_COLOR", "ANSIBLE_NOCOLOR")
	return slices.Contains([]string{"1", "on", "t", "true", "y", "yes"}, strings.ToLower(strings.TrimSpace(value)))
}

// A searchPath is one of Ansible's lists of folders.
type searchPath struct {
	// The keys in [defaults] and the variables that set it, strongest first.
	keys, variables []string
	// By default it is inHome, within Ansible's home, and then system.
	inHome, system string
}

var (
	callbackPath = searchPath{
		[]string{"callback_plugins"}, []string{"ANSIBLE_CALLBACK_PLUGINS"}, "plugins/callback", "/usr/share/ansible/plugins/callback",
	}
	inventoryPluginPath = searchPath{
		[]string{"inventory_plugins"}, []string{"ANSIBLE_INVENTORY_PLUGINS"}, "plugins/inventory", "/usr/share/ansible/plugins/inventory",
	}
	rolesPath = searchPath{
		[]string{"roles_path"}, []string{"ANSIBLE_ROLES_PATH"}, "roles", "/usr/share/ansible/roles:/etc/ansible/roles",
	}
	collectionsPath = searchPath{
		[]string{"collections_path", "collections_paths"}, []string{"ANSIBLE_COLLECTIONS_PATH", "ANSIBLE_COLLECTIONS_PATHS"},
		"collections", "/usr/share/ansible/collections",
	}
)

// prepend sets the variable that puts dir in front of a search path, and changes nothing else.
func (c config) prepend(in environ, path searchPath, dir string) {
	in[path.variables[0]] = dir + ":" + c.configured(path)
}

// append is for a dir that must hide nothing on the path, nor what prepend has added.
func (c config) append(in environ, path searchPath, dir string) {
	in[path.variables[0]] = cmp.Or(in[path.variables[0]], c.configured(path)) + ":" + dir
}

func (c config) configured(path searchPath) string {
	if paths, ok := c.paths(path.keys, path.variables); ok {
		return paths
	}
	home, _ := c.paths([]string{"home"}, []string{"ANSIBLE_HOME"})
	return cmp.Or(home, "~/.ansible") + "/" + path.inHome + ":" + path.system
}

// paths gives a list of paths from [defaults] as an environment variable would have to spell it:
// those in a file are relative to the file, and those in a variable to the working directory.
func (c config) paths(keys, variables []string) (string, bool) {
	for _, variable := range variables {
		if value, ok := c.env[variable]; ok {
			return value, true
		}
	}
	for _, key := range keys {
		value, ok := c.lookup("defaults", key)
		if !ok {
			continue
		}
		paths := strings.Split(value, ":")
		for i, path := range paths {
			// Ansible expands these two itself, to absolute paths.
			if !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "{{CWD}}") {
				paths[i] = c.env.resolve(path, c.dir)
			}
		}
		return strings.Join(paths, ":"), true
	}
	return "", false
}

// resolve expands $NAME and ~ in a path, and makes it absolute.
func (e environ) resolve(path, base string) string {
	path = os.Expand(path, func(name string) string {
		if value, ok := e[name]; ok {
			return value
		}
		return "$" + name
	})
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = e.home() + path[1:]
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

func (e environ) home() string {
	if home, ok := e["HOME"]; ok {
		return home
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return "~"
}

// parseINI follows Python's configparser as Ansible sets it up: "=" or ":" after a key of any case,
// values that go on in lines indented further, and ";" but not "#" as a comment after a value.
func parseINI(text string) map[setting]string {
	values := map[setting]string{}
	var current setting
	var keyIndent int
	for line := range strings.Lines(text) {
		content := strings.TrimSpace(withoutComment(line))
		if content == "" || content[0] == '#' {
			continue
		}
		indent := strings.Index(line, content)
		if current.key != "" && indent > keyIndent {
			values[current] += "\n" + content
			continue
		}
		keyIndent = indent
		if end := strings.LastIndexByte(content, ']'); content[0] == '[' && end > 0 {
			current = setting{section: content[1:end]}
		} else if at := strings.IndexAny(content, "=:"); at > 0 {
			current.key = strings.ToLower(strings.TrimSpace(content[:at]))
			values[current] = strings.TrimSpace(content[at+1:])
		}
	}
	return values
}

func withoutComment(line string) string {
	previous := ' '
	for i, r := range line {
		if r == ';' && unicode.IsSpace(previous) {
			return line[:i]
		}
		previous = r
	}
	return line
}
