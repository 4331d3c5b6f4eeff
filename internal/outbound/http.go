package outbound

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
)

const maxResponseHeaderBytes = 64 << 10

// ParseURL takes an http or https URL. Its error follows a field's name.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("is no URL; look for spaces, line breaks, and a % or a password that needs escaping")
	case parsed.Scheme != "http" && parsed.Scheme != "https":
		return nil, errors.New("is no web address; begin it with https:// or http://")
	case !IsHost(parsed.Hostname()):
		return nil, errors.New("has no valid host; give a name in ASCII or an address, as in https://hooks.example.com/path")
	}
	_, err = portOf(parsed)
	return parsed, err
}

func portOf(target *url.URL) (uint16, error) {
	switch {
	case target.Port() != "":
		return parsePort(target.Port())
	case target.Scheme == "http":
		return 80, nil
	}
	return 443, nil
}

// CheckURL is Check for the result of ParseURL.
func (l AllowList) CheckURL(target *url.URL) error {
	port, err := portOf(target)
	if err != nil {
		return err
	}
	return l.Check(target.Hostname(), port)
}

// Do sends a request on a connection of its own, and follows no redirect. The request's context bounds it. trust may be nil.
//
// It uses the proxy that this process's environment names. As that resolves names, a name must then be listed as one.
func (l AllowList) Do(request *http.Request, trust *tls.Config) (*http.Response, error) {
	host := request.URL.Hostname()
	port, err := portOf(request.URL)
	if err != nil {
		return nil, fmt.Errorf("the URL %w", err)
	}
	transport := &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true, MaxResponseHeaderBytes: maxResponseHeaderBytes}
	// The transport would let a dial or a handshake outlive its request.
	dial := func(string) (net.Conn, error) { return l.Dial(request.Context(), host, port) }
	transport.DialContext = func(_ context.Context, _, address string) (net.Conn, error) {
		conn, err := dial(address)
		if err == nil {
			context.AfterFunc(request.Context(), func() { _ = conn.Close() })
		}
		return conn, err
	}
	if proxy, err := httpproxy.FromEnvironment().ProxyFunc()(request.URL); err == nil && proxy != nil {
		if err := l.checkUnresolved(host, port); err != nil {
			return nil, err
		}
		transport.Proxy = http.ProxyURL(proxy)
		dial = func(address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(request.Context(), "tcp", address)
		}
	}
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err == nil {
		return response, nil
	}
	if explained := Explain(request.Context(), host, err); explained != nil {
		return nil, explained
	}
	return nil, fmt.Errorf("the answer of %s, or of a proxy, was not what HTTP calls for; check the URL's scheme and port", host)
}

// Explain words a failure of the connection to a host, made under ctx. It returns nil for any other, which may quote the server.
func Explain(ctx context.Context, host string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if errors.Is(err, ErrNotAllowed) {
		return err
	}
	if timeout, ok := errors.AsType[net.Error](err); ctx.Err() != nil || ok && timeout.Timeout() {
		return fmt.Errorf("%s did not answer in time", host)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot resolve %s: %s", lookup.Name, lookup.Err)
	}
	if distrust, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted: %w", host, distrust.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s does not speak TLS on that port", host)
	}
	if broken, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("the connection for %s failed: %w", host, broken)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s closed the connection without an answer", host)
	}
	return nil
}
