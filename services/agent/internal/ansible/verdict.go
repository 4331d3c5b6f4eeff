package ansible

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/vars"
)

// Verdict is what a run's output says about how it went.
type Verdict struct {
	// Followed means that the plugin reported the run to its end.
	Followed bool
	// Failure, if set, means that the job failed for this reason, whatever its exit status.
	Failure string
	// Explanation is for the job otherwise. It is empty after a run with nothing to remark on.
	Explanation string
	// Artifacts is what set_stats kept for the whole run, as a JSON object, or nil.
	Artifacts []byte
	// Notes are for the job's timeline.
	Notes []string
	// HostResults is nil unless the playbook began, and was aimed at some host.
	HostResults *storev1.HostResults
	// Listing is the inventory's hosts, if they were asked for and could be read. It is Volatile if a
	// script or a plugin had a part in it.
	Listing  *storev1.HostGroups
	Volatile bool
}

// Artifacts become variables.
const maxArtifacts = vars.MaxBytes

// outcome is what the plugin says when the playbook is over.
type outcome struct {
	Failure     string `json:"failure"`
	Explanation string `json:"explanation"`
}

// A judge collects what the Verdict rests on.
type judge struct {
	hasEvents     bool
	outcome       *outcome
	artifacts     []byte
	artifactsSize int
	fatal         errorFinder
	hosts         hostLedger
}

// sawEvent notes that the run goes on, so that no error printed before was what ended it.
func (j *judge) sawEvent() {
	j.hasEvents = true
	j.fatal.forget()
}

func (j *judge) addArtifacts(piece []byte) {
	if j.artifactsSize += len(piece); j.artifactsSize <= maxArtifacts {
		j.artifacts = append(j.artifacts, piece...)
	}
}

func (j *judge) setOutcome(payload []byte) error {
	j.outcome = &outcome{}
	if err := json.Unmarshal(payload, j.outcome); err != nil {
		return fmt.Errorf("read the outcome from the callback plugin: %w", err)
	}
	return nil
}

var unparsedInventory = regexp.MustCompile(`^(Completely failed to parse inventory source|No inventory was parsed)`)

func (j *judge) verdict() Verdict {
	verdict := j.reasons()
	verdict.Notes, verdict.HostResults = j.hosts.notes, j.hosts.results()
	verdict.Listing, verdict.Volatile = j.hosts.listing, j.hosts.volatile
	return verdict
}

func (j *judge) reasons() Verdict {
	if j.outcome != nil {
		verdict := Verdict{Followed: true, Failure: j.outcome.Failure, Explanation: j.outcome.Explanation}
		if j.artifactsSize <= maxArtifacts {
			verdict.Artifacts = j.artifacts
		} else if verdict.Failure == "" {
			verdict.Failure = fmt.Sprintf("the playbook's set_stats data takes %d bytes, and the limit is %d MiB: keep large values elsewhere, and pass on where they are",
				j.artifactsSize, maxArtifacts>>20)
		}
		return verdict
	}
	switch message := j.fatal.message(); {
	case unparsedInventory.MatchString(message):
		return Verdict{Failure: "Ansible could not read the inventory, and its output says why: correct it until `ansible-inventory --list` reads it with no warning (" + message + ")"}
	case message != "":
		return Verdict{Explanation: "Ansible stopped with an error: " + message}
	case !j.hasEvents:
		return Verdict{Explanation: "Ansible reported no events: see the job's output"}
	default:
		return Verdict{}
	}
}

// An errorFinder keeps the last error that Ansible printed. Text is all there is to go by, as most
// fatal errors come before it loads any callback.
type errorFinder struct {
	// project and private are the attempt's folders, which mean nothing to a reader.
	project, private string
	// line is the start of the line being read.
	line []byte
	// text is the error so far. It is complete once it has a place or is long enough.
	text, place string
}

const maxErrorText = 500

var (
	color = regexp.MustCompile("\x1b\\[[0-9;]*m")
	// Each pattern has the form of ansible-core up to 2.18, then that of later ones.
	errorStart = regexp.MustCompile(`^(?:ERROR[!:]|\[ERROR\]:) *`)
	errorPlace = regexp.MustCompile(`^The error appears to be in '(.*)': line (\d+)|^Origin: (.*?):(\d+)`)
)

func (f *errorFinder) read(text []byte) {
	for piece := range bytes.Lines(text) {
		f.line = append(f.line, piece[:min(len(piece), 2*maxErrorText-len(f.line))]...)
		if piece[len(piece)-1] == '\n' {
			f.endLine()
		}
	}
}

func (f *errorFinder) endLine() {
	raw := f.line
	f.line = f.line[:0]
	collecting := f.text != "" && f.place == "" && len(f.text) < maxErrorText
	if !collecting && !bytes.Contains(raw, []byte("ERROR")) {
		return
	}
	line := strings.TrimSpace(color.ReplaceAllString(string(raw), ""))
	if start := errorStart.FindString(line); start != "" {
		f.text, f.place = " "+line[len(start):], ""
	} else if place := errorPlace.FindStringSubmatch(line); collecting && place != nil {
		f.place = fmt.Sprintf(" (%s, line %s)", place[1]+place[3], place[2]+place[4])
	} else if collecting && line != "" {
		f.text += " " + line
	}
}

func (f *errorFinder) forget() {
	f.line, f.text, f.place = f.line[:0], "", ""
}

// message gives the error in one line, with paths as they are within the project.
func (f *errorFinder) message() string {
	f.endLine()
	relative := strings.NewReplacer(f.project+"/", "", f.private+"/", "", filepath.Dir(f.private)+"/", "")
	text := relative.Replace(strings.TrimSpace(f.text))
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "..."
	}
	return strings.ToValidUTF8(text+relative.Replace(f.place), "")
}
