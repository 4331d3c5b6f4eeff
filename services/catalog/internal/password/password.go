// Package password hashes users' passwords.
package password

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	minCharacters = 8
	maxBytes      = 1024

	// A hash is this byte, a salt, and Argon2id's output with the settings in derive.
	format    = 1
	saltBytes = 16

	// maxConcurrent bounds the memory that hashing takes, at 19 MiB each.
	maxConcurrent = 4
	// remembered is more passwords than one apply has time to hash.
	remembered = 1 << 16
)

var errOutOfTime = status.Error(codes.Unavailable, "there were too many passwords to hash in time; try again, which goes on from there")

// canonical is a password without what an editor adds to a file, and the same whichever way a keyboard composes its accents.
func canonical(text string) string {
	return norm.NFC.String(strings.TrimRight(strings.TrimPrefix(text, "\uFEFF"), "\r\n"))
}

// Check says why text cannot be a password.
func Check(text string) error {
	switch text = canonical(text); {
	case utf8.RuneCountInString(text) < minCharacters:
		return fmt.Errorf("has fewer than %d characters; choose a longer one", minCharacters)
	case len(text) > maxBytes:
		return fmt.Errorf("has more than %d bytes; choose a shorter one", maxBytes)
	case strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("has several lines or a control character, which cannot be typed at a prompt; give one line of text")
	}
	return nil
}

// Hasher makes and checks hashes, only so many at once. Its calls fail only if their context ends first.
type Hasher struct {
	turns chan struct{}
	// sealed has Seal's answers, by an HMAC of its arguments under key.
	sealed *lru.Cache[string, []byte]
	key    []byte
}

// NewHasher returns one for a whole process, which leaves a core for other work if there is more than one.
func NewHasher() (*Hasher, error) {
	sealed, err := lru.New[string, []byte](remembered)
	turns := min(max(runtime.GOMAXPROCS(0)-1, 1), maxConcurrent)
	return &Hasher{turns: make(chan struct{}, turns), sealed: sealed, key: []byte(rand.Text())}, err
}

// Seal returns what to store of a user's password: the hash that is stored if it matches, and otherwise a new one. It
// remembers, so an apply that is decided again, or repeated, hashes nothing.
func (h *Hasher) Seal(ctx context.Context, user string, stored []byte, text string) ([]byte, error) {
	if hash, ok := h.sealed.Get(h.question(user, stored, text)); ok {
		return hash, nil
	}
	hash, err := h.reseal(ctx, stored, text)
	if err != nil {
		return nil, err
	}
	h.sealed.Add(h.question(user, stored, text), hash)
	h.sealed.Add(h.question(user, hash, text), hash)
	return hash, nil
}

func (h *Hasher) reseal(ctx context.Context, stored []byte, text string) ([]byte, error) {
	if stored != nil {
		if same, err := h.Matches(ctx, stored, text); same || err != nil {
			return stored, err
		}
	}
	return h.Hash(ctx, text)
}

// Hash returns a new hash of a password.
func (h *Hasher) Hash(ctx context.Context, text string) ([]byte, error) {
	head := make([]byte, 1+saltBytes)
	head[0] = format
	rand.Read(head[1:])
	sum, err := h.derive(ctx, text, head[1:])
	return append(head, sum...), err
}

func (h *Hasher) question(user string, stored []byte, text string) string {
	mac := hmac.New(sha256.New, h.key)
	fmt.Fprintf(mac, "%q %q %q", user, stored, text)
	return string(mac.Sum(nil))
}

// Matches reports whether a hash is of a password. It takes as long without a hash, so its time does not tell who has one.
func (h *Hasher) Matches(ctx context.Context, hash []byte, text string) (bool, error) {
	if len(hash) <= 1+saltBytes || hash[0] != format {
		hash = make([]byte, 1+saltBytes)
	}
	sum, err := h.derive(ctx, text, hash[1:1+saltBytes])
	return err == nil && subtle.ConstantTimeCompare(hash[1+saltBytes:], sum) == 1, err
}

func (h *Hasher) derive(ctx context.Context, text string, salt []byte) ([]byte, error) {
	select {
	case h.turns <- struct{}{}:
		defer func() { <-h.turns }()
	case <-ctx.Done():
		return nil, errOutOfTime
	}
	const passes, kibibytes, threads, length = 2, 19 << 10, 1, 32
	return argon2.IDKey([]byte(canonical(text)), salt, passes, kibibytes, threads, length), nil
}
