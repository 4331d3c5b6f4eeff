package backup

import (
	"fmt"
	"strings"

	"github.com/outlast-run/outlast/internal/blob"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/objects"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

var subjectPrefixes = map[part]string{
	storev1.BackupEntry_journal:         "", // A restore gives it a new subject.
	storev1.BackupEntry_events:          chunks.SubjectPrefix,
	storev1.BackupEntry_journal_objects: objects.SubjectPrefix(journal.ObjectStream),
	storev1.BackupEntry_blobs:           objects.SubjectPrefix(blob.Stream),
	storev1.BackupEntry_parcels:         chunks.ParcelPrefix,
}

// An order holds entries against their header. A restore acts on each before it has seen the checksum, and would fill
// the disk with gaps up to a damaged sequence, or publish on a subject that is not the stream's.
type order struct {
	// left has the sequences that may still come, for the streams that keep theirs.
	left map[part]*storev1.SequenceRange
}

func newOrder(header *storev1.BackupHeader) order {
	o := order{left: map[part]*storev1.SequenceRange{}}
	for stream := range streams {
		if whole := rangeOf(header, stream); whole != nil {
			o.left[stream] = &storev1.SequenceRange{First: whole.First, Last: whole.Last}
		}
	}
	return o
}

func (o order) admit(entry *storev1.BackupEntry) error {
	if entry.End {
		if left := o.left[storev1.BackupEntry_journal]; left.First <= left.Last {
			return fmt.Errorf("it lacks message %d of the journal", left.First)
		}
		return nil
	}
	if prefix, known := subjectPrefixes[entry.Stream]; !known || !strings.HasPrefix(entry.Subject, prefix) {
		return fmt.Errorf("a message of %s has the subject %.100q", entry.Stream, entry.Subject)
	}
	left := o.left[entry.Stream]
	if left == nil {
		return nil
	}
	// Only the journal can have no gap.
	if entry.Sequence < left.First || entry.Sequence > left.Last || entry.Stream == storev1.BackupEntry_journal && entry.Sequence != left.First {
		return fmt.Errorf("message %d of %s is out of place", entry.Sequence, entry.Stream)
	}
	left.First = entry.Sequence + 1
	return nil
}
