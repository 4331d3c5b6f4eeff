package chaos

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/outlast-run/outlast/internal/testbed/procs"
)

func nothingLeft(a *audit) {
	for _, l := range a.launches {
		same := func(then, now trace) bool { return then.last == now.last }
		if now := a.marks.of(l.request); !slices.EqualFunc(l.traces, now, same) {
			a.failf("%s had ended with the marks %+v, and its jobs went on to %+v", l, l.traces, now)
		}
	}
	for _, pid := range procs.From(a.dir) {
		if environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); bytes.Contains(environment, []byte("OUTLAST_JOB_ID=")) {
			command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			a.failf("process %d of a job still runs: %q", pid, command)
		}
	}
	var left []string
	if !eventually(patience, func() bool {
		left, _ = filepath.Glob(a.path("node-*/attempts/*"))
		return len(left) == 0
	}) {
		a.failf("these directories remain: %v", left)
	}
}

// fillFleet proves that no reservation or lock is left, by running as many jobs at once as the nodes, the
// group and the locks allow. Each placement replica counts for itself, so each must do it alone.
func (s *site) fillFleet() {
	for _, alone := range s.of("placement") {
		others := slices.DeleteFunc(s.of("placement"), func(p *part) bool { return p == alone })
		for _, absent := range others {
			absent.signal(syscall.SIGSTOP)
		}
		release := make(chan time.Time)
		var held []*launch
		for _, batch := range []struct {
			template string
			size     int
		}{{"narrow-filler", narrowLimit}, {"one-filler", locks["one"]}, {"two-filler", locks["two"]}, {"filler", agents * nodeCapacity}} {
			for range min(batch.size, agents*nodeCapacity-len(held)) {
				held = append(held, s.hold(batch.template, release))
			}
			waiting := slices.Clone(held)
			if !eventually(patience, func() bool {
				waiting = slices.DeleteFunc(waiting, func(l *launch) bool { return len(s.marks.of(l.request)) > 0 })
				return len(waiting) == 0
			}) {
				s.problem("nothing left", "through %s alone, there should be room for %d jobs, but these did not start: %v", alone.name, len(held), waiting)
			}
		}
		for _, absent := range others {
			absent.signal(syscall.SIGCONT)
		}
		close(release)
		s.settle()
	}
}
