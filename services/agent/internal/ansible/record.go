package ansible

import (
	"bytes"
	"encoding/binary"
)

// The plugin writes records into the same pipe as Ansible's text, which keeps the two in order:
//
//	0x1e, the run's token, a kind, the payload's length in two bytes (big-endian), the payload
//
// A record is one write of at most PIPE_BUF bytes, so no other writer can land inside it, and the
// random token keeps a task's output from passing for one. Longer values take several records.
const (
	recordStart = "\x1e"
	maxRecord   = 4096
)

type recordKind byte

const (
	// A piece of the next event's event_data.
	recordData recordKind = 'D'
	// An eventHeader. The event's data is complete, and the text from here on is its stdout.
	recordBegin recordKind = 'B'
	// The event's text ends.
	recordEnd recordKind = 'E'
	// A piece of the run's artifacts.
	recordArtifacts recordKind = 'A'
	// An outcome. The artifacts are complete.
	recordOutcome recordKind = 'O'
	// A piece of a report. A line feed ends it.
	recordReport recordKind = 'R'
)

type record struct {
	kind    recordKind
	payload []byte
}

// nextRecord splits input into the text before its first record, that record, and the rest. With
// no whole record there, found is nil and rest is what may yet turn out to begin one.
func nextRecord(input, marker []byte) (text []byte, found *record, rest []byte) {
	head := len(marker) + 3
	for at := 0; ; at++ {
		skip := bytes.IndexByte(input[at:], marker[0])
		if skip < 0 {
			return input, nil, nil
		}
		at += skip
		candidate := input[at:]
		if !bytes.HasPrefix(marker, candidate[:min(len(candidate), len(marker))]) {
			continue
		}
		if len(candidate) < head {
			return input[:at], nil, candidate
		}
		size := head + int(binary.BigEndian.Uint16(candidate[head-2:]))
		if size > maxRecord {
			continue
		}
		if len(candidate) < size {
			return input[:at], nil, candidate
		}
		return input[:at], &record{recordKind(candidate[len(marker)]), candidate[head:size]}, candidate[size:]
	}
}
