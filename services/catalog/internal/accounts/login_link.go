package accounts

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// CreateLoginLink is for the admin token alone. Any other token ends, and could outlive itself in the login.
func (s *server) CreateLoginLink(ctx context.Context, _ *outlastv1.CreateLoginLinkRequest) (*outlastv1.CreateLoginLinkResponse, error) {
	response := &outlastv1.CreateLoginLinkResponse{}
	return response, s.journal.Update(ctx, func(tx *journal.Tx) error {
		if calling := record.Tokens.Get(tx, rpc.CallingToken(ctx)); calling == nil || calling.Expires != nil {
			return status.Error(codes.FailedPrecondition, "only the admin token makes a link; log in to the console as you do here")
		}
		code, expires := account.NewLink(tx, time.Now())
		response.Code, response.Expires = code, timestamppb.New(expires)
		return nil
	})
}

// loginWithLink counts no failures, as a code is too random to be guessed.
func (s *server) loginWithLink(ctx context.Context, code string, installation *outlastv1.Installation, address string) (response *outlastv1.LoginResponse, err error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	// Unlike Update, React writes nothing for a refusal, which anyone can ask for.
	err = s.journal.React(ctx, func(tx *journal.Tx) (err error) {
		now := time.Now()
		if !account.UseLink(tx, code, now) {
			return status.Error(codes.Unauthenticated, "this link has been used, has expired or has been replaced; `outlast console` makes another")
		}
		response, err = s.grantLogin(tx, account.Admin, address, installation, now)
		return err
	})
	return response, err
}
