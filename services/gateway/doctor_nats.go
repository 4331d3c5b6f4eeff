package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/services/gateway/internal/doctor"
)

func (s *doctorServer) examineNATS(ctx context.Context) doctor.NATS {
	conn := s.bus.Conn
	found := doctor.NATS{
		Embedded: s.bus.Exclusive, Server: conn.ConnectedServerName(), Version: conn.ConnectedServerVersion(), Clustered: conn.ConnectedClusterName() != "",
		Monitors: make([]doctor.Monitor, len(s.monitors.urls)),
	}
	var asking sync.WaitGroup
	asking.Go(func() { found.Error = s.tryJournal(ctx) })
	asking.Go(func() { found.Streams = s.listStreams(ctx) })
	asking.Go(func() {
		if room, err := s.bus.MeasureRoom(ctx); err == nil {
			found.Room = &room
		}
	})
	for i, address := range s.monitors.urls {
		asking.Go(func() { found.Monitors[i] = s.monitors.read(ctx, address) })
	}
	asking.Wait()
	return found
}

// tryJournal says why it cannot be written, if so.
func (s *doctorServer) tryJournal(ctx context.Context) string {
	if !s.bus.Conn.IsConnected() {
		return "this gateway is not connected to NATS"
	}
	err := cmp.Or(s.bus.Stalled(), s.journal.Sync(ctx))
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprint("NATS did not confirm a write within ", examinePatience)
	}
	return status.Convert(err).Message()
}

func (s *doctorServer) listStreams(ctx context.Context) (streams []doctor.Stream) {
	listing := s.bus.JetStream.ListStreams(ctx)
	for info := range listing.Info() {
		// An object store's stream is named for its bucket.
		if !strings.HasPrefix(strings.TrimPrefix(info.Config.Name, "OBJ_"), "OUTLAST_") {
			continue
		}
		stream := doctor.Stream{Name: info.Config.Name, Copies: info.Config.Replicas, Async: info.Config.PersistMode == jetstream.AsyncPersistMode}
		if info.Cluster != nil {
			stream.Leader = info.Cluster.Leader
			for _, peer := range info.Cluster.Replicas {
				stream.Followers = append(stream.Followers, doctor.Follower{Server: peer.Name, Offline: peer.Offline, Silent: peer.Active, Lag: peer.Lag})
			}
		}
		streams = append(streams, stream)
	}
	slices.SortFunc(streams, func(a, b doctor.Stream) int { return cmp.Compare(a.Name, b.Name) })
	return streams
}

// natsMonitors reads the monitoring ports that an operator has named, and goes nowhere else.
type natsMonitors struct {
	urls   []*url.URL
	client *http.Client
}

func newNATSMonitors(urls []*url.URL, trust *tls.Config) natsMonitors {
	return natsMonitors{urls, &http.Client{
		Transport:     &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// varz is the part of NATS's page of that name that matters here.
type varz struct {
	Name      string `json:"server_name"`
	Version   string
	JetStream struct {
		Config *struct {
			SyncAlways   bool          `json:"sync_always"`
			SyncInterval time.Duration `json:"sync_interval"`
			MaxStorage   int64         `json:"max_storage"`
		}
		Stats struct{ Storage int64 }
	}
}

func (m natsMonitors) read(ctx context.Context, address *url.URL) doctor.Monitor {
	shown := address.Scheme + "://" + address.Host + address.Path
	page, err := m.fetch(ctx, address)
	if err != nil {
		return doctor.Monitor{URL: shown, Error: err.Error()}
	}
	config := page.JetStream.Config
	return doctor.Monitor{
		URL: shown, Server: page.Name, Version: page.Version,
		SyncAlways: config.SyncAlways, SyncInterval: config.SyncInterval, Stored: page.JetStream.Stats.Storage, MaxStore: config.MaxStorage,
	}
}

func (m natsMonitors) fetch(ctx context.Context, address *url.URL) (page varz, err error) {
	if !strings.HasSuffix(address.Path, "/varz") {
		address = address.JoinPath("varz")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return page, err
	}
	response, err := m.client.Do(request)
	if err != nil && strings.Contains(err.Error(), "malformed HTTP") {
		return page, errors.New("that port does not speak HTTP, and may be the one for clients")
	} else if err != nil {
		return page, errors.Unwrap(err) // That leaves the URL out.
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		return page, fmt.Errorf("it answered %s", response.Status)
	case json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&page) != nil || page.Name == "":
		return page, errors.New("its /varz is not that of a NATS server")
	case page.JetStream.Config == nil:
		return page, errors.New("it has no JetStream")
	}
	return page, nil
}
