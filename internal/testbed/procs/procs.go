// Package procs helps tests that run the outlast program as real processes.
package procs

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Build compiles the program into a folder, and returns its path.
func Build(dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, "outlast")
	args := slices.Concat([]string{"build", "-o", binary}, flags, []string{"github.com/outlast-run/outlast/cmd/outlast"})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build outlast: %w\n%s", err, output)
	}
	return binary, nil
}

// Environ is the test's environment without the developer's own OUTLAST_ variables, and with some more.
func Environ(more ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "OUTLAST_") }), more...)
}

// From finds the processes whose command line or environment names something in a folder.
func From(dir string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		arguments, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline"))
		environment, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "environ"))
		if bytes.Contains(append(arguments, environment...), []byte(dir+"/")) {
			pids = append(pids, pid)
		}
	}
	return pids
}
