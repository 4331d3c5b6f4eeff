package journal

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
)

type verb string

const (
	verbGet       verb = "get"
	verbReadBoth  verb = "read both"
	verbPut       verb = "put"
	verbDelete    verb = "delete"
	verbCreate    verb = "create"
	verbSwapIf    verb = "compare and set"
	verbIncrement verb = "increment"
	verbExchange  verb = "exchange"
	verbSnapshot  verb = "snapshot"
)

// pair is two records that transactions use together. 0 stands for an absent record.
type pair [2]int64

type operation struct {
	ID         int
	Verb       verb
	Pair, Side int
	Old, New   int64
	// Large makes the transaction larger than a message.
	Large bool
	// Timeout, if set, is so short that the outcome is likely to be unknown.
	Timeout time.Duration
}

// run is what an operation means. It returns the values that it read.
func (o operation) run(get func(side int) int64, set func(side int, value int64)) (seen pair) {
	switch o.Verb {
	case verbPut:
		set(o.Side, o.New)
	case verbDelete:
		set(o.Side, 0)
	case verbReadBoth:
		seen = pair{get(0), get(1)}
	case verbExchange:
		seen = pair{get(0), get(1)}
		set(0, seen[1])
		set(1, seen[0])
	default:
		value := get(o.Side)
		seen[o.Side] = value
		if o.Verb == verbIncrement {
			set(o.Side, value+1)
		} else if o.Verb == verbCreate && value == 0 || o.Verb == verbSwapIf && value == o.Old {
			set(o.Side, o.New)
		}
	}
	return seen
}

type answer struct {
	ID             int
	Seen           pair
	Wrote, Unknown bool
	// Position is how far the worker had read when it answered.
	Position Position
}

// receipts hold, by operation, what a transaction read. They tell afterwards which were applied.
var receipts = tableOf[*structpb.ListValue]("receipt")

func perform(j *Journal, o operation) (a answer, err error) {
	ctx := context.Background()
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	name := func(side int) string { return strconv.Itoa(2*o.Pair + side) }
	switch o.Verb {
	case verbSnapshot:
		_, err := j.Snapshot(ctx, disk.NewWork)
		return a, err
	case verbGet:
		err := j.Sync(ctx)
		a.Seen[o.Side] = numbers.Get(j, name(o.Side)).GetValue()
		return a, err
	}
	err = j.Update(ctx, func(tx *Tx) error {
		a.Wrote = false
		a.Seen = o.run(func(side int) int64 { return numbers.Get(tx, name(side)).GetValue() }, func(side int, value int64) {
			if a.Wrote = true; value == 0 {
				numbers.Delete(tx, name(side))
			} else {
				numbers.Put(tx, name(side), wrapperspb.Int64(value))
			}
		})
		if a.Wrote {
			seen := []*structpb.Value{structpb.NewNumberValue(float64(a.Seen[0])), structpb.NewNumberValue(float64(a.Seen[1]))}
			receipts.Put(tx, strconv.Itoa(o.ID), &structpb.ListValue{Values: seen})
			if o.Large {
				files.Put(tx, "ballast", wrapperspb.Bytes(make([]byte, maxMessage)))
			}
		}
		return nil
	})
	return a, err
}

const workerVariable = "JOURNAL_TEST_WORKER"

type workerSettings struct {
	URL      string
	Replicas int
	KeepsAll bool
}

// workerMain, in a process that startWorker began, performs the operations on standard input, all
// at once. It exits on any failure of the journal.
func workerMain() {
	encoded := os.Getenv(workerVariable)
	if encoded == "" {
		return
	}
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	var settings workerSettings
	must(json.Unmarshal([]byte(encoded), &settings))
	b, err := bus.Connect(settings.URL, settings.Replicas, quiet)
	for ; err != nil; b, err = bus.Connect(settings.URL, settings.Replicas, quiet) {
		bus.Pause(context.Background())
	}
	options := Options{Log: slog.Default()}
	if !settings.KeepsAll {
		options.Kinds = []Kind{numbers}
	}
	j, err := Open(context.Background(), b, options)
	must(err)

	var writing sync.Mutex
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var o operation
		must(in.Decode(&o))
		go func() {
			a, err := perform(j, o)
			a.ID, a.Position, a.Unknown = o.ID, j.Position(), err != nil
			if !errors.Is(err, context.DeadlineExceeded) {
				must(err)
			}
			writing.Lock()
			defer writing.Unlock()
			must(out.Encode(a))
		}()
	}
}

// worker is the test's end of a process with a journal of its own.
type worker struct {
	process *os.Process
	in      io.Writer
	gone    chan struct{}
	waiting sync.Map
}

// startWorker fails the test if the worker ends other than by kill.
func startWorker(s *site, keepsAll bool) *worker {
	settings, err := json.Marshal(workerSettings{s.URL(), s.servers, keepsAll})
	require.NoError(s.t, err)
	self, err := os.Executable()
	require.NoError(s.t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), workerVariable+"="+string(settings))
	cmd.Stderr = s.t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	in, err := cmd.StdinPipe()
	require.NoError(s.t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, cmd.Start())

	w := &worker{process: cmd.Process, in: in, gone: make(chan struct{})}
	s.t.Cleanup(w.kill)
	go func() {
		defer close(w.gone)
		for answers := json.NewDecoder(out); ; {
			var a answer
			if answers.Decode(&a) != nil {
				break
			}
			waiter, _ := w.waiting.LoadAndDelete(a.ID)
			waiter.(chan answer) <- a
		}
		if err := cmd.Wait(); cmd.ProcessState.Exited() {
			s.t.Errorf("a worker stopped by itself: %v", err)
		}
	}()
	return w
}

func (w *worker) call(o operation) answer {
	answered := make(chan answer, 1)
	w.waiting.Store(o.ID, answered)
	// This fails only if the worker is gone.
	_ = json.NewEncoder(w.in).Encode(o)
	select {
	case a := <-answered:
		return a
	case <-w.gone:
		return answer{ID: o.ID, Unknown: true}
	}
}

func (w *worker) kill() {
	_ = w.process.Kill()
	<-w.gone
}
