package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/certs"
	"github.com/outlast-run/outlast/internal/seconds"
	"github.com/outlast-run/outlast/services/placement"
)

// natsFlags say how to reach a NATS server of one's own.
type natsFlags struct {
	urls, password, identityDir string
	replicas                    int
	wait                        time.Duration
}

func (f *natsFlags) register(flags *pflag.FlagSet, defaultURL string) {
	flags.StringVar(&f.urls, "nats", defaultURL, "the `URL` of NATS, or several with commas between; write tls:// for TLS")
	flags.StringVar(&f.password, "nats-password", "", "the `PASSWORD` of the user in those URLs")
	flags.IntVar(&f.replicas, "nats-replicas", 1, "how many NATS servers keep each stream, when it is first created")
	flags.Var((*seconds.Flag)(&f.wait), "nats-wait", "how long to keep trying if NATS is not there at the start")
	flags.StringVar(&f.identityDir, "cluster-tls", "", "the `DIR` with ca.crt, tls.crt and tls.key, for TLS between services and to NATS and Redis")
	flagenv.AllowFile(flags, "nats", "nats-password")
}

// connect returns no identity if none was given.
func (f *natsFlags) connect(ctx context.Context, log *slog.Logger) (b *bus.Bus, identity *certs.Identity, err error) {
	if f.identityDir != "" {
		if identity, err = certs.LoadIdentity(f.identityDir); err != nil {
			return nil, nil, fmt.Errorf("--cluster-tls: %w; `outlast secrets` makes such a folder", err)
		}
	}
	var options []nats.Option
	if identity != nil && strings.Contains(f.urls, "tls://") {
		options = append(options, nats.Secure(identity.ForStores()))
	}
	for began, told := time.Now(), false; ; told = true {
		b, err = bus.Connect(f.addresses(), f.replicas, log, options...)
		if err == nil || errors.Is(err, bus.ErrUnfit) || time.Since(began) >= f.wait || !bus.Pause(ctx) {
			return b, identity, err
		}
		if !told {
			log.Warn("waiting for NATS", "error", err)
		}
	}
}

// addresses returns the URLs, with the password in each.
func (f *natsFlags) addresses() string {
	urls := strings.Split(f.urls, ",")
	for i, address := range urls {
		// NATS takes an address with no scheme, in which no user could be told.
		if address = strings.TrimSpace(address); address != "" && !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		urls[i] = withPassword(address, f.password)
	}
	return strings.Join(urls, ",")
}

// withPassword leaves what is no URL for its user to refuse.
func withPassword(address, password string) string {
	parsed, err := url.Parse(address)
	if err != nil || address == "" || password == "" {
		return address
	}
	parsed.User = url.UserPassword(parsed.User.Username(), password)
	// NATS's client would take a comma for the end of the URL.
	return strings.Replace(parsed.String(), parsed.User.String(), strings.ReplaceAll(parsed.User.String(), ",", "%2C"), 1)
}

type redisFlags struct{ url, password string }

func (f *redisFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "redis", "", "the `URL` of the Redis in which placement keeps its reservations (default: in memory)")
	flags.StringVar(&f.password, "redis-password", "", "the `PASSWORD` of that Redis, and not of its Sentinels")
	flagenv.AllowFile(flags, "redis", "redis-password")
}

func (f *redisFlags) config() placement.Config {
	sentinels, err := url.Parse(f.url)
	if err != nil || f.password == "" || !sentinels.Query().Has("master_name") {
		return placement.Config{Redis: withPassword(f.url, f.password)}
	}
	// The password before this URL's @ is the Sentinels' own.
	query := sentinels.Query()
	query.Set("password", f.password)
	sentinels.RawQuery = query.Encode()
	return placement.Config{Redis: sentinels.String()}
}
