package accounts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/password"
	"github.com/outlast-run/outlast/services/catalog/internal/throttle"
)

const passwordsGuard = "passwords"

// errWrongPassword is also for a user who is unknown, is disabled or has no password.
var errWrongPassword = status.Error(codes.Unauthenticated, "the name or the password is wrong; try again, or ask a superuser for a new password")

// loginWithPassword also makes a replacement the user's password, unless that is empty.
func (s *server) loginWithPassword(ctx context.Context, name, text, replacement, address string) (*outlastv1.LoginResponse, error) {
	var (
		hash, chosen []byte
		response     *outlastv1.LoginResponse
	)
	err := s.byPassword.pass(ctx, login{
		describe: func(tx *journal.Tx, now time.Time) (_ throttle.Try, err error) {
			// What tx reads is named in the journal, and a name may be a password that was typed in the wrong place.
			record.Guards.Get(tx, definition.Guard)
			record.Guards.Get(tx, passwordsGuard)
			hash, err = s.hashOf(ctx, s.journal, name)
			return throttle.WithPassword(failureRecords{tx}, name, hash, address, now), err
		},
		verify: func() error {
			right, err := s.passwords.Matches(ctx, hash, text)
			switch {
			case err == nil && !right:
				s.logFailure(name, hash != nil, address)
				return errWrongPassword
			case err == nil && replacement != "":
				chosen, err = s.passwords.Hash(ctx, replacement)
			}
			return err
		},
		grant: func(tx *journal.Tx, now time.Time) error {
			if current, err := s.hashOf(ctx, tx, name); err != nil || !bytes.Equal(current, hash) {
				return cmp.Or(err, errWrongPassword)
			}
			if chosen != nil {
				record.Passwords.Put(tx, name, &storev1.Password{Hash: chosen})
				record.Guards.Put(tx, passwordsGuard, &storev1.Guard{})
				deleteTokens(s.journal, tx, name)
			}
			installation, err := s.definitions.Installation(ctx, tx)
			if err == nil {
				response, err = s.grantLogin(tx, name, address, installation, now)
			}
			return err
		},
	})
	return response, err
}

// hashOf returns nil for a user who cannot log in. What they have chosen is kept beside their definition, or the next
// apply of an unchanged manifest would undo it.
func (s *server) hashOf(ctx context.Context, from journal.Reader, name string) ([]byte, error) {
	def, err := s.definitions.Get(ctx, from, definition.RefTo(outlastv1.DefinitionKind_user, "", name))
	if err != nil || isDisabled(def) {
		return nil, err
	}
	if chosen := record.Passwords.Get(from, name); chosen != nil {
		return chosen.Hash, nil
	}
	return def.GetUser().GetPassword().GetSealed(), nil
}

func (s *server) logFailure(name string, known bool, address string) {
	if !known {
		name = "(unknown)"
	}
	s.log.Warn("a login failed", "user", name, "address", address)
}

// ChangePassword is a login too, so that whoever has only a token can guess no faster than a stranger.
func (s *server) ChangePassword(ctx context.Context, request *outlastv1.ChangePasswordRequest) (*outlastv1.ChangePasswordResponse, error) {
	if request.CurrentPassword == "" {
		return nil, status.Error(codes.InvalidArgument, "the current password is missing; give it, and the new one")
	}
	if err := password.Check(request.NewPassword); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the new password %v", err)
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	name := rpc.Caller(ctx)
	if hash, err := s.hashOf(ctx, s.journal, name); err != nil || hash == nil {
		return nil, cmp.Or(err, status.Errorf(codes.FailedPrecondition, "%s has no password in Outlast; only a User has one, and a superuser applies the first", name))
	}
	installation, err := s.definitions.Installation(ctx, s.journal)
	if err != nil {
		return nil, err
	}
	address := throttle.Address(rpc.CallingHops(ctx), installation.GetLogin().GetTrustedProxies())
	in, err := s.loginWithPassword(ctx, name, request.CurrentPassword, request.NewPassword, address)
	if errors.Is(err, errWrongPassword) { // Clients would take UNAUTHENTICATED for a refusal of their token.
		return nil, status.Error(codes.PermissionDenied, "the current password is wrong; try again, or ask a superuser for a new one")
	}
	return &outlastv1.ChangePasswordResponse{Token: in.GetToken(), Secret: in.GetSecret()}, err
}
