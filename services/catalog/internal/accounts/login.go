package accounts

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/account"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/throttle"
)

const defaultLoginLifetime = 12 * time.Hour

func loginLifetime(installation *outlastv1.Installation) time.Duration {
	return cmp.Or(time.Duration(installation.GetLogin().GetLifetime())*time.Second, defaultLoginLifetime)
}

func (s *server) Login(ctx context.Context, request *outlastv1.LoginRequest) (*outlastv1.LoginResponse, error) {
	installation, err := s.definitions.Installation(ctx, s.journal)
	if err != nil {
		return nil, err
	}
	address := throttle.Address(rpc.CallingHops(ctx), installation.GetLogin().GetTrustedProxies())
	byPassword, byCode := request.Username+request.Password != "", request.Code+request.CodeVerifier+request.RedirectUri != ""
	switch {
	case request.LinkCode != "" && (byPassword || byCode):
		return nil, status.Error(codes.InvalidArgument, "a link_code takes no other field; give it alone")
	case request.LinkCode != "":
		return s.loginWithLink(ctx, request.LinkCode, installation, address)
	case byCode && !byPassword:
		return s.loginWithCode(ctx, request, installation, address)
	case byCode || request.Username == "" || request.Password == "":
		return nil, status.Error(codes.InvalidArgument, "give a username and a password; or, for OIDC, a code, a code_verifier and a redirect_uri")
	case len(request.Username) > account.MaxNameBytes:
		return nil, status.Errorf(codes.InvalidArgument, "a user's name has at most %d bytes", account.MaxNameBytes)
	}
	return s.loginWithPassword(ctx, account.Plain(strings.TrimSpace(request.Username)), request.Password, "", address)
}

func (s *server) grantLogin(tx *journal.Tx, name, address string, installation *outlastv1.Installation, now time.Time) (*outlastv1.LoginResponse, error) {
	token := &storev1.Token{
		Name: name, CreatedBy: name, Login: true, Description: "login from " + address, Expires: timestamppb.New(now.Add(loginLifetime(installation))),
	}
	secret, err := s.issue(tx, token, now)
	return &outlastv1.LoginResponse{Token: shownToken(token), Secret: secret}, err
}
