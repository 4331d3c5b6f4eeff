package test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const namespaceRemedy = "this test mounts in a namespace of its own, which needs root or a kernel that allows user namespaces: see the sysctls " +
	"user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, or the container's seccomp profile"

// ownMounts starts a process in a mount namespace of its own. A user namespace lets anyone mount there,
// but a chroot may not have one, so there it takes root.
func ownMounts() *syscall.SysProcAttr {
	probe := exec.Command("true")
	probe.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	if probe.Run() != nil {
		return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	}
	return probe.SysProcAttr
}

// withOwnMounts runs a test again in a process that may mount.
func withOwnMounts(t *testing.T, test func()) {
	const inside = "OUTLAST_TEST_OWN_MOUNTS"
	if os.Getenv(inside) != "" {
		// This fails in a chroot that is no mount point. Its mounts may then show outside, until the test unmounts them.
		_ = syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
		test()
		return
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.SysProcAttr = cleanEnv(inside+"=1", builtVariable+"="+binary), ownMounts()
	output, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, "%v: %s", err, namespaceRemedy)
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("%v:\n%s", err, output)
	}
}
