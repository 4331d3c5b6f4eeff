package progress

import (
	"crypto/sha256"
	"encoding"
	"hash"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// HashAfter carries a running SHA-256 over the output of some frames. Each chunk holds the state before it, so
// that any replica can go on from any chunk.
func HashAfter(before []byte, frames []*storev1.Frame) []byte {
	running := restore(before)
	for _, frame := range frames {
		running.Write(frame.Stdout)
	}
	state, _ := running.(encoding.BinaryMarshaler).MarshalBinary()
	return state
}

// restore starts afresh from a state that is empty or unreadable. The receipt then shows a mismatch.
func restore(state []byte) hash.Hash {
	running := sha256.New()
	if len(state) > 0 {
		_ = running.(encoding.BinaryUnmarshaler).UnmarshalBinary(state)
	}
	return running
}
