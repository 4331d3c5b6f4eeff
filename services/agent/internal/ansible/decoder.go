package ansible

import (
	"encoding/json"
	"fmt"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
)

// A Decoder turns the output of an Invocation into frames, in bounded memory. Text that belongs to
// no event becomes `verbose` events. It is not safe for concurrent use. After an error, every call
// returns that error, and Close must still be called.
type Decoder struct {
	marker []byte
	// undecided is the end of the input, while it may be the start of a record.
	undecided []byte
	// data is the next event's. It is held until it is whole, so that a run killed in the middle of
	// an event leaves no broken JSON.
	data    spillBuffer
	frames  framer
	inEvent bool
	judge   judge
	err     error

	masker *mask.Masker
	// textMask runs on across events, so a tail that may begin a secret goes with the next text.
	textMask *mask.Stream
	dataMask *mask.JSONStream
}

type eventHeader struct {
	Event      string `json:"event"`
	UUID       string `json:"uuid"`
	ParentUUID string `json:"parent_uuid"`
	Failed     bool   `json:"failed"`
	Changed    bool   `json:"changed"`
}

// NewDecoder takes an Invocation's Env. The Decoder hands each frame, masked, to emit, which may keep it.
func NewDecoder(env []string, masker *mask.Masker, emit func(*storev1.Frame) error) *Decoder {
	var settings runSettings
	err := json.Unmarshal([]byte(parseEnviron(env)[runVariable]), &settings)
	if err != nil {
		err = fmt.Errorf("the invocation has no valid %s: %w", runVariable, err)
	}
	return &Decoder{
		marker: []byte(recordStart + settings.Token),
		data:   spillBuffer{dir: settings.Private},
		frames: framer{emit: emit},
		judge:  judge{fatal: errorFinder{project: settings.Project, private: settings.Private}},
		err:    err,
		masker: masker, textMask: masker.Stream(), dataMask: masker.EventStream(),
	}
}

// Write takes the next bytes of output, cut anywhere.
func (d *Decoder) Write(p []byte) (int, error) {
	input := p
	if len(d.undecided) > 0 {
		input = append(d.undecided, p...) //nolint:gocritic // d.undecided is replaced below
	}
	for d.err == nil {
		text, found, rest := nextRecord(input, d.marker)
		if d.err = d.text(d.textMask.Next(text)); d.err != nil {
			break
		}
		if found == nil {
			d.undecided = append(d.undecided[:0], rest...)
			return len(p), nil
		}
		d.err = d.record(found)
		input = rest
	}
	return 0, d.err
}

// Flush emits the text that is waiting for more, so that it shows while the run is quiet.
func (d *Decoder) Flush() error {
	if d.err != nil {
		return d.err
	}
	if d.inEvent {
		d.err = d.frames.pause()
	} else {
		d.err = d.frames.end()
	}
	return d.err
}

// Close emits what is left, once the output has ended, and judges the run.
func (d *Decoder) Close() (Verdict, error) {
	defer d.data.reset()
	// Past a whole marker it is a record that was cut short, not text.
	if d.err == nil && len(d.undecided) < len(d.marker) {
		d.err = d.text(d.textMask.Next(d.undecided))
	}
	d.undecided = nil
	if d.err == nil {
		d.err = d.text(d.textMask.End())
	}
	if d.err == nil {
		d.err = d.frames.end()
	}
	verdict := d.judge.verdict()
	maskHostNames(verdict.HostResults, d.masker)
	return verdict, d.err
}

func (d *Decoder) text(text []byte) error {
	if !d.inEvent {
		d.judge.fatal.read(text)
	}
	return d.frames.addStdout(text)
}

func (d *Decoder) record(r *record) error {
	switch r.kind {
	case recordData:
		return d.data.add(d.dataMask.Next(r.payload))
	case recordBegin:
		return d.begin(r.payload)
	case recordEnd:
		d.inEvent = false
		return d.frames.end()
	case recordArtifacts:
		d.judge.addArtifacts(r.payload)
		return nil
	case recordReport:
		return d.judge.hosts.add(r.payload)
	case recordOutcome:
		return d.judge.setOutcome(r.payload)
	default:
		return fmt.Errorf("the callback plugin wrote a record of the unknown kind %q", r.kind)
	}
}

func (d *Decoder) begin(payload []byte) error {
	var header eventHeader
	if err := json.Unmarshal(payload, &header); err != nil {
		return fmt.Errorf("read an event from the callback plugin: %w", err)
	}
	if err := d.data.add(d.dataMask.End()); err != nil {
		return err
	}
	if err := d.frames.begin(header); err != nil {
		return err
	}
	d.inEvent = true
	d.judge.sawEvent()
	return d.data.drain(d.frames.addData)
}
