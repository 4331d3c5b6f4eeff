package bus

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	leastMajor, leastMinor = 2, 15
	// MaxMessage is the largest that Outlast sends, and NATS's default max_payload.
	MaxMessage = 1 << 20
)

// ErrUnfit matches the refusal of a server whose version or settings do not do for Outlast. Waiting will not help.
var ErrUnfit = errors.New("this NATS server cannot serve Outlast")

type unfitError string

func (e unfitError) Error() string { return string(e) }
func (e unfitError) Unwrap() error { return ErrUnfit }

// LeastVersion is the oldest NATS that will do.
func LeastVersion() string { return fmt.Sprintf("%d.%d", leastMajor, leastMinor) }

// TooOld reports whether a server's version is before LeastVersion. One that is no number is not.
func TooOld(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && slices.Compare([]int{major, minor}, []int{leastMajor, leastMinor}) < 0
}

// checkServer refuses a server that would seem to work, until a job prints much or a service restarts.
func checkServer(conn *nats.Conn) error {
	// An account's own max_payload is told only after the handshake.
	if err := conn.Flush(); err != nil {
		return err
	}
	switch version := conn.ConnectedServerVersion(); {
	case TooOld(version):
		return unfitError(fmt.Sprintf("NATS at %s is version %s, and Outlast needs %s or later; upgrade it (a distribution's package may be too old)",
			conn.ConnectedAddr(), version, LeastVersion()))
	case conn.MaxPayload() < MaxMessage:
		return unfitError(fmt.Sprintf("NATS at %s takes messages of at most %d bytes, and Outlast needs %d; raise max_payload to 1MB, for the server and for the account",
			conn.ConnectedAddr(), conn.MaxPayload(), MaxMessage))
	}
	return nil
}

var errNoCluster = &jetstream.APIError{ErrorCode: 10074}

// lastingRefusals come from the settings of the server or the account. Others pass, as with an election or a race to create.
var lastingRefusals = []jetstream.ErrorCode{
	10027, // max_streams
	10052, // an invalid configuration, such as too many replicas
	10065, // another stream has the subjects
	10113, // max_bytes_required
	10120, // no tier for that many replicas
}

// explainUnfit returns nil if another try at opening a stream may succeed.
func (b *Bus) explainUnfit(name string, err error) error {
	hasJetStream, _ := b.Conn.ConnectedServerJetStream()
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, nats.ErrNoResponders) && !hasJetStream && b.Conn.IsConnected(),
		errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return unfitError("the NATS server has no JetStream; start it with JetStream on and sync_interval: always")
	case errors.Is(err, errNoCluster):
		return unfitError("the NATS server is not part of a cluster, so it can keep only one copy of a stream; ask for 1 replica")
	case refused && slices.Contains(lastingRefusals, refusal.ErrorCode):
		return unfitError(fmt.Sprintf("NATS refuses to create %s: %s; check --nats-replicas, and give Outlast an account of its own, as in docs/services.md", name, refusal.Description))
	}
	return nil
}
