package secret

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

// Keyring returns the installation's, or nil if no secret has been stored.
func Keyring(from journal.Reader) *storev1.Keyring {
	return record.Keyrings.Get(from, record.WholeKeyring)
}

// KeyID says which of the key file's keys is in use. It is "" for no keyring.
func KeyID(ring *storev1.Keyring) string {
	if len(ring.GetKeys()) == 0 {
		return ""
	}
	return ring.Keys[len(ring.Keys)-1].KeyId
}

// NextKeyID returns the key file's last key if that is new, and otherwise "".
func (k *Keeper) NextKeyID(ring *storev1.Keyring) (string, error) {
	ids, err := k.FileKeyIDs()
	if err != nil {
		return "", err
	}
	last := ids[len(ids)-1]
	// With no keyring, the first key is the one in use.
	if last == KeyID(ring) || slices.Contains(ring.GetFormerKeyIds(), last) || ring == nil && last == ids[0] {
		return "", nil
	}
	return last, nil
}

// Rotate puts the keyring under another of the key file's keys, and adds a data key for the secrets to come.
// A data key that the file cannot open stays as it is, so its secrets come back if their key is found.
func (k *Keeper) Rotate(tx *journal.Tx, id string) error {
	ring := Keyring(tx)
	if KeyID(ring) == id {
		return nil
	}
	keys, err := k.fileKeys()
	if err != nil {
		return err
	}
	to, err := k.fileKey(id)
	if err == nil {
		record.Keyrings.Put(tx, record.WholeKeyring, rotated(ring, keys, to))
	}
	return err
}

func rotated(old *storev1.Keyring, known []key, to key) *storev1.Keyring {
	ring := &storev1.Keyring{}
	if old != nil {
		ring = proto.CloneOf(old)
		ring.FormerKeyIds = append(ring.FormerKeyIds, KeyID(old))
	}
	wrap := func(dataKey key) *storev1.DataKey {
		return &storev1.DataKey{KeyId: to.id(), Sealed: to.aead().Seal(nil, nil, dataKey, nil)}
	}
	for i, dataKey := range ring.Keys {
		if from := find(known, dataKey.KeyId); from != nil {
			if opened, err := from.aead().Open(nil, nil, dataKey.Sealed, nil); err == nil {
				ring.Keys[i] = wrap(opened)
			}
		}
	}
	ring.Keys, ring.Since = append(ring.Keys, wrap(newKey())), timestamppb.Now()
	return ring
}
