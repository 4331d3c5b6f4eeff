package rules

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A Caller is the account that makes a change.
type Caller struct {
	Name string
	*access.Rights
	// Uploaded reports whether it has sent the bytes of a digest.
	Uploaded func(digest string) bool
}

// MayAttach reports whether a caller has shown that it holds an archive, or administers a definition that has it.
// Knowing a digest is not enough, as a job would then show what is in the archive.
func (c Catalog) MayAttach(caller Caller, digest string) bool {
	if caller.IsSuperuser() || caller.Uploaded(digest) {
		return true
	}
	for key, outline := range c {
		if outline.archive() == digest && caller.Has(access.Admin, record.Ref(key)) {
			return true
		}
	}
	return false
}

// Holds reports whether some definition has an archive.
func (c Catalog) Holds(digest string) bool {
	for _, outline := range c {
		if outline.archive() == digest {
			return true
		}
	}
	return false
}

// A permit holds a plan against its caller's roles. Its verdict does not rest on whether anything hidden exists.
type permit struct {
	*Plan
	caller  Caller
	after   *exposure
	refusal manifest.Problems
	// lacked has what the document in hand has been refused for.
	lacked map[record.Ref]bool
}

// Permit returns an error with a line for each role that a caller lacks, to store the plan's definitions and delete
// some others. A document needs its roles even if it changes nothing, or applying would be a way to guess at secrets.
func (p *Plan) Permit(caller Caller, deleted []Key) error {
	if caller.IsSuperuser() {
		return nil
	}
	m := &permit{Plan: p, caller: caller, after: p.exposureAfter()}
	for _, d := range p.drafts {
		if m.lacked = map[record.Ref]bool{}; !m.onlyRepeats(d) && m.mayStore(d) {
			m.checkNamed(d)
			m.checkBrought(d)
		}
	}
	for _, key := range deleted {
		if !m.mayChange(key) {
			m.refusal.Add(nil, "", "to delete %s, %s", key, access.Lack(access.Admin, record.Ref(key)))
		}
	}
	return m.refusal.Err()
}

// onlyRepeats lets an organization's admin apply all that `get` gave them, with the shared definitions among it.
func (m *permit) onlyRepeats(d *draft) bool {
	return isOutlinedWhole(d.key.Kind) && m.caller.Sees(record.Ref(d.key)) && proto.Equal(m.stored[d.key].def, d.outline.def)
}

// mayChange lets the author of a schedule change it, for as long as they may launch what it does.
func (m *permit) mayChange(key Key) bool {
	return m.caller.Has(access.Admin, record.Ref(key)) ||
		key.Kind == outlastv1.DefinitionKind_schedule && m.stored[key].author == m.caller.Name && m.caller.Has(access.Execute, record.Ref(key))
}

func (m *permit) mayStore(d *draft) bool {
	ref, schedule := record.Ref(d.key), d.def.GetSchedule()
	target, role := access.Launched(ref.Organization, schedule)
	var lack string
	switch _, stored := m.stored[d.key]; {
	case m.mayChange(d.key):
		return true
	case schedule != nil && !m.caller.Has(role, target):
		lack = access.Lack(role, target)
	case schedule != nil && !stored:
		return true
	case isTemplate(ref.Kind) && !m.caller.Sees(ref):
		lack = "to make it, " + access.Lack(access.Admin, access.Whole(ref.Organization))
	default:
		lack = access.Lack(access.Admin, ref)
	}
	m.refusal.Add(d.doc, "", "%s", lack)
	return false
}

func (m *permit) need(d *draft, field string, role outlastv1.Role, key Key) {
	if ref := record.Ref(key); !m.lacked[ref] && !m.caller.Has(role, ref) {
		m.lacked[ref] = true
		m.refusal.Add(d.doc, field, "%s", access.Lack(role, ref))
	}
}

// needUse is for what a definition brings about without naming it. how ends a sentence, and names nothing hidden.
func (m *permit) needUse(d *draft, how string, resources []access.Resource) {
	for _, needed := range resources {
		if !m.lacked[needed.Ref] && !m.caller.Has(access.Use, needed.Ref) {
			m.lacked[needed.Ref] = true
			m.refusal.Add(d.doc, "", "%s, so %s", how, m.caller.LackOfUse(needed))
		}
	}
}

func (m *permit) name(key Key) string {
	if m.stored[key].hidden {
		return unseen
	}
	return key.String()
}

// checkNamed asks for a role on each definition that a document names.
func (m *permit) checkNamed(d *draft) {
	if d.def.GetRoleAssignment() != nil || d.def.GetTeam() != nil {
		m.checkGiven(d)
		return
	}
	for ref := range references(d.def) {
		_, had := slices.BinarySearchFunc(m.stored[d.key].uses, ref.key, Key.Compare)
		switch ref.key.Kind {
		case credentialKind, inventory, instanceGroup:
			m.need(d, ref.field, access.Use, ref.key)
		case jobTemplate, workflowTemplate:
			m.need(d, ref.field, access.Execute, ref.key)
		case project:
			// A job gets a project's files, and neither its credential nor its groups. So a template may keep its own.
			if !had || d.key.Kind != jobTemplate {
				m.need(d, ref.field, access.Use, ref.key)
			}
		default:
			if !had {
				m.need(d, ref.field, access.Read, ref.key)
			}
		}
	}
	if digest := d.outline.archive(); digest != "" && !m.IsListed(digest) && !m.stored.MayAttach(m.caller, digest) {
		m.refusal.Add(d.doc, "archive", "you have uploaded nothing with this digest; give `path` in its place")
	}
}

// checkGiven keeps an organization's admin, who holds all else that a role assignment or a team can give, from
// handing out another organization's instance groups.
func (m *permit) checkGiven(d *draft) {
	if proto.Equal(m.stored[d.key].def, d.outline.def) {
		return
	}
	for i, name := range d.def.GetRoleAssignment().GetInstanceGroups() {
		key := keyOf(instanceGroup, "", name)
		if group := m.stored[key].def; name != definition.DefaultGroup && (group == nil || !m.caller.Has(access.Admin, access.Whole(group.Organization))) {
			m.refusal.Add(d.doc, fmt.Sprintf("instance_groups[%d]", i), "only %s can give the role use on %s", access.Giver(record.Ref(key)), key)
		}
	}
	if d.key.Kind != team {
		return
	}
	for _, key := range m.after.users[d.key] {
		given := &outlastv1.JobTemplate{InstanceGroups: m.outline(key).def.GetRoleAssignment().GetInstanceGroups()}
		m.needUse(d, "its members get what "+m.name(key)+" gives", m.after.catalog.Equipment(record.Ref(key), given))
	}
}

// checkBrought asks for the role use on all that a definition lets its author reach.
func (m *permit) checkBrought(d *draft) {
	if len(m.lacked) > 0 {
		return // What a hidden definition brings would tell that it exists.
	}
	switch ref := record.Ref(d.key); d.key.Kind {
	case outlastv1.DefinitionKind_schedule:
		m.needUse(d, "its inventory brings instance groups", m.after.catalog.Equipment(ref, d.def.GetSchedule()))
	case jobTemplate, workflowTemplate:
		for _, key := range m.after.around(d.key) {
			how := "it sets the variables of every job that it leads to"
			if key.Kind == outlastv1.DefinitionKind_schedule {
				how = "it is launched by " + m.name(key)
			} else if key != d.key {
				how = "its artifacts become variables in " + m.name(key)
			}
			m.needUse(d, how, m.after.lacking(m.caller.Rights, key))
		}
	case project, inventory:
		for _, key := range m.after.around(d.key) {
			if m.applied[key] == nil {
				m.needUse(d, "it decides what "+m.name(key)+" runs", m.after.lacking(m.caller.Rights, key))
			}
		}
	}
}
