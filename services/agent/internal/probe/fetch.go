//go:build linux

package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const maxBody = 1 << 20

// client takes no proxy and follows no redirect: metadata is for this machine only, and so are its headers.
var client = &http.Client{
	Transport:     &http.Transport{MaxIdleConnsPerHost: 4, IdleConnTimeout: time.Minute},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type reply struct {
	status     int
	body, etag string
}

// get fetches a token if it has none, or if the one that it had is refused.
func (w *watcher) get(ctx context.Context, address string) (*reply, error) {
	if w.Token == nil {
		return fetch(ctx, http.MethodGet, address, w.Headers)
	}
	if token := w.token.Load(); token != nil {
		got, err := fetch(ctx, http.MethodGet, address, w.Headers, map[string]string{w.Token.SendAs: *token})
		if err != nil || got.status != http.StatusUnauthorized && got.status != http.StatusForbidden {
			return got, err
		}
	}
	issued, err := fetch(ctx, http.MethodPut, w.Token.Url, w.Token.Headers)
	if err != nil {
		return nil, fmt.Errorf("for its token, %w", err)
	}
	if issued.status != http.StatusOK {
		return nil, fmt.Errorf("its token's URL answers %d %s; check that `url` and its `headers`", issued.status, http.StatusText(issued.status))
	}
	token := strings.TrimSpace(issued.body)
	if !httpguts.ValidHeaderFieldValue(token) {
		return nil, errors.New("its token's URL answers with something other than one line; check that `url`")
	}
	w.token.Store(&token)
	return fetch(ctx, http.MethodGet, address, w.Headers, map[string]string{w.Token.SendAs: token})
}

func fetch(ctx context.Context, method, address string, headers ...map[string]string) (*reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, unreadable(err)
	}
	for _, some := range headers {
		for name, value := range some {
			request.Header.Set(name, value)
		}
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, unreadable(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	if len(body) > maxBody {
		err = errors.New("the answer is larger than 1 MiB")
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return &reply{response.StatusCode, string(body), response.Header.Get("ETag")}, nil
}

// unreadable leaves out the URL, which may hold a secret.
func unreadable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("its URL cannot be read: %w", err)
}
