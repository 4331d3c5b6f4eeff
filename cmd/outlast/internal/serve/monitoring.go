package serve

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/outlast-run/outlast/internal/tracing"
)

type traceFlags struct{ endpoint string }

func (f *traceFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.endpoint, "otlp-endpoint", "", "the `URL` of an OpenTelemetry collector that gets a trace of each job, by OTLP over HTTP")
}

// collector returns nil if none was given.
func (f *traceFlags) collector() (*tracing.Collector, error) {
	if f.endpoint == "" {
		return nil, nil
	}
	collector, err := tracing.NewCollector(f.endpoint, os.Getenv)
	if err != nil {
		return nil, fmt.Errorf("--otlp-endpoint cannot be used: %w", err)
	}
	// They hold the collector's key, and under `up` jobs would inherit them.
	for _, variable := range tracing.HeaderVariables {
		err = errors.Join(err, os.Unsetenv(variable))
	}
	return collector, err
}

func parseNATSMonitors(addresses []string) (urls []*url.URL, err error) {
	for i, address := range addresses {
		parsed, err := url.Parse(strings.TrimSpace(address))
		if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, fmt.Errorf("entry %d of --nats-monitor is no http or https URL; give each NATS server's http_port, as in http://nats-0:8222", i+1)
		}
		urls = append(urls, parsed)
	}
	return urls, nil
}
