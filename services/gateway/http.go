package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/outlast-run/outlast/internal/disk"
	"github.com/outlast-run/outlast/services/gateway/internal/awxapi"
	"github.com/outlast-run/outlast/services/gateway/internal/console"
)

// httpHandler ends a request that follows output with life.
func (s *server) httpHandler(life context.Context) (http.Handler, error) {
	rest, err := newRESTHandler(s.door)
	mux := http.NewServeMux()
	mux.Handle("/", guarded(rest, s.admitAccount))
	console.Route(mux)
	mux.Handle("/api/", awxapi.New(s.door, s.admitAccount, s.config.Certificate != nil))
	s.routeLogins(mux, rest)
	s.routeWebhooks(mux)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.writeReadiness)
	mux.Handle("GET /metrics", s.forAuditors(promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{})))
	mux.Handle("GET /debug/pprof/", s.forAuditors(http.HandlerFunc(pprof.Index)))
	mux.Handle("GET /debug/pprof/profile", s.forAuditors(http.HandlerFunc(pprof.Profile)))
	return endingFollowers(life, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A job's output must never be taken for a page.
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if s.members.Own().Stopping {
			// Closing an idle connection would race with its next request.
			w.Header().Set("Connection", "close")
		}
		mux.ServeHTTP(w, r)
	})), err
}

func endingFollowers(life context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("follow") {
			ctx, cancel := context.WithCancelCause(r.Context())
			defer cancel(nil)
			defer context.AfterFunc(life, func() { cancel(errStopping) })()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) writeReadiness(w http.ResponseWriter, r *http.Request) {
	if s.members.Own().Stopping {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	}
	var missing []string
	if !s.bus.Conn.IsConnected() {
		missing = append(missing, "NATS")
	}
	for _, service := range needed {
		if replicas, _ := s.members.Of(service); len(replicas) == 0 {
			missing = append(missing, string(service))
		}
	}
	if len(missing) > 0 {
		http.Error(w, "waiting for "+strings.Join(missing, ", "), http.StatusServiceUnavailable)
		return
	}
	// Neither answer gives the path or the numbers, as this page needs no token.
	switch err := s.bus.CheckWritable(); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case s.bus.CheckRoom(r.Context(), disk.NewWork) != nil:
		// A load balancer must still send cancels, reads and agents here.
		fmt.Fprintln(w, "ready, but refusing new work: NATS is short of room")
	default:
		fmt.Fprintln(w, "ready")
	}
}

// admitAccount refuses all but accounts before any of the request is read. Their roles are checked when it is passed on.
func (s *server) admitAccount(ctx context.Context) error {
	who, err := authenticate(ctx, s.journal)
	if err == nil && who.bounds != nil {
		return who.bounds.refusal
	}
	return err
}

func (s *server) forAuditors(next http.Handler) http.Handler {
	return guarded(next, func(ctx context.Context) error {
		who, err := s.door.identify(ctx)
		if err != nil {
			return err
		}
		return who.checkIn(auditors, "read metrics and profiles")
	})
}

func guarded(next http.Handler, admit func(context.Context) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := admit(withAuthorization(r.Context(), r.Header.Values("Authorization"))); err != nil {
			refuse(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) routeLogins(mux *http.ServeMux, rest http.Handler) {
	mux.HandleFunc("/v1/login", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		// It fails only for a connection that has no deadlines.
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(time.Now().Add(headerTimeout))
		body, err := io.ReadAll(io.LimitReader(r.Body, maxLoginBytes+1))
		switch {
		case len(body)+len(r.URL.RawQuery) > maxLoginBytes:
			writeStatus(w, http.StatusRequestEntityTooLarge, tooLarge(maxLoginBytes))
		case err != nil:
			writeStatus(w, http.StatusRequestTimeout, lateRequest)
		default:
			_ = connection.SetReadDeadline(time.Time{})
			r.Body = io.NopCloser(bytes.NewReader(body))
			rest.ServeHTTP(w, r)
		}
	})
}
