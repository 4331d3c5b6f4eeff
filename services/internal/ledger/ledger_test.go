package ledger

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/testbed/redisproc"
)

// opener returns a new, empty ledger, as two replicas have it.
type opener func(*testing.T) (one, other Ledger)

func TestContractOfMemory(t *testing.T) {
	testContract(t, func(*testing.T) (Ledger, Ledger) {
		shared := NewMemory()
		return shared, shared
	})
}

func TestContractOfRedis(t *testing.T) {
	server := redisproc.Start(t)
	testContract(t, func(t *testing.T) (Ledger, Ledger) { return dial(t, server.URL()), dial(t, server.URL()) })
}

func dial(t *testing.T, url string) *Redis {
	r, err := NewRedis(url, t.Name(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

var start = time.Unix(1_800_000_000, 0)

// reserving asks for half of the counter "tight" for each attempt.
func reserving(attempts ...string) (change Change) {
	for _, attempt := range attempts {
		charges := []*storev1.Charge{{Counter: "free", Amount: 5}, {Counter: "tight", Amount: 2, Limit: 4}}
		change.Reserve = append(change.Reserve, Reservation{Attempt: attempt, Charges: charges})
	}
	return change
}

func exchanged(t *testing.T, l Ledger, change Change, now time.Time) Book {
	book, err := l.Exchange(t.Context(), change, now)
	assert.NoError(t, err)
	return book
}

func (b Book) attempts() (attempts []string) {
	for _, r := range b.Open {
		attempts = append(attempts, r.Attempt)
	}
	slices.Sort(attempts)
	return attempts
}

func testContract(t *testing.T, open opener) {
	t.Run("all or none, and each once", func(t *testing.T) {
		l, other := open(t)
		assert.True(t, exchanged(t, l, reserving("a"), start).Reserved)
		book := exchanged(t, other, reserving("b", "c"), start)
		assert.False(t, book.Reserved)
		assert.Equal(t, []string{"a"}, book.attempts(), "a refusal undoes the approvals before it")
		for range 2 {
			assert.True(t, exchanged(t, other, reserving("a", "b"), start).Reserved)
		}
		assert.False(t, exchanged(t, l, reserving("c"), start).Reserved)
	})

	t.Run("what the journal shows counts too", func(t *testing.T) {
		l, _ := open(t)
		change := reserving("a")
		change.Placed = map[string]int64{"free": 1000, "tight": 3}
		assert.False(t, exchanged(t, l, change, start).Reserved)
		change.Placed["tight"] = 2
		assert.True(t, exchanged(t, l, change, start).Reserved)
	})

	t.Run("a replica that has not read of a settled attempt reserves nothing", func(t *testing.T) {
		l, other := open(t)
		const far = journal.Position(math.MaxUint64 - 1)
		exchanged(t, l, reserving("a", "b"), start)
		exchanged(t, l, Change{Position: far, Settled: []string{"a"}}, start)
		late := reserving("c")
		late.Position, late.Settled = far-1, []string{"b"}
		assert.Equal(t, Book{Position: far}, exchanged(t, other, late, start))
		late.Position = far
		assert.True(t, exchanged(t, other, late, start).Reserved)
	})

	t.Run("a reservation lapses", func(t *testing.T) {
		l, _ := open(t)
		exchanged(t, l, reserving("a"), start)
		exchanged(t, l, reserving("b"), start.Add(time.Second))
		assert.Equal(t, []string{"a", "b"}, exchanged(t, l, Change{}, start.Add(lifetime-time.Millisecond)).attempts())
		assert.Equal(t, []string{"b", "c"}, exchanged(t, l, reserving("c"), start.Add(lifetime)).attempts())
	})

	t.Run("a reservation comes back as it was made", func(t *testing.T) {
		l, other := open(t)
		made := Reservation{Attempt: "a", Job: math.MaxInt64, Asked: math.MaxUint64, Charges: []*storev1.Charge{
			{Counter: "node/\"ü\" }\\\n", Amount: math.MaxInt32, Limit: math.MaxInt32}, {Counter: "nothing"},
		}}
		exchanged(t, l, Change{Reserve: []Reservation{made}}, start)
		made.Lapses = start.Add(lifetime)
		assert.EqualExportedValues(t, []Reservation{made}, exchanged(t, other, Change{}, start).Open)
	})

	t.Run("racers never pass a limit", func(t *testing.T) {
		one, other := open(t)
		var won atomic.Int32
		var racers sync.WaitGroup
		for i := range 16 {
			racers.Go(func() {
				if exchanged(t, []Ledger{one, other}[i%2], reserving(fmt.Sprint(i)), start).Reserved {
					won.Add(1)
				}
			})
		}
		racers.Wait()
		assert.EqualValues(t, 2, won.Load())
	})

	t.Run("replicas that lag in the journal never pass a limit", func(t *testing.T) {
		l, _ := open(t)
		lagging(t, l)
	})
}

// lagging has replicas reserve one counter by their own, older, states of a journal.
func lagging(t *testing.T, l Ledger) {
	const limit = 3
	random := rand.New(rand.NewPCG(1, 2))
	// Each state of the journal says of each attempt that it has seen whether that still runs.
	states, inFlight, read, granted := []map[string]bool{{}}, []string{}, make([]int, 3), 0
	running := func(state map[string]bool) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(state)), func(attempt string) bool { return !state[attempt] })
	}
	write := func(attempt string, runs bool) {
		states = append(states, maps.Clone(states[len(states)-1]))
		states[len(states)-1][attempt] = runs
	}
	for step := range 2000 {
		replica, runs := random.IntN(len(read)), running(states[len(states)-1])
		switch action := random.IntN(5); {
		case action == 0 && len(inFlight) > 0:
			write(inFlight[0], true)
			inFlight = inFlight[1:]
		case action == 1 && len(runs) > 0:
			write(runs[0], false)
		case action == 2:
			read[replica] += random.IntN(len(states) - read[replica])
		default:
			state, attempt := states[read[replica]], fmt.Sprint(step)
			change := Change{
				Position: journal.Position(read[replica]), Placed: map[string]int64{"c": int64(len(running(state)))},
				Reserve: []Reservation{{Attempt: attempt, Charges: []*storev1.Charge{{Counter: "c", Amount: 1, Limit: limit}}}},
			}
			for _, open := range exchanged(t, l, Change{}, start).attempts() {
				if _, seen := state[open]; seen {
					change.Settled = append(change.Settled, open)
				}
			}
			if exchanged(t, l, change, start).Reserved {
				inFlight, granted = append(inFlight, attempt), granted+1
				require.LessOrEqual(t, len(runs)+len(inFlight), limit, "at step %d", step)
			}
		}
	}
	assert.Greater(t, granted, 50)
}
