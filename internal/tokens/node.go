package tokens

import (
	"encoding/hex"
	"strings"
	"time"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// JoinPrefix begins a join token that Outlast has made.
const JoinPrefix = "outlast_join_"

const nodePrefix = "outlast_node_"

// ForNode makes a token, which is good once the node has enrolled with it.
func ForNode(name string) string { return New(nodePrefix + hex.EncodeToString([]byte(name)) + "_") }

// NodeOf returns the node that a token names, or "" if it is no node's.
func NodeOf(token string) string {
	rest, isNodes := strings.CutPrefix(token, nodePrefix)
	encoded, _, _ := strings.Cut(rest, "_")
	if name, err := hex.DecodeString(encoded); isNodes && err == nil {
		return string(name)
	}
	return ""
}

// Spent says why a join token admits nobody, or "" if it does.
func Spent(terms *outlastv1.JoinToken, now time.Time) string {
	switch {
	case terms == nil || terms.Revoked:
		return "has been revoked"
	case terms.Expires != nil && now.After(terms.Expires.AsTime()):
		return "has expired"
	}
	return ""
}
