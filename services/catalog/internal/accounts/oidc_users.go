package accounts

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/account"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/sso"
)

const oidcUsersGuard = "oidc-users"

// oidcUsers yields them all, and makes tx depend on there being no others.
func oidcUsers(j *journal.Journal, tx *journal.Tx) iter.Seq2[string, *storev1.OIDCUser] {
	record.Guards.Get(tx, oidcUsersGuard)
	return record.OIDCUsers.All(j)
}

// admit records a login, and returns the account's name. That stays as it first was: many providers let people rename
// themselves, which must neither lift a ban nor hide who did what.
func (s *server) admit(tx *journal.Tx, issuer string, person sso.Person, now time.Time) (string, error) {
	isTheirs := func(user *storev1.OIDCUser) bool { return user.Issuer == issuer && user.Subject == person.Subject }
	name := account.OfOIDC(person.Username)
	for known, user := range oidcUsers(s.journal, tx) {
		if isTheirs(user) {
			name = known
		}
	}
	user := record.OIDCUsers.Edit(tx, name)
	switch {
	case user == nil:
		user = &storev1.OIDCUser{Issuer: issuer, Subject: person.Subject}
		record.Guards.Put(tx, oidcUsersGuard, &storev1.Guard{})
	case !isTheirs(user):
		return "", status.Errorf(codes.PermissionDenied, "someone else has logged in as %s; if they have left, a superuser frees the name with `outlast oidc-user delete`", name)
	case user.Disabled:
		return "", status.Errorf(codes.PermissionDenied, "%s is disabled; ask a superuser", name)
	}
	user.Groups, user.LastLogin = person.Groups, timestamppb.New(now)
	record.OIDCUsers.Put(tx, name, user)
	return name, nil
}

func shownOIDCUser(name string, u *storev1.OIDCUser) *outlastv1.OIDCUser {
	return &outlastv1.OIDCUser{Name: name, Issuer: u.Issuer, Subject: u.Subject, Groups: u.Groups, LastLogin: u.LastLogin, Disabled: u.Disabled}
}

func (s *server) ListOIDCUsers(ctx context.Context, _ *outlastv1.ListOIDCUsersRequest) (*outlastv1.ListOIDCUsersResponse, error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	response := &outlastv1.ListOIDCUsersResponse{}
	for name, user := range record.OIDCUsers.All(s.journal) {
		response.Users = append(response.Users, shownOIDCUser(name, user))
	}
	slices.SortFunc(response.Users, func(a, b *outlastv1.OIDCUser) int { return cmp.Compare(a.Name, b.Name) })
	return response, nil
}

func findOIDCUser(tx *journal.Tx, given string) (string, error) {
	name := given
	if !account.IsOIDC(name) {
		name = account.OfOIDC(given)
	}
	if record.OIDCUsers.Get(tx, name) == nil {
		return "", status.Errorf(codes.NotFound, "there is no OIDC user %.80q; `outlast oidc-user list` shows who has logged in", given)
	}
	return name, nil
}

func (s *server) DisableOIDCUser(ctx context.Context, request *outlastv1.DisableOIDCUserRequest) (*outlastv1.DisableOIDCUserResponse, error) {
	user, err := s.setDisabled(ctx, request.Name, true)
	return &outlastv1.DisableOIDCUserResponse{User: user}, err
}

func (s *server) EnableOIDCUser(ctx context.Context, request *outlastv1.EnableOIDCUserRequest) (*outlastv1.EnableOIDCUserResponse, error) {
	user, err := s.setDisabled(ctx, request.Name, false)
	return &outlastv1.EnableOIDCUserResponse{User: user}, err
}

func (s *server) setDisabled(ctx context.Context, given string, disabled bool) (shown *outlastv1.OIDCUser, err error) {
	err = s.journal.Update(ctx, func(tx *journal.Tx) error {
		name, err := findOIDCUser(tx, given)
		if err != nil {
			return err
		}
		user := record.OIDCUsers.Edit(tx, name)
		if user.Disabled != disabled {
			user.Disabled = disabled
			record.OIDCUsers.Put(tx, name, user)
			deleteTokens(s.journal, tx, name)
		}
		shown = shownOIDCUser(name, user)
		return nil
	})
	return shown, err
}

func (s *server) DeleteOIDCUser(ctx context.Context, request *outlastv1.DeleteOIDCUserRequest) (*outlastv1.DeleteOIDCUserResponse, error) {
	return &outlastv1.DeleteOIDCUserResponse{}, s.journal.Update(ctx, func(tx *journal.Tx) error {
		name, err := findOIDCUser(tx, request.Name)
		if err == nil {
			record.OIDCUsers.Delete(tx, name)
			deleteTokens(s.journal, tx, name)
		}
		return err
	})
}
