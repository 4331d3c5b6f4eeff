package rpc

import (
	"path"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Call is one that this process has served.
type Call struct {
	// Method is without its service's name.
	Method string
	Code   codes.Code
	Stream bool
	Took   time.Duration
}

// Observe has observe told of each call as it ends, but for gRPC's own health checks and reflection. Call it before Start.
func (n *Network) Observe(observe func(Call)) { n.observe = observe }

func (n *Network) served(method string, stream bool, began time.Time, err *error) {
	if n.observe != nil && !strings.HasPrefix(method, "/grpc.") {
		n.observe(Call{path.Base(method), status.Code(*err), stream, time.Since(began)})
	}
}
