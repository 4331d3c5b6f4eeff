// Package secret encrypts what users store.
//
// Secrets are sealed with data keys that the journal holds, and those with a key from a file that NATS never sees. To
// change that key thus rewrites one record, and what was sealed long ago, as in a queued job, still opens.
package secret

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A sealed secret is this byte, the place of its data key in the keyring as a varint, and AES-GCM's output.
const format = 1

var (
	errDamaged = status.Error(codes.FailedPrecondition, "a stored secret cannot be decrypted; apply its definition again, with the value")
	errNewer   = status.Error(codes.FailedPrecondition, "a stored secret cannot be decrypted, as a newer release of Outlast stored it; upgrade this replica")
)

// Keeper seals and opens secrets. The errors of those two are FAILED_PRECONDITION, and fit to show.
type Keeper struct {
	file string
	// opened has data keys, by their sealed form.
	opened sync.Map
}

// NewKeeper takes the path of a key file, or "". It reads the file whenever it needs a key that it has not yet used.
func NewKeeper(file string) *Keeper { return &Keeper{file: file} }

// Seal returns a secret's stored form, which opens only for the same organization.
func (k *Keeper) Seal(tx *journal.Tx, organization, text string) (*outlastv1.Value, error) {
	ring := Keyring(tx)
	if ring == nil {
		keys, err := k.fileKeys()
		if err != nil {
			return nil, noKey(err)
		}
		// A later key may not have reached every replica yet.
		ring = rotated(nil, keys, keys[0])
		record.Keyrings.Put(tx, record.WholeKeyring, ring)
	}
	place := len(ring.Keys) - 1
	sealing, err := k.open(ring.Keys[place])
	if err != nil {
		return nil, noKey(err)
	}
	header := binary.AppendUvarint([]byte{format}, uint64(place))
	return &outlastv1.Value{Sealed: sealing.aead().Seal(header, nil, []byte(text), []byte(organization))}, nil
}

// Open returns the text of a stored value, sealed or not. It takes nil.
func (k *Keeper) Open(from journal.Reader, organization string, value *outlastv1.Value) (string, error) {
	if len(value.GetSealed()) == 0 {
		return value.GetValue(), nil
	}
	if value.Sealed[0] > format {
		return "", errNewer
	}
	ring := Keyring(from)
	dataKey, encrypted := split(ring, value.Sealed)
	if dataKey == nil {
		return "", errDamaged
	}
	opening, err := k.open(dataKey)
	if err != nil && dataKey.KeyId != KeyID(ring) {
		return "", status.Errorf(codes.FailedPrecondition, "a secret was stored under the key %s, which is lost; give its value again", dataKey.KeyId)
	} else if err != nil {
		return "", noKey(err)
	}
	text, err := opening.aead().Open(nil, nil, encrypted, []byte(organization))
	if err != nil {
		return "", errDamaged
	}
	return string(text), nil
}

// KeyIDFor says which of the key file's keys opens a value. It is "" for one that Seal did not make.
func KeyIDFor(ring *storev1.Keyring, value *outlastv1.Value) string {
	dataKey, _ := split(ring, value.GetSealed())
	return dataKey.GetKeyId()
}

func split(ring *storev1.Keyring, sealed []byte) (dataKey *storev1.DataKey, encrypted []byte) {
	if len(sealed) == 0 || sealed[0] != format {
		return nil, nil
	}
	place, length := binary.Uvarint(sealed[1:])
	if length <= 0 || place >= uint64(len(ring.GetKeys())) {
		return nil, nil
	}
	return ring.Keys[place], sealed[1+length:]
}

func (k *Keeper) open(dataKey *storev1.DataKey) (key, error) {
	if known, ok := k.opened.Load(string(dataKey.Sealed)); ok {
		return known.(key), nil
	}
	wrapping, err := k.fileKey(dataKey.KeyId)
	if err != nil {
		return nil, fmt.Errorf("secrets are stored under the key %s: %w", dataKey.KeyId, err)
	}
	opened, err := wrapping.aead().Open(nil, nil, dataKey.Sealed, nil)
	if err != nil {
		return nil, fmt.Errorf("the key %s does not open the keyring", dataKey.KeyId)
	}
	k.opened.Store(string(dataKey.Sealed), key(opened))
	return opened, nil
}

// Has says why the key file cannot give a key, if it cannot.
func (k *Keeper) Has(id string) error {
	_, err := k.fileKey(id)
	return err
}

// FileKeyIDs lists the key file as it is now, oldest first.
func (k *Keeper) FileKeyIDs() (ids []string, err error) {
	keys, err := k.fileKeys()
	for _, each := range keys {
		ids = append(ids, each.id())
	}
	return ids, err
}

func (k *Keeper) fileKey(id string) (key, error) {
	keys, err := k.fileKeys()
	if err != nil {
		return nil, err
	}
	if found := find(keys, id); found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("%s does not have that key", k.file)
}

func find(keys []key, id string) key {
	if i := slices.IndexFunc(keys, func(other key) bool { return other.id() == id }); i >= 0 {
		return keys[i]
	}
	return nil
}

func (k *Keeper) fileKeys() ([]key, error) {
	if k.file == "" {
		return nil, errors.New("this service has no key file")
	}
	return readKeys(k.file)
}

func noKey(err error) error {
	return status.Errorf(codes.FailedPrecondition, "%v; give catalog, task-manager, triggers and notifier the same --key-file", err)
}
