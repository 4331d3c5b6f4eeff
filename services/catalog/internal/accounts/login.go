package accounts

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/throttle"
)

const defaultLoginLifetime = 12 * time.Hour

// errWrongPassword is also for a user who is unknown, is disabled or has no password.
var errWrongPassword = status.Error(codes.Unauthenticated, "the name or the password is wrong; try again, or ask a superuser for a new password")

func loginLifetime(installation *outlastv1.Installation) time.Duration {
	return cmp.Or(time.Duration(installation.GetLogin().GetLifetime())*time.Second, defaultLoginLifetime)
}

func (s *server) Login(ctx context.Context, request *outlastv1.LoginRequest) (*outlastv1.LoginResponse, error) {
	installation, err := s.installation(ctx, s.journal)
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
	return s.loginWithPassword(ctx, account.Plain(strings.TrimSpace(request.Username)), request.Password, address)
}

func (s *server) loginWithPassword(ctx context.Context, name, text, address string) (*outlastv1.LoginResponse, error) {
	var (
		hash     []byte
		response *outlastv1.LoginResponse
	)
	err := s.byPassword.pass(ctx, login{
		describe: func(tx *journal.Tx, now time.Time) (_ throttle.Try, err error) {
			// What tx reads is named in the journal, and a name may be a password that was typed in the wrong place.
			record.Guards.Get(tx, definition.Guard)
			hash, err = s.hashOf(ctx, s.journal, name)
			return throttle.WithPassword(failureRecords{tx}, name, hash, address, now), err
		},
		verify: func() error {
			if right, err := s.passwords.Matches(ctx, hash, text); right || err != nil {
				return err
			}
			s.logFailure(name, hash != nil, address)
			return errWrongPassword
		},
		grant: func(tx *journal.Tx, now time.Time) error {
			if current, err := s.hashOf(ctx, tx, name); err != nil || !bytes.Equal(current, hash) {
				return cmp.Or(err, errWrongPassword)
			}
			installation, err := s.installation(ctx, tx)
			if err == nil {
				response, err = s.grantLogin(tx, name, address, installation, now)
			}
			return err
		},
	})
	return response, err
}

// hashOf returns nil for a user who cannot log in.
func (s *server) hashOf(ctx context.Context, from journal.Reader, name string) ([]byte, error) {
	def, err := s.definitionAt(ctx, from, definition.RefTo(outlastv1.DefinitionKind_user, "", name))
	if isDisabled(def) {
		return nil, nil
	}
	return def.GetUser().GetPassword().GetSealed(), err
}

func (s *server) logFailure(name string, known bool, address string) {
	if !known {
		name = "(unknown)"
	}
	s.log.Warn("a login failed", "user", name, "address", address)
}

func (s *server) grantLogin(tx *journal.Tx, name, address string, installation *outlastv1.Installation, now time.Time) (*outlastv1.LoginResponse, error) {
	token := &storev1.Token{
		Name: name, CreatedBy: name, Login: true, Description: "login from " + address, Expires: timestamppb.New(now.Add(loginLifetime(installation))),
	}
	secret, err := s.issue(tx, token, now)
	return &outlastv1.LoginResponse{Token: shownToken(token), Secret: secret}, err
}
