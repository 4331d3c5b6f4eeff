package rules

import (
	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/record"
)

// unseen stands in a message for the name of a definition that the caller may not see.
const unseen = "a definition that is hidden from you"

// By returns the outline with the account that last changed its definition.
func (o Outline) By(author string) Outline {
	o.author = author
	return o
}

// SeenBy returns the catalog with a mark on what a caller may not see. Its rules hold all the same, but their messages
// do not name it.
func (c Catalog) SeenBy(rights *access.Rights) Catalog {
	if rights.SeesAll() {
		return c
	}
	seen := make(Catalog, len(c))
	for key, outline := range c {
		outline.hidden = !rights.Sees(record.Ref(key))
		seen[key] = outline
	}
	return seen
}

// shows reports whether a definition will exist, and a message may say so.
func (p *Plan) shows(key Key) bool { return p.exists(key) && !p.stored[key].hidden }

// failHidden is fail for a stored definition that the caller may not see.
func (r crossCheck) failHidden(causes []cause) {
	for _, c := range causes {
		if d := r.applied[c.key]; d != nil && d.changed {
			d.fail(c.field, "would break %s; leave this as it was, or ask %s", unseen, access.Giver(record.Ref(r.key)))
			return
		}
	}
}
