package accounts

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/account"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/tokens"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	day                                    = 24 * time.Hour
	defaultTokenLifetime, maxTokenLifetime = 90 * day, 366 * day

	// An account has at most so many tokens from CreateToken, and as many logins.
	maxTokens           = 100
	maxDescriptionBytes = 200
)

func tokensGuard(name string) string { return "tokens/" + name }

// tokensOf returns an account's by their keys, without the admin token, and makes tx depend on there being no others.
func tokensOf(j *journal.Journal, tx *journal.Tx, name string) map[string]*storev1.Token {
	record.Guards.Get(tx, tokensGuard(name))
	found := map[string]*storev1.Token{}
	for key, token := range record.Tokens.All(j) {
		if token.Name == name && token.Expires != nil {
			found[key] = token
		}
	}
	return found
}

func deleteTokens(j *journal.Journal, tx *journal.Tx, name string) {
	for key := range tokensOf(j, tx, name) {
		record.Tokens.Delete(tx, key)
	}
	if record.Guards.Get(tx, tokensGuard(name)) != nil {
		record.Guards.Delete(tx, tokensGuard(name))
	}
}

// issue stores a token, and returns its secret. A login past the limit ends the oldest, so that one can always log in.
func (s *server) issue(tx *journal.Tx, token *storev1.Token, now time.Time) (string, error) {
	alike := tokensOf(s.journal, tx, token.Name)
	maps.DeleteFunc(alike, func(_ string, other *storev1.Token) bool { return other.Login != token.Login || !isGood(other, now) })
	if len(alike) >= maxTokens {
		if !token.Login {
			return "", status.Errorf(codes.ResourceExhausted, "%s has %d tokens, which is the limit; end one with `outlast token revoke`", token.Name, maxTokens)
		}
		record.Tokens.Delete(tx, slices.MinFunc(slices.Collect(maps.Keys(alike)), func(a, b string) int {
			return alike[a].Created.AsTime().Compare(alike[b].Created.AsTime())
		}))
	}
	token.Id, token.Created = strings.ToLower(rand.Text()[:12]), timestamppb.New(now)
	secret := tokens.ForAccount(tokens.Terms{Login: token.Login, Expires: token.Expires.AsTime()})
	record.Tokens.Put(tx, tokens.Key(secret), token)
	record.Guards.Put(tx, tokensGuard(token.Name), &storev1.Guard{})
	return secret, nil
}

// isGood is false of the admin token, which only its file manages.
func isGood(token *storev1.Token, now time.Time) bool {
	return now.Before(token.GetExpires().AsTime())
}

func shownToken(t *storev1.Token) *outlastv1.Token {
	return &outlastv1.Token{
		Id: t.Id, Account: t.Name, Description: t.Description, Created: t.Created, CreatedBy: t.CreatedBy, Expires: t.Expires, Login: t.Login,
	}
}

// serviceOrganization returns "" for an account that is a person's.
func serviceOrganization(name string) string {
	ref, _ := account.Ref(name)
	return ref.Organization
}

// administers reports whether the caller is above an account, which need not exist.
func administers(ctx context.Context, name string) bool {
	rights, organization := access.Of(ctx), serviceOrganization(name)
	return rights.IsSuperuser() || organization != "" && rights.Has(access.Admin, access.Whole(organization))
}

func mayRevoke(ctx context.Context, name string) bool {
	return name == rpc.Caller(ctx) || administers(ctx, name)
}

func mayList(ctx context.Context, name string) bool {
	return access.Of(ctx).SeesAll() || mayRevoke(ctx, name)
}

func errNotManaged(name string) error {
	if organization := serviceOrganization(name); organization != "" {
		return status.Errorf(codes.PermissionDenied, "the tokens of %.80q take the role admin on organization %.80q; ask someone who has it", name, organization)
	}
	return status.Errorf(codes.PermissionDenied, "the tokens of %.80q are for that user and for superusers; for a service account, write ORGANIZATION/NAME", name)
}

func (s *server) permitCreation(ctx context.Context, name string) error {
	switch {
	case access.Of(ctx).IsSuperuser(), name == rpc.Caller(ctx) && serviceOrganization(name) == "":
		return nil
	case !administers(ctx, name):
		return errNotManaged(name)
	}
	its, err := s.directory.Rights(ctx, name)
	if err == nil && !access.Of(ctx).Covers(its) {
		return status.Errorf(codes.PermissionDenied, "%.80q has a role that you lack, and which its token would give you; ask a superuser to make it", name)
	}
	return err
}

func (s *server) CreateToken(ctx context.Context, request *outlastv1.CreateTokenRequest) (*outlastv1.CreateTokenResponse, error) {
	name, lifetime := cmp.Or(request.Account, rpc.Caller(ctx)), time.Duration(request.Lifetime)*time.Second
	switch {
	case lifetime < 0 || lifetime > maxTokenLifetime:
		return nil, status.Errorf(codes.InvalidArgument, "the lifetime is out of range; give up to %d days", maxTokenLifetime/day)
	case len(request.Description) > maxDescriptionBytes || strings.ContainsFunc(request.Description, unicode.IsControl):
		return nil, status.Errorf(codes.InvalidArgument, "the description is too long, or has several lines; give one of up to %d bytes", maxDescriptionBytes)
	}
	if err := s.permitCreation(ctx, name); err != nil {
		return nil, err
	}
	response := &outlastv1.CreateTokenResponse{}
	return response, s.journal.Update(ctx, func(tx *journal.Tx) error {
		now := time.Now()
		latest, why, err := s.latestExpiry(ctx, tx, name, now)
		if err != nil {
			return err
		}
		expires := now.Add(cmp.Or(lifetime, min(defaultTokenLifetime, latest.Sub(now))))
		if expires.After(latest) || !expires.After(now) {
			return status.Errorf(codes.FailedPrecondition, "the token cannot last beyond %s, as %s", latest.UTC().Format(time.RFC3339), why)
		}
		token := &storev1.Token{Name: name, Description: request.Description, CreatedBy: rpc.Caller(ctx), Expires: timestamppb.New(expires)}
		response.Secret, err = s.issue(tx, token, now)
		response.Token = shownToken(token)
		return err
	})
}

// latestExpiry says how long a new token may last, and why no longer. It fails for an account that can have none.
func (s *server) latestExpiry(ctx context.Context, tx *journal.Tx, name string, now time.Time) (latest time.Time, why string, err error) {
	latest = now.Add(maxTokenLifetime)
	if key := rpc.CallingToken(ctx); key != "" {
		// Read in tx, it cannot make another in the moment at which it is revoked.
		switch calling := record.Tokens.Get(tx, key); {
		case calling == nil:
			return latest, "", status.Error(codes.Unauthenticated, "the token has just ended; log in again")
		case calling.Name == name && !calling.Login && calling.Expires != nil:
			latest, why = calling.Expires.AsTime(), "the one that makes it ends then; give a shorter lifetime, or `outlast login` first"
		}
	}
	exists, disabled := name == account.Admin, false
	if ref, defined := account.Ref(name); defined {
		def, err := s.definitions.Get(ctx, tx, ref)
		if err != nil {
			return latest, "", err
		}
		exists, disabled = exists || def.Spec != nil, isDisabled(def)
	} else if user := record.OIDCUsers.Get(tx, name); user != nil {
		installation, err := s.definitions.Installation(ctx, tx)
		if err != nil {
			return latest, "", err
		}
		exists, disabled = true, user.Disabled || user.Issuer != installation.GetLogin().GetOidc().GetIssuer()
		if stale := user.LastLogin.AsTime().Add(loginLifetime(installation)); stale.Before(latest) {
			latest, why = stale, "the groups of an OIDC user are known only from their last login; give a program a service account"
		}
	}
	switch {
	case !exists:
		err = status.Errorf(codes.NotFound, "there is no account %.80q; give a user's name, or a service account's ORGANIZATION/NAME", name)
	case disabled:
		err = status.Errorf(codes.FailedPrecondition, "%s is disabled; enable it first", name)
	}
	return latest, why, err
}

func (s *server) ListTokens(ctx context.Context, request *outlastv1.ListTokensRequest) (*outlastv1.ListTokensResponse, error) {
	if request.Account != "" && !mayList(ctx, request.Account) {
		return nil, errNotManaged(request.Account)
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	response, now := &outlastv1.ListTokensResponse{}, time.Now()
	for _, token := range record.Tokens.All(s.journal) {
		if isGood(token, now) && token.Name == cmp.Or(request.Account, token.Name) && mayList(ctx, token.Name) {
			response.Tokens = append(response.Tokens, shownToken(token))
		}
	}
	slices.SortFunc(response.Tokens, func(a, b *outlastv1.Token) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), a.Created.AsTime().Compare(b.Created.AsTime()))
	})
	return response, nil
}

func (s *server) RevokeToken(ctx context.Context, request *outlastv1.RevokeTokenRequest) (*outlastv1.RevokeTokenResponse, error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	for key, token := range record.Tokens.All(s.journal) {
		if token.Expires != nil && token.Id == request.Id && mayRevoke(ctx, token.Name) {
			return &outlastv1.RevokeTokenResponse{Token: shownToken(token)}, s.revoke(ctx, key)
		}
	}
	// The id is not quoted, as it may be the token itself.
	return nil, status.Error(codes.NotFound, "there is no token with that id that you may revoke; `outlast token list` shows their ids")
}

func (s *server) Logout(ctx context.Context, _ *outlastv1.LogoutRequest) (*outlastv1.LogoutResponse, error) {
	return &outlastv1.LogoutResponse{}, s.revoke(ctx, rpc.CallingToken(ctx))
}

func (s *server) revoke(ctx context.Context, key string) error {
	return s.journal.Update(ctx, func(tx *journal.Tx) error {
		switch token := record.Tokens.Get(tx, key); {
		case token == nil:
		case token.Expires == nil:
			return status.Error(codes.FailedPrecondition, "the admin token cannot be revoked; to replace it, delete its file and restart")
		default:
			record.Tokens.Delete(tx, key)
		}
		return nil
	})
}
