// Package client calls Outlast from Go. Beside the generated clients, it has the three calls that are worth making
// across a restart of the server: Launch, Wait and Follow.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"github.com/outlast-run/outlast/internal/certs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxMessageBytes = 64 << 20

// Config says which server to call, and as whom.
type Config struct {
	// Server is a gateway's URL, as https://HOST:PORT or http://HOST:PORT.
	Server string
	Token  string
	// TLS is for https. Nil trusts the system's authorities.
	TLS *tls.Config
}

// FromEnvironment reads OUTLAST_SERVER, OUTLAST_CA_CERT, and OUTLAST_TOKEN or else the file that OUTLAST_TOKEN_FILE names.
func FromEnvironment() (Config, error) {
	config := Config{Server: strings.TrimSpace(os.Getenv("OUTLAST_SERVER")), Token: strings.TrimSpace(os.Getenv("OUTLAST_TOKEN"))}
	if file := os.Getenv("OUTLAST_TOKEN_FILE"); config.Token == "" && file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return config, fmt.Errorf("OUTLAST_TOKEN_FILE: %w", err)
		}
		if config.Token = strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")); config.Token == "" {
			return config, fmt.Errorf("OUTLAST_TOKEN_FILE: %s is empty: put the token in it", file)
		}
	}
	if config.Server == "" || config.Token == "" {
		return config, errors.New("set OUTLAST_SERVER and OUTLAST_TOKEN, or OUTLAST_TOKEN_FILE in place of that")
	}
	if file := os.Getenv("OUTLAST_CA_CERT"); file != "" {
		_, roots, err := certs.ReadAuthorities(file)
		if err != nil {
			return config, fmt.Errorf("OUTLAST_CA_CERT: %w", err)
		}
		config.TLS = &tls.Config{RootCAs: roots}
	}
	return config, nil
}

// Client is safe for concurrent use. It is also a connection for any other of the API's generated clients.
type Client struct {
	*grpc.ClientConn
	Jobs    outlastv1.JobServiceClient
	Queue   outlastv1.QueueServiceClient
	Catalog outlastv1.CatalogServiceClient
	Nodes   outlastv1.NodeServiceClient
}

// New returns a client, which connects on its first call and again whenever the connection is lost. Close it afterwards.
func New(config Config, options ...grpc.DialOption) (*Client, error) {
	server, err := url.Parse(config.Server)
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Hostname() == "" {
		return nil, errors.New("write the server's address as https://HOST:PORT or http://HOST:PORT")
	}
	transport, port := insecure.NewCredentials(), "80"
	if server.Scheme == "https" {
		transport, port = credentials.NewTLS(config.TLS), "443"
	}
	// With passthrough the name is looked up at each attempt; gRPC's own resolver waits 30 s between.
	conn, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port)), append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(bearer(config.Token)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.MaxCallSendMsgSize(maxMessageBytes)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		// A server that is frozen or cut off closes nothing, so only its silence tells.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	return &Client{
		ClientConn: conn, Jobs: outlastv1.NewJobServiceClient(conn), Queue: outlastv1.NewQueueServiceClient(conn),
		Catalog: outlastv1.NewCatalogServiceClient(conn), Nodes: outlastv1.NewNodeServiceClient(conn),
	}, nil
}

type bearer string

// GetRequestMetadata leaves a call alone that has a token of its own.
func (b bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	if own, _ := metadata.FromOutgoingContext(ctx); b == "" || own["authorization"] != nil {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
