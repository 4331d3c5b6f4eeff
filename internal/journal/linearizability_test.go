package journal

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/bus"
)

var soak = flag.Duration("soak", 0, "go on checking linearizability for this long, with faults drawn at random")

const (
	workerCount      = 3
	clientsPerWorker = 3
	pairCount        = 3
	// stride is how many operations must be answered between two faults.
	stride = 60
)

func TestRacingWritersAreLinearizable(t *testing.T) {
	t.Parallel()
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprintf("%d servers", servers), func(t *testing.T) {
			t.Parallel()
			deadline := time.Now().Add(*soak)
			faults := []fault{
				(*race).repeatOldBatches, (*race).killWorker, (*race).freezeWorker, (*race).killLeader,
				(*race).repeatOldBatches, (*race).killWorker, (*race).freezeWorker, (*race).killWorker,
			}
			runRace(t, servers, 1, faults)

			// Many short histories are checked far sooner than one long one.
			faults = append(faults, (*race).killLeader, (*race).killAllServers)
			for time.Now().Before(deadline) && !t.Failed() {
				seed := rand.Uint64()
				rand.New(rand.NewPCG(seed, 0)).Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runRace(t, servers, seed, faults) })
			}
		})
	}
}

// race is clients that call workers while faults strike, and the history of their calls.
type race struct {
	*site
	bus     *bus.Bus
	random  *rand.Rand
	workers [workerCount]atomic.Pointer[worker]
	began   time.Time

	lastID, answered, snapshots atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation
}

type fault func(*race)

func runRace(t *testing.T, servers int, seed uint64, faults []fault) {
	r := &race{site: newSite(t, servers), random: rand.New(rand.NewPCG(seed, 1)), began: time.Now()}
	r.bus = r.connect()
	for i := range r.workers {
		r.replaceWorker(i)
	}
	ctx, cancel := context.WithCancel(r.ctx)
	var clients sync.WaitGroup
	stop := func() {
		cancel()
		for i := range r.workers {
			r.workers[i].Load().kill()
		}
		clients.Wait()
	}
	defer stop()
	for client := range workerCount * clientsPerWorker {
		clients.Go(func() { r.runClient(ctx, client, rand.New(rand.NewPCG(seed, uint64(2+client)))) })
	}
	clients.Go(func() {
		for bus.Pause(ctx) {
			if !r.workers[0].Load().call(operation{ID: int(r.lastID.Add(1)), Verb: verbSnapshot}).Unknown {
				r.snapshots.Add(1)
			}
		}
	})

	for _, strike := range faults {
		r.awaitProgress()
		strike(r)
	}
	// Every worker, whatever it went through, must be able to write again.
	for i := range r.workers {
		wrote := make(chan answer, 1)
		clients.Go(func() { wrote <- r.call(i, operation{Verb: verbIncrement}) })
		require.False(t, await(r.site, wrote).Unknown)
	}
	r.eventually("a snapshot", func() bool { return r.snapshots.Load() > 0 })
	r.awaitProgress()
	stop()
	r.check()
}

func (r *race) runClient(ctx context.Context, client int, random *rand.Rand) {
	verbs := []verb{verbGet, verbGet, verbReadBoth, verbPut, verbDelete, verbCreate, verbSwapIf, verbIncrement, verbIncrement, verbExchange}
	var lastSeen [pairCount]pair
	for ctx.Err() == nil {
		o := operation{Verb: verbs[random.IntN(len(verbs))], Pair: random.IntN(pairCount), Side: random.IntN(2), Large: random.IntN(200) == 0}
		o.Old = lastSeen[o.Pair][o.Side]
		if random.IntN(20) == 0 {
			o.Timeout = time.Duration(1 + random.Int64N(int64(2*time.Millisecond)))
		}
		lastSeen[o.Pair] = r.call(client, o).Seen
		// Idle moments let a call begin while its worker is behind.
		time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
	}
}

func (r *race) call(client int, o operation) answer {
	o.ID = int(r.lastID.Add(1))
	o.New = int64(o.ID) * 1000
	called := time.Since(r.began)
	a := r.workers[client%workerCount].Load().call(o)
	returned := time.Since(r.began)
	if !a.Unknown {
		r.answered.Add(1)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, porcupine.Operation{ClientId: client, Input: o, Call: int64(called), Output: a, Return: int64(returned)})
	return a
}

func (r *race) awaitProgress() {
	target := r.answered.Load() + stride
	r.eventually("more answers", func() bool {
		require.False(r.t, r.t.Failed())
		return r.answered.Load() >= target
	})
}

// replaceWorker leaves worker 0 able to take snapshots.
func (r *race) replaceWorker(i int) { r.workers[i].Store(startWorker(r.site, i == 0)) }

func (r *race) killWorker() {
	i := r.random.IntN(workerCount)
	r.workers[i].Load().kill()
	r.replaceWorker(i)
}

func (r *race) freezeWorker() {
	process := r.workers[r.random.IntN(workerCount)].Load().process
	require.NoError(r.t, process.Signal(syscall.SIGSTOP))
	r.awaitProgress()
	require.NoError(r.t, process.Signal(syscall.SIGCONT))
}

func (r *race) killLeader() {
	leader := 0
	r.eventually("a leader", func() bool {
		stream, err := r.bus.JetStream.Stream(r.ctx, Stream)
		if err == nil {
			leader, err = strconv.Atoi(stream.CachedInfo().Cluster.Leader)
		}
		return err == nil
	})
	r.Kill(leader)
	if r.servers > 1 {
		r.awaitProgress()
	}
	r.Restart(leader)
}

func (r *race) killAllServers() {
	for i := range r.servers {
		r.Kill(i)
	}
	for i := range r.servers {
		r.Restart(i)
	}
}

// repeatOldBatches stands in for resends that were held up on their way: a kill makes one only by luck.
func (r *race) repeatOldBatches() {
	for range 80 {
		r.eventually("a repeat", func() bool {
			stream, err := r.bus.JetStream.Stream(r.ctx, Stream)
			if err != nil {
				return false
			}
			last := stream.CachedInfo().State.LastSeq
			// Some come from before the horizon, and some from after.
			old, err := stream.GetMsg(r.ctx, last-r.random.Uint64N(min(last, 1<<r.random.IntN(9))))
			if err == nil {
				_, err = r.bus.JetStream.Publish(r.ctx, old.Subject, old.Data)
			}
			return err == nil
		})
	}
}

// settled gives each unanswered call its outcome. One that left no receipt had no effect, and is
// dropped. One that did took effect before any answer from a worker that had read it. A wrong
// receipt could only make the check fail.
func (r *race) settled() (history []porcupine.Operation, unanswered int) {
	j := r.open()
	for _, call := range r.history {
		a := call.Output.(answer)
		receipt, written := receipts.Get(j, strconv.Itoa(a.ID)), receipts.Version(j, strconv.Itoa(a.ID))
		if !a.Unknown {
			require.Equal(r.t, a.Wrote, receipt != nil, "whether %+v left a receipt", call.Input)
			history = append(history, call)
		} else if receipt != nil {
			call.Output = answer{Seen: pair{int64(receipt.Values[0].GetNumberValue()), int64(receipt.Values[1].GetNumberValue())}}
			call.Return = math.MaxInt64
			for _, other := range r.history {
				if other.Output.(answer).Position >= written {
					call.Return = min(call.Return, other.Return)
				}
			}
			history, unanswered = append(history, call), unanswered+1
		}
	}
	return history, unanswered
}

var pairModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byPair := map[int][]porcupine.Operation{}
		for _, call := range history {
			byPair[call.Input.(operation).Pair] = append(byPair[call.Input.(operation).Pair], call)
		}
		return slices.Collect(maps.Values(byPair))
	},
	Init: func() any { return pair{} },
	Step: func(state, input, output any) (bool, any) {
		values := state.(pair)
		seen := input.(operation).run(func(side int) int64 { return values[side] }, func(side int, value int64) { values[side] = value })
		return seen == output.(answer).Seen, values
	},
}

func (r *race) check() {
	history, unanswered := r.settled()
	r.t.Logf("%d operations, %d of them applied but unanswered; %d snapshots", len(history), unanswered, r.snapshots.Load())
	result, info := porcupine.CheckOperationsVerbose(pairModel, history, patience)
	if result == porcupine.Ok {
		return
	}
	picture, err := os.CreateTemp("", "journal-history-*.html")
	require.NoError(r.t, err)
	defer picture.Close()
	require.NoError(r.t, porcupine.Visualize(pairModel, info, picture))
	r.t.Errorf("the check of linearizability says %s; see %s", result, picture.Name())
}
