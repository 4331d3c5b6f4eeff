package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	keyPrefix  = "outlast_key_"
	keyBytes   = 32
	maxKeyFile = 1 << 20
)

// key is one for AES-256.
type key []byte

func newKey() key {
	k := make(key, keyBytes)
	rand.Read(k)
	return k
}

func (k key) id() string {
	sum := sha256.Sum256(k)
	return hex.EncodeToString(sum[:6])
}

func (k key) line() string { return keyPrefix + base64.RawURLEncoding.EncodeToString(k) + "\n" }

func (k key) aead() cipher.AEAD {
	// Neither fails for a key of this length.
	block, _ := aes.NewCipher(k)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// NewKeyLine returns a random key, as a line of a key file.
func NewKeyLine() string { return newKey().line() }

// AddKey puts a random key at the end of a key file, which it makes if there is none. The key is on disk when it returns.
func AddKey(path string) (id string, err error) {
	// To append keeps the file's owner, and any link or mount that leads to it.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return "", fmt.Errorf("cannot add a key: %w", err)
	}
	defer file.Close()
	before, err := io.ReadAll(io.LimitReader(file, maxKeyFile))
	if err == nil {
		_, err = parseKeys(path, string(before))
	}
	if err != nil {
		return "", err
	}
	made := newKey()
	line := made.line()
	if len(before) > 0 && before[len(before)-1] != '\n' {
		line = "\n" + line
	}
	if _, err := file.WriteString(line); err != nil {
		return "", fmt.Errorf("cannot add a key: %w", errors.Join(err, file.Truncate(int64(len(before)))))
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer folder.Close()
	return made.id(), errors.Join(file.Sync(), folder.Sync())
}

// readKeys returns at least one, oldest first.
func readKeys(path string) ([]key, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the key file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxKeyFile))
	if err != nil {
		return nil, fmt.Errorf("cannot read the key file: %w", err)
	}
	keys, err := parseKeys(path, string(text))
	if err == nil && len(keys) == 0 {
		err = fmt.Errorf("%s holds no key", path)
	}
	return keys, err
}

func parseKeys(path, text string) (keys []key, err error) {
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		encoded, prefixed := strings.CutPrefix(line, keyPrefix)
		k, err := base64.RawURLEncoding.DecodeString(encoded)
		if !prefixed || err != nil || len(k) != keyBytes {
			return nil, fmt.Errorf("line %d of %s is not a key, which is %s and 43 characters", i+1, path, keyPrefix)
		}
		keys = append(keys, k)
	}
	return keys, nil
}
