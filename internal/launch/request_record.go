package launch

import (
	"bytes"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
)

// Remember writes the request record of a job that tx has created. The hash of a request with a password is sealed, as
// it would let one guess that.
func (l *Launcher) Remember(tx *journal.Tx, created *storev1.Job, fingerprint []byte) (err error) {
	request := &storev1.Request{JobId: created.Id}
	if len(record.Specs.Get(tx, created.Id).GetPasswords()) == 0 {
		request.Fingerprint = fingerprint
	} else if request.SealedFingerprint, err = l.keeper.Seal(tx, "", string(fingerprint)); err != nil {
		return err
	}
	record.Requests.Put(tx, created.Request, request)
	return nil
}

// Repeats reports whether a fingerprint is the one that a request record was made with.
func (l *Launcher) Repeats(tx *journal.Tx, earlier *storev1.Request, fingerprint []byte) (bool, error) {
	if earlier.SealedFingerprint == nil {
		return bytes.Equal(earlier.Fingerprint, fingerprint), nil
	}
	opened, err := l.keeper.Open(tx, "", earlier.SealedFingerprint)
	return opened == string(fingerprint), err
}
