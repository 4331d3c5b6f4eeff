package gateway

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/webhook"
)

const (
	maxLoginBytes = 16 << 10
	// maxHops is more proxies than an installation has.
	maxHops = 8
)

// strangersLimits bound the requests that anyone can make a gateway hold.
var strangersLimits = map[string]int{
	outlastv1.AccountService_BeginLogin_FullMethodName:     maxLoginBytes,
	outlastv1.AccountService_Login_FullMethodName:          maxLoginBytes,
	outlastv1.WebhookService_DeliverWebhook_FullMethodName: webhook.MaxBytes + 64<<10, // with its headers
}

var lateRequest = status.New(codes.DeadlineExceeded, "the request's body did not arrive; send it again")

func tooLarge(limit int) *status.Status {
	return status.Newf(codes.ResourceExhausted, "the request is too large: this call takes no token, and at most %s", humanize.IBytes(uint64(limit)))
}

// asStranger returns the context for a call that takes no token.
func asStranger(ctx context.Context) context.Context {
	const header = "x-forwarded-for"
	// For REST, grpc-gateway has added the caller's address to this.
	passedOn, _ := metadata.FromOutgoingContext(ctx)
	forwarded := passedOn.Get(header)
	if caller, isGRPC := peer.FromContext(ctx); isGRPC {
		forwarded = append(metadata.ValueFromIncomingContext(ctx, header), caller.Addr.String())
	}
	hops := strings.Split(strings.Join(forwarded, ","), ",")
	hops = hops[max(len(hops)-maxHops, 0):]
	for i, hop := range hops {
		// A header that is too long would break the connection to the catalog for every caller.
		const longestAddress = 64
		hops[i] = hop[:min(len(hop), longestAddress)]
	}
	return rpc.WithHops(rpc.WithCaller(ctx, ""), hops)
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

// framed is what gRPC's server reads messages from. Its own limit is one for all methods, so a smaller one has to look at
// a message's length here. A test fails if a release of gRPC no longer has these.
type framed interface {
	ReadMessageHeader(header []byte) error
	Read(length int) (mem.BufferSlice, error)
}

// receiveRequest reads the one request of a gRPC call.
func receiveRequest(caller grpc.ServerStream, method string, request proto.Message) error {
	limit, limited := strangersLimits[method]
	if !limited {
		return caller.RecvMsg(request)
	}
	return receiveWithin(deliveryTimeout, caller, limit, request)
}

// receiveWithin may leave a read under way, which ends with the call.
func receiveWithin(timeout time.Duration, caller grpc.ServerStream, limit int, request proto.Message) error {
	received := make(chan error, 1)
	go func() { received <- receiveUpTo(caller, limit, request) }()
	select {
	case err := <-received:
		return err
	case <-time.After(timeout):
		return lateRequest.Err()
	}
}

// receiveUpTo refuses a request by its length, before it has arrived.
func receiveUpTo(caller grpc.ServerStream, limit int, request proto.Message) error {
	stream, ok := grpc.ServerTransportStreamFromContext(caller.Context()).(framed)
	if !ok {
		return status.Error(codes.Internal, "this build cannot bound a request without a token; use REST")
	}
	unreadable := status.Error(codes.InvalidArgument, "the request cannot be read; send one message, uncompressed")
	var header [5]byte
	if stream.ReadMessageHeader(header[:]) != nil || header[0] != 0 {
		return unreadable
	}
	length := int64(binary.BigEndian.Uint32(header[1:]))
	if length > int64(limit) {
		return tooLarge(limit).Err()
	}
	data, err := stream.Read(int(length))
	defer data.Free()
	if err != nil || proto.Unmarshal(data.Materialize(), request) != nil {
		return unreadable
	}
	return nil
}
