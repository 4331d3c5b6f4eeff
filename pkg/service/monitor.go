package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/outlast-run/outlast/pkg/bus"
	"github.com/outlast-run/outlast/pkg/cluster"
)

// readinessPatience is within the time that a probe usually gives.
const readinessPatience = 2 * time.Second

// Readiness says whether this process can do its work. It says nothing of the other services.
type Readiness struct{ checks []func(context.Context) error }

func newReadiness(b *bus.Bus, members *cluster.Membership) *Readiness {
	r := &Readiness{}
	r.Add(func(context.Context) error {
		switch {
		case members.Own().Stopping:
			return errors.New("stopping")
		case !b.Conn.IsConnected():
			return errors.New("waiting for NATS")
		}
		return nil
	})
	return r
}

// Add registers a check, before the process starts. Its error is shown to anyone who asks.
func (r *Readiness) Add(check func(context.Context) error) { r.checks = append(r.checks, check) }

// Check returns the first reason not to be ready.
func (r *Readiness) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readinessPatience)
	defer cancel()
	for _, check := range r.checks {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// serveMonitor answers probes, with no token, for as long as the process is a member.
func serveMonitor(replica Replica, loops *Loops, readiness *Readiness) {
	if replica.Monitor == nil {
		return
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := readiness.Check(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	loops.Add(func(ctx context.Context) error {
		server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		if err := server.Serve(replica.Monitor); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
}
