package procs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// Signal sends a signal. After SIGSTOP it waits until that has taken effect: a process's other threads run on until
// one of them is scheduled to take it.
func Signal(pid int, signal syscall.Signal) error {
	if err := syscall.Kill(pid, signal); err != nil || signal != syscall.SIGSTOP {
		return err
	}
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		if threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)); !slices.ContainsFunc(threads, mayRun) {
			return nil
		}
	}
	return fmt.Errorf("process %d does not stop", pid)
}

func mayRun(statFile string) bool {
	stat, _ := os.ReadFile(statFile)
	// The state follows the program's name, which is in brackets.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	return len(fields) > 0 && !bytes.ContainsAny(fields[0], "TtZX")
}
