package tracing

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	tracesPath  = "/v1/traces"
	postTimeout = 10 * time.Second
)

// HeaderVariables are OpenTelemetry's own. The first that is set counts.
var HeaderVariables = []string{"OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS"}

// Collector is a receiver of OTLP over HTTP.
type Collector struct {
	url     string
	headers http.Header
	client  http.Client
}

// NewCollector takes the URL with or without /v1/traces, and looks up HeaderVariables. Nothing is dialled yet.
// Its errors quote neither, as both may hold secrets.
func NewCollector(endpoint string, getenv func(string) string) (*Collector, error) {
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("it is no http or https URL; give one such as http://collector:4318")
	}
	parsed.Path = strings.TrimSuffix(strings.TrimRight(parsed.Path, "/"), tracesPath) + tracesPath
	c := &Collector{url: parsed.String(), headers: http.Header{}, client: http.Client{
		Timeout: postTimeout,
		// A redirect would take the headers to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, variable := range HeaderVariables {
		if list := getenv(variable); list != "" {
			return c, c.readHeaders(variable, list)
		}
	}
	return c, nil
}

func (c *Collector) readHeaders(variable, list string) error {
	for i, pair := range strings.Split(strings.TrimRight(list, ", "), ",") {
		name, escaped, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("header %d in %s cannot be read; write NAME=VALUE with commas between, and percent-encode the values", i+1, variable)
		}
		c.headers.Set(name, value)
	}
	return nil
}

// post says of a failure whether OTLP allows another try.
func (c *Collector) post(ctx context.Context, body []byte) (again bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	maps.Copy(request.Header, c.headers)
	request.Header.Set("Content-Type", "application/x-protobuf")
	response, err := c.client.Do(request)
	if err != nil {
		return true, errors.Unwrap(err) // That leaves the URL out.
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 64<<10)) // Only then is the connection used again.
	if response.StatusCode/100 == 2 {
		return false, nil
	}
	passing := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	return slices.Contains(passing, response.StatusCode), fmt.Errorf("the collector answered %s", response.Status)
}
