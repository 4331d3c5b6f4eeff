// Package podtoken makes and checks the token with which a pod acts for its attempt.
package podtoken

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

const (
	format = "outlast_pod_%d_%s"
	// maxTokens bounds a pass. Only an agent that restarts before the pod has its Secret asks for another.
	maxTokens = 8
)

func hashOf(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// Issue adds a token to a job's pass.
func Issue(pass *storev1.Pass, job int64) string {
	token := fmt.Sprintf(format, job, strings.ToLower(rand.Text()))
	pass.TokenHashes = append(pass.TokenHashes[max(len(pass.TokenHashes)+1-maxTokens, 0):], hashOf(token))
	return token
}

// JobOf returns the job that a token names, or 0 if it is no pod's.
func JobOf(token string) (job int64) {
	if _, err := fmt.Sscanf(token, format, &job, new(string)); err != nil {
		return 0
	}
	return job
}

// Opens reports whether a token was issued for a pass, which may be nil.
func Opens(pass *storev1.Pass, token string) bool {
	hash := hashOf(token)
	return slices.ContainsFunc(pass.GetTokenHashes(), func(issued []byte) bool { return bytes.Equal(issued, hash) })
}
