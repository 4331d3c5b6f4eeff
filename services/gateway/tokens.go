package gateway

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/rpc"
	"github.com/outlast-run/outlast/pkg/service"
	"github.com/outlast-run/outlast/services/internal/podtoken"
)

const (
	adminName   = "admin"
	syncTimeout = 15 * time.Second
	// minTokenLength is what makes a fast hash enough.
	minTokenLength = 20
)

func hashOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// door is the way in for those outside. Their token is in the context's outgoing metadata.
type door struct{ passage }

func newDoor(j *journal.Journal, r router, m *metrics) door {
	return door{passage{r, m, func(ctx context.Context) (identity, error) { return authenticate(ctx, j) }}}
}

func withAuthorization(ctx context.Context, values []string) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.MD{"authorization": values})
}

// identity is whom a token stands for.
type identity struct {
	name string
	pod  *rpc.Pod
}

func authenticate(ctx context.Context, j *journal.Journal) (identity, error) {
	headers, _ := metadata.FromOutgoingContext(ctx)
	scheme, token, _ := strings.Cut(strings.Join(headers.Get("authorization"), ","), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return identity{}, status.Error(codes.Unauthenticated, "the call has no token; send the header `Authorization: Bearer TOKEN`")
	}
	token = strings.TrimSpace(token)
	who, known := lookUp(j, token)
	if !known {
		// Another replica may have stored it a moment ago.
		syncCtx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		if err := j.Sync(syncCtx); err != nil {
			return identity{}, status.Error(codes.Unavailable, "the token cannot be checked while NATS is away; try again")
		}
		if who, known = lookUp(j, token); !known {
			return identity{}, status.Error(codes.Unauthenticated, "the token is not valid here; the admin's is in the file admin.token of the server's data folder")
		}
	}
	return who, nil
}

func lookUp(j *journal.Journal, token string) (who identity, known bool) {
	if found := record.Tokens.Get(j, hashOf(token)); found != nil {
		return identity{name: found.Name}, true
	}
	id := podtoken.JobOf(token)
	pass := record.Passes.Get(j, id)
	return identity{"pod", &rpc.Pod{Job: id, Attempt: pass.GetAttemptId()}}, podtoken.Opens(pass, token)
}

// registerAdminToken makes the token in the file the admin's only one, so a token that has leaked is
// replaced by deleting the file and starting again.
func registerAdminToken(config Config, j *journal.Journal) error {
	if config.AdminTokenFile == "" {
		return nil
	}
	token, err := readOrMakeToken(config.AdminTokenFile)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), service.OpenTimeout)
	defer cancel()
	return j.Update(ctx, func(tx *journal.Tx) error {
		if record.Tokens.Get(tx, hashOf(token)) != nil {
			return nil
		}
		for hash, other := range record.Tokens.All(j) {
			if other.Name == adminName {
				record.Tokens.Delete(tx, hash)
			}
		}
		record.Tokens.Put(tx, hashOf(token), &storev1.Token{Name: adminName, Created: timestamppb.Now()})
		return nil
	})
}

func readOrMakeToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte("outlast_" + strings.ToLower(rand.Text()) + "\n")
		err = renameio.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("the admin token: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if len(token) < minTokenLength {
		return "", fmt.Errorf("the token in %s has fewer than %d characters; put a longer random one there, or delete the file to have one made", path, minTokenLength)
	}
	return token, nil
}
