package gateway

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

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
	return rpc.WithHops(rpc.WithCaller(ctx, ""), hopsOf(ctx))
}

// hopsOf returns the addresses that a call says it has passed, and last the one that it comes from.
func hopsOf(ctx context.Context) []string {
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
	return hops
}
