package notice

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

var epoch = time.Unix(0, 0)

func jobOf(t *testing.T, text string) *storev1.Job {
	j := &storev1.Job{}
	require.NoError(t, prototext.Unmarshal([]byte(`audience {started: "a" success: "a" error: ["a", "b"] approvals: "c"} `+text), j))
	return j
}

func TestWhatIsOwed(t *testing.T) {
	for text, want := range map[string]string{
		`status: pending`:               "",
		`status: waiting`:               "",
		`status: running started {}`:    "a:started",
		`status: successful started {}`: "a:started a:success",
		`status: error started {}`:      "a:started a:error b:error",
		`status: canceled`:              "a:error b:error",
		`status: pending earlier_attempts {summary {status: failed started {}}}`: "a:started",
		`status: pending approval {} inputs {}`:                                  "",
		`status: canceled approval {} inputs {}`:                                 "",
		`status: failed approval {decided_by: "x"} inputs {}`:                    "c:approval_denied",
		`status: pending approval {} inputs {fetched {}}`:                        "c:approval_needed",
		`status: successful approval {decided_by: "x"}`:                          "c:approval_needed c:approval_approved",
		`status: failed approval {timed_out: true}`:                              "c:approval_needed c:approval_timed_out",
		`status: canceled approval {}`:                                           "c:approval_needed c:approval_canceled",
	} {
		var owed []string
		for _, m := range Owed(jobOf(t, text), nil) {
			owed = append(owed, fmt.Sprint(m.Target.Name, ":", m.Event))
		}
		assert.Equal(t, want, strings.Join(owed, " "), text)
	}
}

func TestIDsDifferUnlessItIsARepeat(t *testing.T) {
	ids := map[string]bool{}
	for _, text := range []string{`id: 1`, `id: 2`, `id: 1 created {seconds: 1}`, `id: 1 explanation: "a repeat"`} {
		for _, m := range Owed(jobOf(t, `status: failed started {} `+text), nil) {
			ids[m.ID()] = true
		}
	}
	assert.Len(t, ids, 9)
}

func TestBackOff(t *testing.T) {
	m, told, outbox := Owed(jobOf(t, `status: running started {}`), nil)[0], &storev1.Notice{}, &storev1.Outbox{}
	var delays, pauses []string
	for now := epoch; len(delays) < 100; now = told.Deliveries[0].NextTry.AsTime() {
		Result{Message: m, Outcome: Failed, At: now, Explanation: "down"}.enter(told, outbox)
		delays = append(delays, told.Deliveries[0].NextTry.AsTime().Sub(now).String())
		pauses = append(pauses, outbox.Outage.PausedUntil.AsTime().Sub(now).String())
	}
	assert.Equal(t, "1s 2s 4s 8s 16s 32s 1m4s 2m8s 4m16s 5m0s 5m0s", strings.Join(append(delays[:10], delays[99]), " "))
	assert.Equal(t, "1s 2s 4s 8s 16s 32s 1m0s 1m0s", strings.Join(append(pauses[:7], pauses[99]), " "))

	for range 2 {
		Overdue(m, epoch.Add(patience)).enter(told, outbox)
	}
	require.Len(t, outbox.GivenUp, 1)
	assert.Equal(t, "it was not sent within 24 hours; the last try: down", outbox.GivenUp[0].Notification.Explanation)
	assert.EqualValues(t, 100, outbox.GivenUp[0].Notification.Tries)
	assert.Empty(t, Owed(m.Job, told))
}

func TestAPauseHoldsAgainstTriesThatWereOnTheirWay(t *testing.T) {
	m, outbox := Owed(jobOf(t, `status: running started {}`), nil)[0], &storev1.Outbox{}
	enter := func(r Result, after time.Duration) *storev1.Outage {
		r.Message, r.At = m, epoch.Add(after)
		r.enter(&storev1.Notice{}, outbox)
		return outbox.Outage
	}
	enter(Result{Outcome: Failed, RetryAfter: 1000 * time.Hour}, 0)
	enter(Result{Outcome: Failed}, time.Second)
	outage := enter(Result{Outcome: Sent}, time.Second)
	assert.EqualValues(t, 1, outage.Failures)
	assert.Equal(t, time.Hour, outage.PausedUntil.AsTime().Sub(epoch))
	assert.Nil(t, enter(Result{Outcome: Sent, TemplateVersion: 7}, time.Second), "the template has changed")
	enter(Result{Outcome: Failed}, 0)
	for range 30 {
		assert.Nil(t, enter(Result{Outcome: Sent}, time.Second))
	}
	assert.Len(t, outbox.Sent, listed)
	assert.EqualValues(t, 32, outbox.TotalSent)
}
