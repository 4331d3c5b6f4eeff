package awximport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/outlast-run/outlast/internal/secret"
)

// An exportList is one of the lists that an export can have.
type exportList struct {
	name string
	kind kind
}

// exportLists are in the order in which they are converted and counted.
var exportLists = []exportList{
	{"notification_templates", notificationKind}, {"credential_types", credentialTypeKind}, {"credentials", credentialKind},
	{"organizations", organizationKind}, {"projects", projectKind}, {"inventory", inventoryKind}, {"inventory_sources", sourceKind},
	{"job_templates", jobKind}, {"workflow_job_templates", workflowKind}, {"execution_environments", environmentKind},
	{"schedules", scheduleKind}, {"users", userKind}, {"teams", teamKind}, {"applications", applicationKind},
}

// An entry is an item of one of those lists.
type entry struct {
	key
	raw  json.RawMessage
	head head
	// home is the organization that it goes to. One that AWX had in none has "", and goes where it is used.
	home string
	// homeName is its name there.
	homeName string
	// drafts has what became of it, by organization.
	drafts  map[string]*draft
	carried bool
}

// head has the fields that others need to know of an entry.
type head struct {
	Key *naturalKey `json:"natural_key"`
	// These two differ from the key's in an export that was edited. References go by the key.
	Name               word
	Organization       *naturalKey
	Project, Inventory *naturalKey
	DefaultEnvironment *naturalKey `json:"default_environment"`
	Related            struct {
		Schedules []json.RawMessage
		Nodes     []struct {
			Template *naturalKey `json:"unified_job_template"`
		} `json:"workflow_nodes"`
	}
}

// export finds entries.
type export struct {
	entries map[kind][]*entry
	byKey   map[key][]*entry
	// byName has keys with only a kind and a name.
	byName map[key][]*entry
	// sources has each inventory's.
	sources map[*entry][]*entry
	// marksSecrets is false for older exports, which have "" in place of `$encrypted$`.
	marksSecrets bool
}

func (c *converter) index(lists []list) error {
	known := false
	for _, l := range lists {
		if l.name == "inventories" {
			l.name = "inventory"
		}
		at := slices.IndexFunc(exportLists, func(e exportList) bool { return e.name == l.name })
		var items []json.RawMessage
		switch subject := fmt.Sprintf("%.80q", l.name); {
		case at < 0:
			if matters(l.items) {
				c.report.add(unknownList, subject, "")
			}
			continue
		case json.Unmarshal(l.items, &items) != nil:
			return fmt.Errorf("%s is not a list; %s", subject, giveExport)
		case items == nil:
			c.report.add(unreadableList, subject, "")
		}
		known, c.marksSecrets = true, c.marksSecrets || bytes.Contains(l.items, []byte(secret.Hidden))
		for i, raw := range items {
			c.add(exportLists[at].kind, raw, nil, fmt.Sprintf("%s[%d]", l.name, i))
		}
	}
	if !known {
		return errors.New("this has none of an export's lists, such as job_templates or projects; " + giveExport)
	}
	// A template's schedules are within it, and also at the top if those were asked for.
	for _, k := range []kind{projectKind, sourceKind, jobKind, workflowKind} {
		for _, e := range c.entries[k] {
			for i, raw := range e.head.Related.Schedules {
				c.add(scheduleKind, raw, e, fmt.Sprintf("%s: related.schedules[%d]", e, i))
			}
		}
	}
	for _, entries := range c.entries {
		slices.SortStableFunc(entries, func(a, b *entry) int { return a.compare(b.key) })
	}
	for _, source := range c.entries[sourceKind] {
		if inventory, _ := c.find(source.head.Key.Inventory, inventoryKind); inventory != nil {
			c.sources[inventory] = append(c.sources[inventory], source)
		}
	}
	return nil
}

// add takes the entry that a schedule lies within, if it does.
func (c *converter) add(k kind, raw json.RawMessage, parent *entry, place string) {
	e, own := &entry{raw: raw, drafts: map[string]*draft{}}, &naturalKey{}
	// A field of the wrong type is found when the entry is converted.
	_ = json.Unmarshal(raw, &e.head)
	// An application's key may have its organization's number.
	if e.head.Key.name() == "" || k == applicationKind {
		_, e.head.Key = json.Unmarshal(raw, own), own
	}
	if e.head.Key.Type = k; parent != nil && e.head.Key.Template == nil {
		e.head.Key.Template = parent.head.Key
	}
	if e.key = e.head.Key.as(k); e.name == "" || raw[0] != '{' {
		c.report.add(nameless, place, "")
		c.nameless[k]++
		return
	}
	if k == jobKind && e.head.Key.anyOrganization {
		e.organization = e.head.Project.as(projectKind).organization
	}
	if slices.ContainsFunc(c.byKey[e.key], func(twin *entry) bool { return k == scheduleKind && parent != nil || sameJSON(twin.raw, raw) }) {
		return
	}
	named := key{kind: k, name: e.name}
	c.entries[k], c.byKey[e.key], c.byName[named] = append(c.entries[k], e), append(c.byKey[e.key], e), append(c.byName[named], e)
}

func sameJSON(a, b json.RawMessage) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

// find returns the entry that a reference means. The error names it, and follows "needs".
func (x *export) find(ref *naturalKey, expected kind) (*entry, error) {
	wanted := ref.as(expected)
	found := x.byKey[wanted]
	if len(found) == 0 && ref != nil {
		// Older exports, and people, leave parts of a key out.
		for _, e := range x.byName[key{kind: wanted.kind, name: wanted.name}] {
			anywhere := ref.anyOrganization && wanted.organization == ""
			if (anywhere || e.organization == wanted.organization) && cmp.Or(wanted.within, e.within) == e.within {
				found = append(found, e)
			}
		}
	}
	switch {
	case len(found) == 0 || expected != "" && wanted.kind != expected:
		return nil, fmt.Errorf("%s, which is not in the export", wanted)
	case len(found) > 1:
		return nil, fmt.Errorf("%s, of which the export has %d", wanted, len(found))
	}
	return found[0], nil
}
