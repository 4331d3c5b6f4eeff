// Package throttle decides when a login may be tried, from those that have failed.
//
// A try is counted as failed before its password is looked at, and is given back if it succeeds. So tries that are
// made at once cannot all pass as the first.
package throttle

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// A rule lets some failures pass. The wait after the last of them is a second, and doubles with each further one.
type rule struct {
	free    int
	longest time.Duration
	// forgives is how often the count goes down by one.
	forgives time.Duration
}

var (
	// One address gets so few tries at a name that it alone never makes perName wait.
	perPair    = rule{free: 5, longest: 15 * time.Minute, forgives: 30 * time.Minute}
	perName    = rule{free: 20, longest: time.Minute, forgives: 5 * time.Minute}
	perAddress = rule{free: 20, longest: 5 * time.Minute, forgives: 5 * time.Minute}
)

const (
	// doublings reach every rule's longest wait, so no count need go higher.
	doublings   = 10
	familiarFor = 30 * 24 * time.Hour
)

// Records holds the counts. Get returns nil for one that is not there.
type Records interface {
	Get(key string) *storev1.LoginFailures
	Put(key string, failures *storev1.LoginFailures)
}

type counter struct {
	rule
	key string
}

func (r rule) of(parts ...string) counter {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return counter{r, fmt.Sprintf("%x", sum[:16])}
}

// A Try is one login, and the counts that it adds to.
type Try struct {
	// Familiar says that such a login has succeeded lately from this address.
	Familiar bool
	// own is the count that a success clears.
	own counter
	// shared are those that others' failures add to as well.
	shared []counter
}

// WithPassword is a try at a name, whose password has this hash or none. A new password thus starts with new counts.
//
// From an address where the user has logged in lately, only failures for that name from there count. So strangers
// elsewhere cannot keep them out, however many they are.
func WithPassword(records Records, name string, hash []byte, address string, now time.Time) Try {
	try := perPair.of("pair", name, string(hash), address).try(records, now)
	if !try.Familiar {
		try.shared = []counter{perName.of("name", name, string(hash)), perAddress.of("address", address)}
	}
	return try
}

// WithCode is a try with a code from the OIDC provider. A code cannot be guessed, so this only spares provider and journal.
func WithCode(records Records, address string, now time.Time) Try {
	return perAddress.of("code", address).try(records, now)
}

func (c counter) try(records Records, now time.Time) Try {
	return Try{Familiar: now.Before(records.Get(c.key).GetFamiliarUntil().AsTime()), own: c}
}

// Begin counts the try as failed. Or it counts nothing, and returns how long the try must wait.
func (t Try) Begin(records Records, now time.Time) (wait time.Duration) {
	counters := append([]counter{t.own}, t.shared...)
	for _, c := range counters {
		wait = max(wait, records.Get(c.key).GetNotBefore().AsTime().Sub(now))
	}
	if wait > 0 {
		return wait
	}
	for _, c := range counters {
		records.Put(c.key, c.add(records.Get(c.key), now))
	}
	return 0
}

func (r rule) add(before *storev1.LoginFailures, now time.Time) *storev1.LoginFailures {
	owed := min(max(before.GetForgiven().AsTime().Sub(now), 0)+r.forgives, time.Duration(r.free+doublings)*r.forgives)
	after := &storev1.LoginFailures{Forgiven: timestamppb.New(now.Add(owed)), FamiliarUntil: before.GetFamiliarUntil()}
	if count := int((owed + r.forgives - 1) / r.forgives); count >= r.free {
		after.NotBefore = timestamppb.New(now.Add(min(time.Second<<(count-r.free), r.longest)))
	}
	return after
}

// Succeed takes back what Begin counted. It leaves others' failures, or whoever has an account could clear those of their address.
func (t Try) Succeed(records Records, now time.Time) {
	for _, c := range t.shared {
		if failures := records.Get(c.key); failures != nil {
			records.Put(c.key, &storev1.LoginFailures{Forgiven: timestamppb.New(failures.Forgiven.AsTime().Add(-c.forgives))})
		}
	}
	records.Put(t.own.key, &storev1.LoginFailures{FamiliarUntil: timestamppb.New(now.Add(familiarFor))})
}

// Lapses is when a record no longer has any effect.
func Lapses(f *storev1.LoginFailures) time.Time {
	return slices.MaxFunc([]time.Time{f.GetForgiven().AsTime(), f.GetNotBefore().AsTime(), f.GetFamiliarUntil().AsTime()}, time.Time.Compare)
}
