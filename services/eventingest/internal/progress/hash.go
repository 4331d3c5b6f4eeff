package progress

import (
	"crypto/sha256"
	"encoding"
	"hash"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
)

// hashAfter carries a running SHA-256 over a chunk's output. Each chunk holds the state before it, so
// that any replica can go on from any chunk.
func hashAfter(chunk *storev1.Chunk) []byte {
	running := restore(chunk.HashBefore)
	for _, frame := range chunk.Frames {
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
