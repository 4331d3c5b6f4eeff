package awxapi

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/metadata"

	"github.com/outlast-run/outlast/internal/account"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// rememberedLogins bounds memory. One that is forgotten is made again.
	rememberedLogins = 10_000
	loginTimeout     = 30 * time.Second
)

// logins turns passwords into tokens. AWX's clients send a password with each request or command, so all who give the same
// one share a login. Whatever ends a user's tokens, such as a new password, thus ends this too.
type logins struct {
	accounts outlastv1.AccountServiceClient
	admit    func(context.Context) error
	key      []byte
	// shared has a login for each name and password.
	shared *lru.Cache[digest, sharedLogin]
	// proven has, for a name and an address, the password that Login last took from there. Any other try removes it, or
	// a guesser whom Login refuses could go on guessing against this memory.
	proven   *lru.Cache[digest, digest]
	underWay singleflight.Group
	sharing  sync.Mutex
}

// A digest is keyed, so that no password is kept.
type digest string

type sharedLogin struct {
	token string
	// stale is halfway through its life, so that a session which gets it can last.
	stale time.Time
}

func newLogins(accounts outlastv1.AccountServiceClient, admit func(context.Context) error) *logins {
	// These fail only for a size below 1.
	shared, _ := lru.New[digest, sharedLogin](rememberedLogins)
	proven, _ := lru.New[digest, digest](rememberedLogins)
	return &logins{accounts: accounts, admit: admit, key: []byte(rand.Text()), shared: shared, proven: proven}
}

func (l *logins) digestOf(parts ...string) digest {
	mac := hmac.New(sha256.New, l.key)
	fmt.Fprintf(mac, "%q", parts)
	return digest(mac.Sum(nil))
}

func (l *logins) token(ctx context.Context, user, password, hops string) (string, error) {
	if user == "" || password == "" || !utf8.ValidString(user) || !utf8.ValidString(password) {
		return "", refuse(http.StatusUnauthorized, "Give a username and a password, in UTF-8.")
	}
	name := account.Plain(strings.TrimSpace(user))
	secret, origin := l.digestOf(name, password), l.digestOf(name, hops)
	if last, _ := l.proven.Get(origin); last == secret {
		if token, good := l.current(ctx, secret); good {
			return token, nil
		}
	}
	l.proven.Remove(origin)
	token, err, _ := l.underWay.Do(string(secret+origin), func() (any, error) {
		// Others may be waiting for it when its first caller leaves.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loginTimeout)
		defer cancel()
		made, err := l.accounts.Login(metadata.AppendToOutgoingContext(ctx, "x-forwarded-for", hops), &outlastv1.LoginRequest{Username: user, Password: password})
		if err != nil {
			return "", err
		}
		defer l.proven.Add(origin, secret)
		return l.share(ctx, secret, made), nil
	})
	return token.(string), err
}

func (l *logins) current(ctx context.Context, secret digest) (token string, good bool) {
	login, _ := l.shared.Get(secret)
	return login.token, time.Now().Before(login.stale) && l.admit(withToken(ctx, login.token)) == nil
}

// share ends a new login if there is one already, as a user can have only so many.
func (l *logins) share(ctx context.Context, secret digest, made *outlastv1.LoginResponse) string {
	l.sharing.Lock()
	defer l.sharing.Unlock()
	if token, good := l.current(ctx, secret); good {
		// If this fails, the spare one expires unused.
		_, _ = l.accounts.Logout(withToken(ctx, made.Secret), &outlastv1.LogoutRequest{})
		return token
	}
	l.shared.Add(secret, sharedLogin{made.Secret, time.Now().Add(time.Until(made.Token.Expires.AsTime()) / 2)})
	return made.Secret
}
