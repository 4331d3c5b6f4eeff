package awximport

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A draft is an entry on its way to a definition of one organization. All that it brings along counts only if it is kept.
type draft struct {
	*converter
	*fields
	entry        *entry
	organization string
	// def has no spec if the draft is only a part of another.
	def *outlastv1.Definition
	// refusal is the first reason to leave it out.
	refusal         *note
	isFinal, isKept bool

	opened []*fields
	notes  []note
	uses   []*draft
	files  []file
	// hosts must be among the Installation's allowed_hosts.
	hosts  []string
	grants []grant
}

func (c *converter) newDraft(e *entry, organization string) *draft {
	d := &draft{converter: c, entry: e, organization: organization, def: &outlastv1.Definition{Kind: definitionKinds[e.kind], Organization: organization}}
	d.fields = d.open(e.raw, "")
	d.skip("name", "organization")
	return d
}

func (d *draft) note(t topic, format string, args ...any) {
	d.notes = append(d.notes, note{t, d.entry.String(), fmt.Sprintf(format, args...)})
}

func (d *draft) refuse(t topic, format string, args ...any) {
	if d.refusal == nil {
		d.refusal = &note{t, d.entry.String(), fmt.Sprintf(format, args...)}
	}
}

// A lack is why something that is named cannot be had.
type lack struct {
	topic  topic
	detail string
}

// borrow returns what a reference means, as a definition of the draft's own organization.
func (d *draft) borrow(ref *naturalKey, expected kind) (*draft, *lack) {
	e, err := d.find(ref, expected)
	if err != nil {
		return nil, &lack{needsMissing, err.Error()}
	}
	switch used := d.place(e, d.organization); {
	case !used.isFinal:
		return nil, &lack{unsupported, e.String() + ", which leads back to it"}
	case used.refusal != nil:
		return nil, &lack{needsLeftOut, e.String()}
	default:
		d.uses = append(d.uses, used)
		return used, nil
	}
}

// need is borrow for what the draft cannot do without. It gives nil for no reference, and for a refusal.
func (d *draft) need(ref *naturalKey, expected kind) *outlastv1.Definition {
	if ref == nil {
		return nil
	}
	used, lack := d.borrow(ref, expected)
	if lack != nil {
		d.refuse(lack.topic, "needs %s", lack.detail)
		return nil
	}
	return used.def
}

func (d *draft) needAll(refs []*naturalKey, expected kind) (names []string) {
	for _, ref := range refs {
		names = appendNew(names, d.need(ref, expected).GetName())
	}
	return names
}

// wantAll is for what the draft does the same work without.
func (d *draft) wantAll(refs []*naturalKey, expected kind, without topic) (names []string) {
	for _, ref := range refs {
		if used, lack := d.borrow(ref, expected); lack != nil {
			d.note(without, "%s", lack.detail)
		} else {
			names = appendNew(names, used.def.Name)
		}
	}
	return names
}

// require refuses a draft if the export could not read a list, which is not the same as an empty one.
func (f *fields) require(name string) {
	if !f.has(name) {
		f.owner.refuse(incomplete, "it has no %s", f.path+name)
	}
}

func appendNew(names []string, more ...string) []string {
	for _, name := range more {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// check says why apply would refuse the definition as it now stands.
func (d *draft) check() error { return d.rehearse(d.rehearsal.Check) }

// rehearse shows the rules a definition as `outlast apply` would send it.
func (d *draft) rehearse(apply func(...*outlastv1.Definition) error) error {
	def := proto.CloneOf(d.def)
	for _, value := range secret.Values(def) {
		if value.File != "" {
			text := secret.Hidden
			if at := slices.IndexFunc(d.files, func(f file) bool { return f.path == value.File && f.content != nil }); at >= 0 {
				text = string(d.files[at].content)
			}
			value.Value, value.File = &text, ""
		}
	}
	const uploaded = "sha256:0"
	if project := def.GetProject(); project.GetPath() != "" {
		project.Archive = uploaded
	} else if inventory := def.GetInventory(); inventory.GetPath() != "" {
		inventory.Archive = uploaded
	}
	defs := []*outlastv1.Definition{def}
	if len(d.hosts) > 0 {
		defs = append(defs, installation(d.hosts))
	}
	if err := apply(defs...); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return errors.New(strings.TrimPrefix(first, fmt.Sprintf("%s %.80q: ", manifest.KindName(def.Kind), def.Name)))
	}
	return nil
}

// finish reports the fields that nothing has read, and has the rules judge the definition.
func (d *draft) finish() {
	for _, f := range d.opened {
		for _, name := range f.remaining() {
			if matters(f.left[name]) {
				d.note(fieldLeft(f.path+name), "")
			}
		}
	}
	d.opened, d.isFinal = nil, true
	if d.refusal != nil || d.def.Spec == nil {
		return
	}
	spec, _ := proto.Marshal(&outlastv1.Definition{Spec: d.def.Spec})
	d.refuseHidden(spec)
	if d.refusal == nil {
		if err := d.rehearse(d.rehearsal.Apply); err != nil {
			d.refuse(refused, "%v", err)
		}
	}
}

// refuseHidden is for a secret that has no place of its own, as among variables.
func (d *draft) refuseHidden(content []byte) {
	if bytes.Contains(content, []byte(secret.Hidden)) {
		d.refuse(hiddenValue, "")
	}
}

// secret gives a Value a file of its own, which all copies of the entry share. Without text, the file is to be filled in.
func (d *draft) secret(field, text, hint string) *outlastv1.Value {
	f := file{path: d.paths.of(d.entry, SecretsFolder, field, "")}
	// What follows that mark is encrypted with AWX's key.
	if text == "" || strings.HasPrefix(text, secret.Hidden) {
		d.notes = append(d.notes, note{fillSecrets, f.path, hint + " of " + d.entry.String()})
	} else {
		f.content = []byte(text)
		d.notes = append(d.notes, note{movedSecrets, f.path, hint + " of " + d.entry.String()})
	}
	d.files = append(d.files, f)
	return &outlastv1.Value{File: f.path}
}
