package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/testbed/damage"
	"github.com/outlast-run/outlast/services/internal/chunks"
)

type sample struct {
	*storev1.BackupHeader
	entries []*storev1.BackupEntry
}

// newSample has each stream, and lacks two chunks that NATS had lost.
func newSample() *sample {
	return &sample{
		&storev1.BackupHeader{
			Magic: magic, Format: format, Version: "v9", Installation: "id", Offsets: slices.Repeat([]uint64{5}, chunks.Partitions),
			Journal: &storev1.SequenceRange{First: 3, Last: 4}, Events: &storev1.SequenceRange{First: 5, Last: 8}, Parcels: &storev1.SequenceRange{First: 1, Last: 1},
		},
		[]*storev1.BackupEntry{
			{Stream: storev1.BackupEntry_journal, Sequence: 3, Subject: "outlast.journal.id", Data: []byte("first")},
			{Stream: storev1.BackupEntry_journal, Sequence: 4, Subject: "outlast.journal.id", Data: []byte("second")},
			{Stream: storev1.BackupEntry_events, Sequence: 5, Subject: "outlast.events.0.a", Data: []byte("chunk")},
			{Stream: storev1.BackupEntry_events, Sequence: 7, Subject: "outlast.events.0.a", Data: []byte("another")},
			{Stream: storev1.BackupEntry_journal_objects, Sequence: 9, Subject: "$O.OUTLAST_JOURNAL_OBJECTS.M.a"},
			{Stream: storev1.BackupEntry_blobs, Sequence: 2, Subject: "$O.OUTLAST_BLOBS.C.a", Headers: map[string]string{"Outlast-Chunk": "0"}},
			{Stream: storev1.BackupEntry_parcels, Sequence: 1, Subject: "outlast.parcels.a", Data: []byte("parcel")},
			{End: true},
		},
	}
}

// content is what lies inside the compression.
func (s *sample) content(t require.TestingT) []byte {
	var content bytes.Buffer
	_, err := protodelim.MarshalTo(&content, s.BackupHeader)
	require.NoError(t, err)
	for _, entry := range s.entries {
		_, err := protodelim.MarshalTo(&content, entry)
		require.NoError(t, err)
	}
	return content.Bytes()
}

func compressed(content []byte) *bytes.Reader { return bytes.NewReader(zstd.EncodeTo(nil, content)) }

var flaws = map[string]func(*sample){
	"it has format 2, and this release reads format 1; restore it with version v9": func(s *sample) { s.Format++ },

	"it is not a backup of Outlast":                   func(s *sample) { s.Magic = "" },
	"its header makes no sense":                       func(s *sample) { s.Parcels = nil },
	"(its header makes no sense)":                     func(s *sample) { s.Offsets = s.Offsets[1:] },
	"header makes no sense":                           func(s *sample) { s.Events.Last = math.MaxUint64 },
	"it lacks message 5 of the journal":               func(s *sample) { s.Journal.Last++ },
	"message 4 of journal is out of place":            func(s *sample) { s.entries = s.entries[1:] },
	"message 5 of events is out of place":             func(s *sample) { s.entries[3].Sequence = 5 },
	"message 1099511627776 of events is out of place": func(s *sample) { s.entries[3].Sequence = 1 << 40 },
	`a message of blobs has the subject "elsewhere"`:  func(s *sample) { s.entries[5].Subject = "elsewhere" },
	"a message of 9 has the subject":                  func(s *sample) { s.entries[5].Stream = 9 },
	"cut short or damaged (EOF)":                      func(s *sample) { s.entries = s.entries[:7] },
}

func TestABackupThatIsNewerOrMakesNoSenseIsRefused(t *testing.T) {
	_, err := Check(compressed(newSample().content(t)))
	require.NoError(t, err)
	for says, spoil := range flaws {
		s := newSample()
		spoil(s)
		_, err := Check(compressed(s.content(t)))
		require.ErrorContains(t, err, says)
	}
}

// shelves stands in for NATS: it numbers the messages of each stream, and has room for only so many.
type shelves struct {
	jetstream.JetStream
	next map[string]uint64 // by the prefix of a stream's subjects
	room int
}

var errNoRoom = errors.New("no room")

func (s *shelves) PublishMsgAsync(msg *nats.Msg, _ ...jetstream.PublishOpt) (jetstream.PubAckFuture, error) {
	if s.room--; s.room < 0 {
		return nil, errNoRoom
	}
	for prefix, sequence := range s.next {
		if strings.HasPrefix(msg.Subject, prefix) {
			s.next[prefix]++
			return stored{sequence: sequence}, nil
		}
	}
	return nil, nats.ErrNoResponders
}

type stored struct {
	jetstream.PubAckFuture
	sequence uint64
}

func (s stored) Err() <-chan error { return nil }

func (s stored) Ok() <-chan *jetstream.PubAck {
	ack := make(chan *jetstream.PubAck, 1)
	ack <- &jetstream.PubAck{Sequence: s.sequence}
	return ack
}

// What Check calls whole is restored, with each stream ending where the header says. Anything else is refused as
// damaged, and NATS is not blamed. The input is what lies inside the compression, whose checksum would refuse nearly all.
func FuzzBackup(f *testing.F) {
	content := newSample().content(f)
	for _, seed := range damage.Seeds(content, 30) {
		f.Add(seed)
	}
	for _, spoil := range flaws {
		s := newSample()
		spoil(s)
		f.Add(s.content(f))
	}
	for _, length := range []uint64{maxEntry, 1 << 30, math.MaxUint64} {
		f.Add(binary.AppendUvarint(slices.Clone(content[:1+content[0]]), length))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		var checked error
		whole := compressed(content)
		require.Less(t, damage.Allocated(func() { _, checked = Check(whole) }), maxEntry+4*maxWindow+1000*len(content))
		file, err := open(compressed(content))
		if err != nil {
			require.Error(t, checked)
			return
		}
		const room = 1000
		server := &shelves{room: room + len(content), next: map[string]uint64{
			"journal": file.Journal.First, "outlast.events.": file.Events.First, "outlast.parcels.": file.Parcels.First, "$O.OUTLAST_": 1,
		}}
		switch err := fill(t.Context(), &bus.Bus{JetStream: server}, file, "journal"); {
		case errors.Is(err, errNoRoom):
			require.Greater(t, max(sizeOf(file.Events), sizeOf(file.Parcels)), uint64(room/2), "only the header can ask for so many gaps")
		case checked != nil:
			require.ErrorContains(t, err, "cut short or damaged")
		default:
			require.NoError(t, err)
			for prefix, sequences := range map[string]*storev1.SequenceRange{"journal": file.Journal, "outlast.events.": file.Events, "outlast.parcels.": file.Parcels} {
				require.Equal(t, sequences.First+sizeOf(sequences), server.next[prefix], prefix)
			}
		}
	})
}

func sizeOf(r *storev1.SequenceRange) uint64 { return max(r.Last, r.First-1) - (r.First - 1) }
