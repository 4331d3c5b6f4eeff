// Package tokens makes and checks the tokens of accounts, nodes and pods. Each leads to the record that vouches for it,
// which holds only its hash.
package tokens

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"
)

// most bounds the tokens of one record.
const most = 8

// New returns a random token that says what it is for.
func New(prefix string) string { return prefix + strings.ToLower(rand.Text()) }

// Hash is what is stored of a token. A token is too random to need a slow one.
func Hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// Add drops the oldest hash if there are too many.
func Add(hashes [][]byte, hash []byte) [][]byte {
	return append(hashes[max(len(hashes)+1-most, 0):], hash)
}

// Has reports whether a hash is among some.
func Has(hashes [][]byte, hash []byte) bool {
	return slices.ContainsFunc(hashes, func(other []byte) bool { return bytes.Equal(other, hash) })
}
