package throttle

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// world is the records, on a clock that only the test moves. Like the catalog, it removes those that have lapsed.
type world struct {
	records map[string]*storev1.LoginFailures
	now     time.Time
	hash    []byte
}

func newWorld() *world {
	return &world{records: map[string]*storev1.LoginFailures{}, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func (w *world) Get(key string) *storev1.LoginFailures           { return w.records[key] }
func (w *world) Put(key string, failures *storev1.LoginFailures) { w.records[key] = failures }

func (w *world) pass(span time.Duration) {
	w.now = w.now.Add(span)
	for key, failures := range w.records {
		if !w.now.Before(Lapses(failures)) {
			delete(w.records, key)
		}
	}
}

func (w *world) fail(name, address string) time.Duration {
	return WithPassword(w, name, w.hash, address, w.now).Begin(w, w.now)
}

func (w *world) logIn(name, address string) time.Duration {
	try := WithPassword(w, name, w.hash, address, w.now)
	wait := try.Begin(w, w.now)
	if wait == 0 {
		try.Succeed(w, w.now)
	}
	return wait
}

func TestTheWaitDoublesUpToItsLongestAndIsForgotten(t *testing.T) {
	w := newWorld()
	for range 5 {
		require.Zero(t, w.fail("operator", "a"))
	}
	var waits []int
	for range 11 {
		wait := w.fail("operator", "a")
		require.Equal(t, wait, w.logIn("operator", "a"), "the right password waits too, and a refusal adds nothing")
		waits = append(waits, int(wait.Seconds()))
		w.pass(wait)
		require.Zero(t, w.fail("operator", "a"))
	}
	assert.Equal(t, []int{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 900}, waits)
	w.pass(8 * time.Hour)
	assert.Empty(t, w.records)
}

func TestOneAddressNeverKeepsAUserAtAnotherWaiting(t *testing.T) {
	w, guesses := newWorld(), 0
	for end := w.now.Add(24 * time.Hour); w.now.Before(end); {
		wait := w.fail("operator", "stranger")
		if wait == 0 {
			guesses++
			require.Zero(t, w.logIn("operator", fmt.Sprint("new place ", guesses)))
		}
		w.pass(wait)
	}
	assert.Less(t, guesses, 120)
}

func TestManyAddressesShareANamesLimitButNotAFamiliarOne(t *testing.T) {
	w := newWorld()
	require.Zero(t, w.logIn("operator", "desk"))
	for i := range 20 {
		require.Zero(t, w.fail("operator", fmt.Sprint(i)))
	}
	for i := range 100 {
		wait := w.fail("operator", "yet another")
		require.Positive(t, wait)
		require.LessOrEqual(t, wait, time.Minute)
		require.Zero(t, w.logIn("operator", "desk"))
		require.Zero(t, w.logIn("auditor", "elsewhere"))
		w.pass(wait)
		require.Zero(t, w.fail("operator", fmt.Sprint("more ", i)))
	}
	w.hash = []byte("a new password")
	assert.Zero(t, w.logIn("operator", "yet another"))
}

func TestAnAccountDoesNotClearItsAddressesFailures(t *testing.T) {
	w := newWorld()
	for i := range 20 {
		require.Zero(t, w.logIn(fmt.Sprint("colleague", i), "office"))
		require.Zero(t, w.fail(fmt.Sprint("guess", i), "office"))
	}
	assert.Equal(t, time.Second, w.fail("another guess", "office"))
	assert.Zero(t, w.logIn("colleague0", "office"))
	assert.Zero(t, WithCode(w, "office", w.now).Begin(w, w.now), "passwords do not hold up OIDC")
}

func TestAFamiliarAddressHasItsOwnLimit(t *testing.T) {
	w := newWorld()
	require.Zero(t, w.logIn("operator", "desk"))
	for range 5 {
		require.Zero(t, w.fail("operator", "desk"))
	}
	assert.Equal(t, time.Second, w.logIn("operator", "desk"))
	w.pass(31 * 24 * time.Hour)
	assert.Empty(t, w.records)
}

func TestCodesAreCountedByAddress(t *testing.T) {
	w := newWorld()
	WithCode(w, "office", w.now).Succeed(w, w.now)
	for address, familiar := range map[string]bool{"office": true, "elsewhere": false} {
		for range 20 {
			require.Zero(t, WithCode(w, address, w.now).Begin(w, w.now))
		}
		try := WithCode(w, address, w.now)
		assert.Equal(t, time.Second, try.Begin(w, w.now))
		assert.Equal(t, familiar, try.Familiar)
	}
}

func TestAddress(t *testing.T) {
	proxies := []string{"10.0.0.0/24", "2001:db8:ffff::1"}
	for want, hops := range map[string][]string{
		"192.0.2.1":         {"198.51.100.1", "192.0.2.1:4000"},
		"192.0.2.2":         {"198.51.100.1", " 192.0.2.2", " 10.0.0.8", "[::ffff:10.0.0.7]:4000"},
		"192.0.2.3":         {"192.0.2.3:50", "2001:db8:ffff::1"},
		"10.0.0.7":          {"192.0.2.4", "unknown", "10.0.0.7"},
		"2001:db8:1:2::/64": {"2001:db8:1:2:3:4:5:6"},
		"fe80::/64":         {"[fe80::1%eth0]:4000"},
	} {
		assert.Equal(t, want, Address(hops, proxies))
	}
	assert.Equal(t, "10.0.0.7", Address([]string{"192.0.2.1", "10.0.0.7"}, nil))
}
