//go:build linux

package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	defaultMetadataPeriod = 5 * time.Second
	readPatience          = 5 * time.Second
	// longPollPatience also bounds how long a connection that died in silence hides a change.
	longPollPatience = time.Minute
)

// watcher follows one value. Only its loop publishes, so an older reading never overtakes a newer.
type watcher struct {
	*outlastv1.Metadata
	probe *probe
	token atomic.Pointer[string]
	// stale has the loop read again at once.
	stale chan struct{}
}

func newWatcher(metadata *outlastv1.Metadata, p *probe) *watcher {
	return &watcher{Metadata: metadata, probe: p, stale: make(chan struct{}, 1)}
}

func (w *watcher) watch(ctx context.Context) {
	// A server that answers every long poll at once must not keep the node busy.
	pace := rate.NewLimiter(20, 20)
	for last := (*reply)(nil); pace.Wait(ctx) == nil; {
		began := time.Now()
		got, err := w.next(ctx, last)
		if ctx.Err() != nil {
			return
		}
		if got == nil && err == nil {
			last = nil
			continue
		}
		var judged answer
		if err == nil {
			judged, err = w.judge(got)
		}
		if err == nil {
			err = w.probe.publish(judged)
		}
		if err != nil {
			w.probe.fail(err)
		}
		news := got != nil && (last == nil || *got != *last)
		if last = nil; w.LongPoll != "" && got != nil && got.status == http.StatusOK {
			last = got
		}
		if last == nil || !news {
			sleep(ctx, cmp.Or(seconds(w.Period), defaultMetadataPeriod)-time.Since(began), w.stale)
		}
	}
}

// next reads the value or, given the last reply, waits for it to change. It returns nothing if that wait is called off.
func (w *watcher) next(ctx context.Context, last *reply) (*reply, error) {
	if last == nil {
		return w.read(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	calledOff := make(chan struct{})
	go func() {
		defer close(calledOff)
		sleep(ctx, longPollPatience, w.stale)
		cancel()
	}()
	joint := "?"
	if strings.Contains(w.Url, "?") {
		joint = "&"
	}
	got, err := w.get(ctx, w.Url+joint+strings.ReplaceAll(w.LongPoll, "{etag}", url.QueryEscape(last.etag)))
	if ctx.Err() != nil {
		got, err = nil, nil
	}
	cancel()
	<-calledOff
	return got, err
}

func (w *watcher) read(ctx context.Context) (*reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readPatience, fmt.Errorf("no answer in %s", readPatience))
	defer cancel()
	return w.get(ctx, w.Url)
}

// allowsClaim leaves it to the loop to tell the server, if the answer is no.
func (w *watcher) allowsClaim(ctx context.Context) bool {
	if got, err := w.read(ctx); err == nil {
		if judged, err := w.judge(got); err == nil && !*judged.drain {
			return true
		}
	}
	select {
	case w.stale <- struct{}{}:
	default:
	}
	return false
}

func (w *watcher) judge(got *reply) (answer, error) {
	text := strings.TrimPrefix(got.body, "\uFEFF")
	switch {
	case got.status == http.StatusNotFound:
		return answer{drain: new(false), note: "there is no value: its URL answers 404"}, nil
	case got.status != http.StatusOK:
		return answer{}, fmt.Errorf("its URL answers %d %s; check its `url`, `headers` and `token`", got.status, http.StatusText(got.status))
	case w.Path != "" && !gjson.Valid(text):
		return answer{}, errors.New("its answer is not JSON; check its `url`, or remove its `path`")
	case w.Path != "":
		found := gjson.Get(text, w.Path)
		if found.Type == gjson.Null {
			return answer{drain: new(false), note: "there is no value at its `path`"}, nil
		}
		text = found.String()
	}
	text = strings.TrimSpace(text)
	is := func(value string) bool { return strings.EqualFold(value, text) }
	drain, known := truthOf(text)
	switch {
	case len(w.DrainOn) > 0:
		drain = slices.ContainsFunc(w.DrainOn, is)
	case len(w.DrainUnless) > 0:
		drain = !slices.ContainsFunc(w.DrainUnless, is)
	case !known && text != "":
		return answer{}, fmt.Errorf("its value %.60q is neither true nor false; say what drains with `drain_on` or `drain_unless`", text)
	}
	text = clip(text, maxValue)
	return answer{attributes: attributes{w.Name: valueOf(text)}, drain: &drain, reason: fmt.Sprintf("its value is %q", text)}, nil
}
