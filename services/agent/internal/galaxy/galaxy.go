// Package galaxy installs the roles and collections that a project requires into the project itself,
// so that they are part of its archive, and pinned with it.
package galaxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Program is what Install runs.
const Program = "ansible-galaxy"

// Where requirements lie within a project.
const (
	Roles       = folder + "/roles"
	Collections = folder + "/collections"

	folder = ".outlast"
)

// The files that AWX reads, each as .yml and .yaml, and the command for what it takes from them.
var requirements = []struct {
	file    string
	command []string
}{
	{"roles/requirements", []string{"role", "install"}},
	{"collections/requirements", []string{"collection", "install"}},
	{"requirements", []string{"install"}},
}

// Install runs ansible-galaxy, under the project's ansible.cfg, if the project requires anything.
func Install(project string, env []string, printLine func(string)) error {
	// A committed folder of that name would pass for what was installed, and a link would lead out.
	if err := os.RemoveAll(filepath.Join(project, folder)); err != nil {
		return err
	}
	// What the node happens to have must not count as installed: the job may run on another.
	env = append(slices.Clip(env),
		"ANSIBLE_ROLES_PATH="+filepath.Join(project, Roles), "ANSIBLE_COLLECTIONS_PATH="+filepath.Join(project, Collections),
		"ANSIBLE_COLLECTIONS_SCAN_SYS_PATH=0", "ANSIBLE_LOCAL_TEMP="+os.TempDir(), "ANSIBLE_FORCE_COLOR=0", "PYTHONUNBUFFERED=1")
	for _, kind := range requirements {
		for _, file := range []string{kind.file + ".yml", kind.file + ".yaml"} {
			if blank(filepath.Join(project, file)) {
				continue
			}
			printLine("Installing what " + file + " requires")
			cmd := exec.Command(Program, slices.Concat(kind.command, []string{"-r", file})...)
			cmd.Dir, cmd.Env = project, env
			if err := run(cmd, printLine); err != nil {
				return fmt.Errorf("could not install what %s requires: %w", file, err)
			}
		}
	}
	return forgetDates(filepath.Join(project, Roles))
}

// blank reports whether a file is missing or holds no YAML value. Galaxy would fail on the latter.
func blank(path string) bool {
	text, err := os.ReadFile(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	var value any
	return yaml.Unmarshal(text, &value) == nil && value == nil
}

// forgetDates removes the notes of when each role was installed, so that the same content gives the
// same archive.
func forgetDates(roles string) error {
	entries, err := os.ReadDir(roles)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, role := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(roles, role.Name(), "meta", ".galaxy_install_info")))
	}
	return err
}

// run prints the command's output as it comes. An error gives Galaxy's own reason.
func run(cmd *exec.Cmd, printLine func(string)) error {
	output := &transcript{printLine: printLine}
	cmd.Stdout, cmd.Stderr = output, output
	cmd.WaitDelay = time.Second // an SSH master may keep the output open
	err := cmd.Run()
	if len(output.partial) > 0 {
		_, _ = io.WriteString(output, "\n")
	}
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case output.reason != "":
		return errors.New(output.reason)
	default:
		return err
	}
}

// For a role, the cause is in a warning, and the error after it only suggests --ignore-errors.
var complaint = regexp.MustCompile(`^(?:ERROR!|\[ERROR\]:|\[WARNING\]: -) +(.*)`)

const maxReason = 500

// A transcript passes on whole lines, and keeps the last complaint.
type transcript struct {
	printLine  func(string)
	partial    []byte
	reason     string
	collecting bool
}

func (t *transcript) Write(p []byte) (int, error) {
	t.partial = append(t.partial, p...)
	for {
		line, rest, whole := bytes.Cut(t.partial, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		t.partial = rest
		t.printLine(string(line))
		t.read(strings.TrimSpace(string(line)))
	}
}

func (t *transcript) read(line string) {
	switch found := complaint.FindStringSubmatch(line); {
	case line == "" || strings.Contains(line, "you can use --ignore-errors"):
		t.collecting = false
	case found != nil:
		t.reason, t.collecting = found[1], true
	case t.collecting && len(t.reason) < maxReason:
		t.reason += " " + line // Ansible wraps long messages
	}
}
