package accounts

import (
	"context"
	"regexp"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/sso"
	"github.com/outlast-run/outlast/services/catalog/internal/throttle"
)

// The forms of RFC 7636.
var challengeForm, verifierForm = regexp.MustCompile(`^[\w-]{43}$`), regexp.MustCompile(`^[\w.~-]{43,128}$`)

const maxStateBytes = 1024

func (s *server) BeginLogin(ctx context.Context, request *outlastv1.BeginLoginRequest) (*outlastv1.BeginLoginResponse, error) {
	installation, err := s.definitions.Installation(ctx, s.journal)
	response := &outlastv1.BeginLoginResponse{Oidc: installation.GetLogin().GetOidc() != nil}
	if err != nil || !response.Oidc || request.RedirectUri == "" {
		return response, err
	}
	if request.State == "" || len(request.State) > maxStateBytes || !challengeForm.MatchString(request.CodeChallenge) {
		return nil, status.Errorf(codes.InvalidArgument, "give a random state of up to %d bytes, and a code_challenge made by PKCE's method S256", maxStateBytes)
	}
	client, err := s.providerClient(ctx, installation, request.RedirectUri)
	if err != nil {
		return nil, err
	}
	response.AuthorizationUrl = client.AuthorizationURL(request)
	return response, nil
}

func (s *server) providerClient(ctx context.Context, installation *outlastv1.Installation, redirectURI string) (sso.Client, error) {
	if !sso.MayRedirect(redirectURI, installation.GetPublicUrl()) {
		return sso.Client{}, status.Error(codes.InvalidArgument,
			"the redirect_uri is not allowed; give one such as http://127.0.0.1:PORT/callback, or one under the Installation's public_url")
	}
	return s.discovery.Client(ctx, installation.GetLogin().GetOidc())
}

func (s *server) loginWithCode(ctx context.Context, request *outlastv1.LoginRequest, installation *outlastv1.Installation, address string) (*outlastv1.LoginResponse, error) {
	provider := installation.GetLogin().GetOidc()
	switch {
	case provider == nil:
		return nil, status.Error(codes.FailedPrecondition, "the Installation has no OIDC provider; log in with a password")
	case request.Code == "" || !verifierForm.MatchString(request.CodeVerifier):
		return nil, status.Error(codes.InvalidArgument, "give the provider's code, and the code_verifier of 43 to 128 characters that the code_challenge was made from")
	}
	client, err := s.providerClient(ctx, installation, request.RedirectUri)
	if err != nil {
		return nil, err
	}
	clientSecret, err := s.keeper.Open(s.journal, definition.DefaultOrganization, provider.ClientSecret)
	if err != nil {
		return nil, err
	}
	var (
		person   sso.Person
		response *outlastv1.LoginResponse
	)
	err = s.byCode.pass(ctx, login{
		describe: func(tx *journal.Tx, now time.Time) (throttle.Try, error) {
			return throttle.WithCode(failureRecords{tx}, address, now), nil
		},
		verify: func() (err error) {
			if person, err = client.Identify(ctx, clientSecret, request); err != nil {
				s.log.Warn("a login through OIDC failed", "address", address, "error", status.Convert(err).Message())
			}
			return err
		},
		grant: func(tx *journal.Tx, now time.Time) error {
			current, err := s.definitions.Installation(ctx, tx)
			if err != nil {
				return err
			}
			if !proto.Equal(current.GetLogin().GetOidc(), provider) {
				return status.Error(codes.Aborted, "the settings for OIDC have just changed; log in again")
			}
			name, err := s.admit(tx, provider.Issuer, person, now)
			if err == nil {
				response, err = s.grantLogin(tx, name, address, current, now)
			}
			return err
		},
	})
	return response, err
}
