package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// hardware describes the machine, and how long a small synced write takes in a folder.
func hardware(dir string) (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	model := runtime.GOARCH
	if cpus, _ := proc.CPUInfo(); len(cpus) > 0 && cpus[0].ModelName != "" {
		model = cpus[0].ModelName
	}
	var (
		info   unix.Sysinfo_t
		kernel unix.Utsname
	)
	if err := errors.Join(unix.Sysinfo(&info), unix.Uname(&kernel)); err != nil {
		return "", err
	}
	sync, err := syncTime(dir)
	if err != nil {
		return "", fmt.Errorf("%w; give -dir a folder that can be written to", err)
	}
	return fmt.Sprintf("%d cores of %s, %.0f GiB, Linux %s, %s; a synced write of 4 KiB takes %s ms",
		runtime.NumCPU(), model, float64(info.Totalram)*float64(info.Unit)/(1<<30),
		unix.ByteSliceToString(kernel.Release[:]), runtime.Version(), rounded(sync)), nil
}

// syncTime is a median, in milliseconds.
func syncTime(dir string) (float64, error) {
	file, err := os.CreateTemp(dir, "bench-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	var times []time.Duration
	write := timed(&times, func() error {
		_, err := file.Write(make([]byte, 4096))
		return errors.Join(err, file.Sync())
	})
	for err == nil && len(times) < 100 {
		err = write()
	}
	return medianMilliseconds(times), err
}
