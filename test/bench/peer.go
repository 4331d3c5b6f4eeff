package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"text/template"
)

// peerEnvironment has Go collect garbage less often, which makes both peers faster but larger.
func (s *sandbox) peerEnvironment() []string {
	if s.lean {
		return nil
	}
	return []string{"GOGC=400"}
}

// installed returns the folder of a package's programs under bin/tools. If the program is not there yet,
// it runs the command that install gives for the package's folder.
func installed(name, program string, install func(prefix string) *exec.Cmd) (string, error) {
	prefix, err := filepath.Abs(filepath.Join("bin", "tools", name))
	if err != nil {
		return "", err
	}
	bin := filepath.Join(prefix, "bin")
	if _, err := os.Stat(filepath.Join(bin, program)); err == nil {
		return bin, nil
	}
	fmt.Fprintln(os.Stderr, "installing", prefix)
	if err := runQuietly(install(prefix)); err != nil {
		return "", fmt.Errorf("put %s in %s, or leave its system out of -systems; installing it failed: %w", program, bin, err)
	}
	return bin, nil
}

func fromCondaForge(ctx context.Context, name, version, program string) (bin string, err error) {
	return installed(name+"-"+version, program, func(prefix string) *exec.Cmd {
		return exec.CommandContext(ctx, "micromamba", "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", name+"="+version)
	})
}

// unprivileged makes a command that root starts an ordinary user, in a user namespace in which it still owns its files.
func unprivileged(cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getegid(), Size: 1}},
		}
	}
	return cmd
}

// peerSettings fill in the template of a peer's configuration.
type peerSettings struct {
	Dir   string
	Ports []string
	Slots int
}

// writeConfig returns the path of the new file.
func (s *sandbox) writeConfig(name, text string, ports []string) (string, error) {
	var filled strings.Builder
	if err := template.Must(template.New(name).Parse(text)).Execute(&filled, peerSettings{s.dir, ports, slots}); err != nil {
		return "", err
	}
	path := filepath.Join(s.dir, name)
	return path, os.WriteFile(path, []byte(filled.String()), 0o600)
}
