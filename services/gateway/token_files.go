package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/account"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/service"
	"github.com/outlast-run/outlast/internal/tokens"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	fileJoinToken = "from-file"
	// minTokenLength is what makes a fast hash enough.
	minTokenLength = 20
)

// registerAdminToken makes a new token in the file the admin's only one. So one that has leaked is replaced, with
// those that were made for the admin with it, by deleting the file and starting again.
func registerAdminToken(config Config, j *journal.Journal) error {
	if config.AdminTokenFile == "" {
		return nil
	}
	token, err := readOrMakeToken(config.AdminTokenFile, tokens.AdminPrefix)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), service.OpenTimeout)
	defer cancel()
	return j.Update(ctx, func(tx *journal.Tx) error {
		if record.Tokens.Get(tx, tokens.Key(token)) != nil {
			return nil
		}
		for hash, other := range record.Tokens.All(j) {
			if other.Name == account.Admin {
				record.Tokens.Delete(tx, hash)
			}
		}
		account.EndLink(tx)
		record.Tokens.Put(tx, tokens.Key(token), &storev1.Token{Name: account.Admin, Created: timestamppb.Now()})
		return nil
	})
}

// registerJoinToken leaves one that has been revoked as it is, until the file has another.
func registerJoinToken(config Config, j *journal.Journal) error {
	if config.JoinTokenFile == "" {
		return nil
	}
	token, err := readOrMakeToken(config.JoinTokenFile, tokens.JoinPrefix)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), service.OpenTimeout)
	defer cancel()
	return j.Update(ctx, func(tx *journal.Tx) error {
		if !bytes.Equal(record.JoinTokens.Get(tx, fileJoinToken).GetHash(), tokens.Hash(token)) {
			terms := &outlastv1.JoinToken{Name: fileJoinToken, Created: timestamppb.Now(), CreatedBy: "--join-token-file"}
			record.JoinTokens.Put(tx, fileJoinToken, &storev1.JoinToken{Hash: tokens.Hash(token), Terms: terms})
		}
		return nil
	})
}

func readOrMakeToken(path, prefix string) (string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(tokens.New(prefix) + "\n")
		err = renameio.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use a token's file: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if len(token) < minTokenLength {
		return "", fmt.Errorf("the token in %s has fewer than %d characters; put a longer random one there, or delete the file to have one made", path, minTokenLength)
	}
	return token, nil
}
