package ledger

import (
	"cmp"
	"context"
	"crypto/tls"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
)

// redisPatience bounds a call, as the leader decides nothing meanwhile.
const redisPatience = time.Second

//go:embed exchange.lua
var exchangeSource string

var exchange = redis.NewScript(exchangeSource)

// Redis is a ledger that processes share.
type Redis struct {
	client *redis.Client
	// name has no password.
	name string
	keys []string
}

// NewRedis takes a URL with the scheme redis, rediss or unix. With the parameter master_name, it names Sentinels.
// Nothing is dialled yet. Installations with different journals can share a server. trust, which may be nil, is for rediss.
func NewRedis(address, journalID string, trust *tls.Config) (*Redis, error) {
	// Callers get each error, and the library would print it again for every try.
	logging.Disable()
	parsed, err := url.Parse(address)
	// The library's errors would quote the part of a password that was taken for a path or a query.
	if err != nil || parsed.Scheme != "unix" && strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
		return nil, errors.New("it is not a URL; percent-encode any password in it")
	}
	prefix := "outlast:v1:{" + journalID + "}:"
	r := &Redis{name: cmp.Or(parsed.Host, parsed.Path), keys: []string{prefix + "open", prefix + "position"}}
	if !parsed.Query().Has("master_name") {
		options, err := redis.ParseURL(address)
		if err == nil {
			options.ContextTimeoutEnabled, options.DialerRetries, options.MaxRetries = true, 1, 1
			addTrust(options.TLSConfig, trust)
			r.client = redis.NewClient(options)
		}
		return r, err
	}
	options, err := redis.ParseFailoverURL(address)
	if err != nil {
		return nil, err
	}
	if options.TLSConfig != nil {
		options.TLSConfig.ServerName = "" // Each server is checked against its own name, not the first Sentinel's.
	}
	options.ContextTimeoutEnabled, options.DialerRetries, options.MaxRetries = true, 1, 1
	addTrust(options.TLSConfig, trust)
	// A silent Sentinel is left promptly only if asking it fails before the dial's own 5 seconds are over.
	options.ReadTimeout, options.WriteTimeout = redisPatience, redisPatience
	options.Dialer = redis.NewDialer(&redis.Options{DialTimeout: redisPatience, TLSConfig: options.TLSConfig})
	r.client = redis.NewFailoverClient(options)
	return r, nil
}

func addTrust(config, trust *tls.Config) {
	if config != nil && trust != nil {
		config.RootCAs, config.GetClientCertificate = trust.RootCAs, trust.GetClientCertificate
	}
}

// Close ends the connections.
func (r *Redis) Close() error { return r.client.Close() }

// These are the forms that exchange.lua reads and writes. The version in the keys covers them.
type (
	sentChange struct {
		Position string           `json:"position"`
		Settled  []string         `json:"settled,omitempty"`
		Reserve  []string         `json:"reserve,omitempty"`
		Placed   map[string]int64 `json:"placed,omitempty"`
		Probe    bool             `json:"probe,omitempty"`
	}
	storedReservation struct {
		Attempt string            `json:"attempt"`
		Job     int64             `json:"job"`
		Asked   journal.Position  `json:"asked"`
		Charges []*storev1.Charge `json:"charges,omitempty"`
		Lapses  int64             `json:"lapses"`
	}
	outcome struct {
		Reserved bool   `json:"reserved"`
		Position string `json:"position"`
	}
)

// Exchange implements Ledger.
func (r *Redis) Exchange(ctx context.Context, change Change, now time.Time) (Book, error) {
	sent := sentChange{Position: fmt.Sprintf("%020d", uint64(change.Position)), Settled: change.Settled, Placed: change.Placed, Probe: change.Probe}
	for _, made := range change.Reserve {
		text, err := json.Marshal(storedReservation{made.Attempt, made.Job, made.Asked, made.Charges, now.Add(lifetime).UnixMilli()})
		if err != nil {
			return Book{}, err
		}
		sent.Reserve = append(sent.Reserve, string(text))
	}
	text, err := json.Marshal(sent)
	if err != nil {
		return Book{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	reply, err := exchange.Run(ctx, r.client, r.keys, text, now.UnixMilli(), lifetime.Milliseconds()).StringSlice()
	if err != nil {
		return Book{}, fmt.Errorf("the Redis at %s cannot be used: %w", r.name, err)
	}
	return readBook(reply[:len(reply)-1], reply[len(reply)-1])
}

func readBook(reservations []string, last string) (book Book, err error) {
	for _, text := range reservations {
		var stored storedReservation
		if err := json.Unmarshal([]byte(text), &stored); err != nil {
			return book, err
		}
		book.Open = append(book.Open, Reservation{stored.Attempt, stored.Job, stored.Asked, stored.Charges, time.UnixMilli(stored.Lapses)})
	}
	var told outcome
	if err := json.Unmarshal([]byte(last), &told); err != nil {
		return book, err
	}
	position, err := strconv.ParseUint(cmp.Or(told.Position, "0"), 10, 64)
	book.Reserved, book.Position = told.Reserved, journal.Position(position)
	return book, err
}
