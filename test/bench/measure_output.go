package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A flood is a block of bytes that a command prints again and again, up to the trial's size in megabytes.
// The block is larger than anything that is compressed or stored as one.
type flood struct {
	name string
	// fill appends some more bytes of the block.
	fill func(block []byte, random *rand.Rand) []byte
}

const megabyte, floodBlock = 1_000_000, 10 // the block is in megabytes

var (
	ordinaryLines = flood{"lines", func(block []byte, random *rand.Rand) []byte {
		return fmt.Appendf(block, "2030-01-02T03:04:05.%06dZ INFO request=%016x copied /srv/data/%08x.dat in %d ms\n",
			random.IntN(1e6), random.Uint64(), random.Uint32(), random.IntN(1000))
	}}
	oneLine     = flood{"one line", func(block []byte, random *rand.Rand) []byte { return fmt.Appendf(block, "%x ", random.Uint64()) }}
	randomBytes = flood{"random bytes", func(block []byte, random *rand.Rand) []byte { return append(block, byte(random.Uint32())) }}
)

func (f flood) blocks(megabytes int) [][]byte {
	var block []byte
	size := min(megabytes, floodBlock)
	for random := rand.New(rand.NewPCG(1, 2)); len(block) < size*megabyte; {
		block = f.fill(block, random)
	}
	return slices.Repeat([][]byte{block[:size*megabyte]}, megabytes/size)
}

// stored is the speed from launch to final status. The floor writes the bytes from memory to a file, and syncs it once.
func (f flood) stored(ctx context.Context, t *trial) error {
	blocks := f.blocks(t.size)
	store := func() error { return writeAndSync(filepath.Join(t.box.dir, f.name), blocks) }
	var id int64
	if t.outlast != nil {
		if err := defineFlood(ctx, t, blocks); err != nil {
			return err
		}
		store = func() (err error) {
			if id, err = t.outlast.launchTemplate(ctx, "flood"); err != nil {
				return err
			}
			return t.outlast.watch(ctx, id)
		}
	}
	began := time.Now()
	if err := store(); err != nil {
		return err
	}
	t.record(f.name+" (MB/s)", megabytesIn(blocks)/time.Since(began).Seconds())
	if t.outlast == nil {
		return nil
	}
	t.record("up's peak after "+f.name+" (MiB)", peakMemory(t.outlast.up.Process.Pid))
	return checkOutput(ctx, t.outlast, id, blocks)
}

// followed is the speed until `outlast launch --follow` has printed it all.
func (f flood) followed(ctx context.Context, t *trial) error {
	if t.outlast == nil {
		return nil
	}
	blocks := f.blocks(t.size)
	if err := defineFlood(ctx, t, blocks); err != nil {
		return err
	}
	screen := &screen{client: exec.CommandContext(ctx, *outlastProgram, "launch", "flood", "--follow")}
	screen.client.Env, screen.client.Stdout = t.outlast.env, screen
	began := time.Now()
	if err := screen.client.Run(); err != nil {
		return fmt.Errorf("launch --follow: %w", err)
	}
	t.record(f.name+", followed (MB/s)", megabytesIn(blocks)/time.Since(began).Seconds())
	if want := len(blocks) * len(blocks[0]); screen.bytes != want {
		return fmt.Errorf("launch --follow printed %d bytes of %d", screen.bytes, want)
	}

	processes, err := descendants()
	var supervisor float64
	for _, process := range processes {
		if process.PID != t.outlast.up.Process.Pid {
			supervisor = max(supervisor, peakMemory(process.PID))
		}
	}
	t.record("up's peak, followed (MiB)", peakMemory(t.outlast.up.Process.Pid))
	t.record("supervisor's peak (MiB)", supervisor)
	t.record("follower's peak (MiB)", screen.peak)
	return err
}

// A screen counts what a client prints. It also reads the client's peak memory, which is gone once that has ended.
type screen struct {
	client *exec.Cmd
	bytes  int
	peak   float64
}

func (s *screen) Write(data []byte) (int, error) {
	if s.bytes/megabyte != (s.bytes+len(data))/megabyte {
		s.peak = max(s.peak, peakMemory(s.client.Process.Pid))
	}
	s.bytes += len(data)
	return len(data), nil
}

// peakMemory is the most that a process has had resident, in MiB, or 0 if it has ended.
func peakMemory(pid int) float64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus()
	return float64(status.VmHWM) / mebibyte
}

func megabytesIn(blocks [][]byte) float64 { return float64(len(blocks)*len(blocks[0])) / megabyte }

func writeAndSync(path string, blocks [][]byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, block := range blocks {
		if _, err := file.Write(block); err != nil {
			return err
		}
	}
	return file.Sync()
}

func defineFlood(ctx context.Context, t *trial, blocks [][]byte) error {
	path := filepath.Join(t.box.dir, "block")
	if err := writeAndSync(path, blocks[:1]); err != nil {
		return err
	}
	_, err := t.outlast.catalog.Apply(ctx, &v1.ApplyRequest{Documents: []*v1.Document{{Definition: &v1.Definition{
		Name: "flood", Spec: &v1.Definition_JobTemplate{JobTemplate: &v1.JobTemplate{
			Command: append([]string{"cat"}, slices.Repeat([]string{path}, len(blocks))...),
		}},
	}}}})
	return err
}

func (c *outlastClient) launchTemplate(ctx context.Context, name string) (id int64, err error) {
	launched, err := c.jobs.LaunchJob(ctx, &v1.LaunchJobRequest{Template: name})
	return launched.GetJob().GetId(), err
}

// checkOutput reads a job's output back.
func checkOutput(ctx context.Context, c *outlastClient, id int64, blocks [][]byte) error {
	want, got := sha256.New(), sha256.New()
	for _, block := range blocks {
		want.Write(block)
	}
	stream, err := c.jobs.ReadOutput(ctx, &v1.ReadOutputRequest{Id: id})
	for err == nil {
		var response *v1.ReadOutputResponse
		response, err = stream.Recv()
		got.Write(response.GetData())
	}
	switch {
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("read the output of job %d: %w", id, err)
	case !slices.Equal(want.Sum(nil), got.Sum(nil)):
		return fmt.Errorf("the output of job %d is not what it printed", id)
	}
	return nil
}
