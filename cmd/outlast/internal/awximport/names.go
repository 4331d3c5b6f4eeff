package awximport

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/outlast-run/outlast/internal/credential"
	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// settleHomes gives each entry its organization and its name there, before any copy can take that.
func (c *converter) settleHomes() {
	var housed []*entry
	wanted := map[record.Ref]int{}
	ref := func(e *entry) record.Ref { return definition.RefTo(definitionKinds[e.kind], e.home, e.homeName) }
	for _, l := range exportLists {
		for _, e := range c.entries[l.kind] {
			if e.home, e.homeName = c.homeOf(e), cmp.Or(string(e.head.Name), e.name); e.kind == userKind {
				e.homeName = strings.ToLower(e.name)
			} else if e.kind == organizationKind {
				e.homeName = e.name // Everything in it has that.
			}
			if e.home != "" && definitionKinds[e.kind] != 0 && (e.kind != credentialTypeKind || builtInType(e.key) == nil) {
				housed = append(housed, e)
				wanted[ref(e)]++
			}
		}
	}
	for name := range wanted {
		c.names[name] = true
	}
	for _, e := range housed {
		switch {
		case e.kind == userKind, e.kind == organizationKind: // A second of these is left out.
		case e.kind == credentialTypeKind && credential.BuiltIn(e.homeName) != nil:
			e.homeName = c.claim(definitionKinds[e.kind], e.home, e.homeName, "custom")
		case wanted[ref(e)] > 1 && e.kind == scheduleKind:
			e.homeName = c.claim(definitionKinds[e.kind], e.home, e.homeName, e.head.Key.Template.name())
		case wanted[ref(e)] > 1:
			e.homeName = c.claim(definitionKinds[e.kind], e.home, e.homeName, e.within)
		}
	}
}

func (c *converter) homeOf(e *entry) string {
	if own := e.head.Organization.name(); own != "" && e.kind != organizationKind && e.kind != scheduleKind {
		return own
	}
	switch e.kind {
	case organizationKind:
		return e.name
	case userKind, credentialTypeKind, teamKind:
		return cmp.Or(e.organization, definition.DefaultOrganization)
	case jobKind:
		return cmp.Or(e.organization, e.head.Project.as(projectKind).organization, definition.DefaultOrganization)
	case workflowKind:
		home := e.organization
		for _, node := range e.head.Related.Nodes {
			home = cmp.Or(home, node.Template.as("").organization)
		}
		return cmp.Or(home, definition.DefaultOrganization)
	case scheduleKind:
		if target, _ := c.find(e.head.Key.Template, ""); target != nil {
			return cmp.Or(target.home, definition.DefaultOrganization)
		}
		return definition.DefaultOrganization
	}
	return e.organization
}

// claim returns a name that is free: the one that is wanted, or that with a qualifier or a number in brackets.
func (c *converter) claim(k outlastv1.DefinitionKind, organization, wanted, qualifier string) string {
	name := wanted
	for n := 1; c.names[definition.RefTo(k, organization, name)]; n++ {
		if name = fmt.Sprintf("%s (%s)", wanted, qualifier); n > 1 || qualifier == "" {
			name = fmt.Sprintf("%s (%s)", wanted, strings.TrimSpace(fmt.Sprint(qualifier, " ", n)))
		}
	}
	c.names[definition.RefTo(k, organization, name)] = true
	return name
}

func (d *draft) noteCopy() {
	switch {
	case d.entry.home == "":
		d.note(noOrganization, "is in %q", d.organization)
	case d.entry.kind == credentialKind:
		d.note(copiedCredential, "is also in %q", d.organization)
	default:
		d.note(copied, "is also in %q", d.organization)
	}
}

// paths names files, so that no two collide on any file system.
type paths struct {
	given map[pathUse]string
	// taken counts the uses of each stem.
	taken map[string]int
}

type pathUse struct {
	entry                      *entry
	organization, folder, part string
}

// of returns the path for a part of an entry, such as secrets/ops/deploy.password.
func (p paths) of(e *entry, folder, part, extension string) string {
	stem := path.Join(folder, p.organization(cmp.Or(e.home, e.organization, "shared")), slug(e.name))
	if part != "" {
		stem += "." + slug(part)
	}
	return p.unique(pathUse{entry: e, folder: folder, part: part}, stem) + extension
}

func (p paths) organization(name string) string {
	return p.unique(pathUse{organization: name}, slug(name))
}

// unique numbers a stem that is taken, with a sign that no slug has.
func (p paths) unique(use pathUse, stem string) string {
	if p.given[use] == "" {
		folded := strings.ToUpper(stem)
		if p.taken[folded]++; p.taken[folded] > 1 {
			stem += fmt.Sprintf("+%d", p.taken[folded])
		}
		p.given[use] = stem
	}
	return p.given[use]
}

// device matches the names that Windows keeps for itself, where the folder may be checked out.
var device = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)$`)

// slug keeps the letters and digits of any script.
func slug(name string) string {
	const longest = 60
	words := strings.FieldsFunc(strings.ToLower(norm.NFKC.String(name)), func(r rune) bool {
		return r != '_' && !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	})
	text := strings.Join(words, "-")
	text = strings.TrimSuffix(strings.ToValidUTF8(text[:min(len(text), longest)], ""), "-")
	if text == "" || device.MatchString(text) {
		text += "_"
	}
	return text
}
