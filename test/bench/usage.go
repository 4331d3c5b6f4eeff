package main

import (
	"context"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

// descendants lists the processes under this one, parents first.
func descendants() ([]procfs.ProcStat, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	children := map[int][]procfs.ProcStat{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found, nil
}

// usage is what all the processes of a system take, without the benchmark itself.
type usage struct {
	pss float64 // MiB now; a page that several processes share counts once
	// Only the difference between two readings of these means anything. They include processes that have ended.
	cpu     time.Duration
	written uint64 // bytes sent to a disk
}

// settledUsage first waits, for ten seconds at most, until the system uses less than a fifth of a core.
func settledUsage(ctx context.Context) (usage, error) {
	const step = 250 * time.Millisecond
	now, err := readUsage()
	for waited := step; err == nil && waited <= 10*time.Second; waited += step {
		if err := pause(ctx, step); err != nil {
			return now, err
		}
		before := now
		if now, err = readUsage(); now.cpu-before.cpu < step/5 {
			break
		}
	}
	return now, err
}

func readUsage() (usage, error) {
	var reaped unix.Rusage
	if err := unix.Getrusage(unix.RUSAGE_CHILDREN, &reaped); err != nil {
		return usage{}, err
	}
	const tick, block = 10 * time.Millisecond, 512
	sum := usage{cpu: time.Duration(reaped.Utime.Nano() + reaped.Stime.Nano()), written: uint64(reaped.Oublock) * block}
	processes, err := descendants()
	for _, stat := range processes {
		sum.cpu += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		// These fail for a process that has just ended.
		process, err := procfs.NewProc(stat.PID)
		if err != nil {
			continue
		}
		if memory, err := process.ProcSMapsRollup(); err == nil {
			sum.pss += float64(memory.Pss) / mebibyte
		}
		if io, err := process.IO(); err == nil {
			sum.written += io.WriteBytes
		}
	}
	return sum, err
}
