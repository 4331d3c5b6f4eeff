package awximport

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/vars"
)

// A member is a host or a group.
type member struct {
	name, description string
	variables         vars.Set
	// disabled and grouped are for a host, and the lists for a group.
	disabled, grouped bool
	hosts, children   []string
}

type hostList struct {
	variables vars.Set
	hosts     map[string]*member
	groups    []*member
}

// hostPattern matches what an inventory file takes for a range or a port, and AWX for a name.
var hostPattern = regexp.MustCompile(`\[|^[^:]*:\d+$`)

// readHosts joins the two sides of each membership. The jobs of a smart inventory get no groups.
func (d *draft) readHosts(smart bool) hostList {
	all, groups := hostList{variables: d.variables("variables"), hosts: map[string]*member{}}, map[string]*member{}
	if smart {
		d.skip("related.groups")
	}
	for _, f := range d.objects("related.groups") {
		group := readMember(f)
		group.hosts, group.children = namesOf(f.references("related.hosts")), namesOf(f.references("related.children"))
		if groups[group.name] != nil || group.name == "all" {
			d.refuse(unreadable, "it has the group %.80q twice", group.name)
		}
		groups[group.name], all.groups = group, append(all.groups, group)
	}
	for _, f := range d.objects("related.hosts") {
		disabled := f.has("enabled") && !f.flag("enabled")
		host := readMember(f)
		host.disabled = disabled
		if hostPattern.MatchString(host.name) {
			d.refuse(unsupported, "an inventory file would take the host %.80q for a range or a port", host.name)
		} else if all.hosts[host.name] != nil && !smart {
			d.refuse(unreadable, "it has the host %.80q twice", host.name)
		}
		all.hosts[host.name] = cmp.Or(all.hosts[host.name], host)
		for _, name := range namesOf(f.references("related.groups")) {
			if group := groups[name]; group != nil {
				group.hosts = append(group.hosts, host.name)
			} else if !smart {
				d.refuse(incomplete, "it lacks the group %.80q of the host %.80q", name, host.name)
			}
		}
	}
	for _, group := range all.groups {
		for _, name := range group.hosts {
			if host := all.hosts[name]; host != nil {
				host.grouped = true
			} else {
				d.refuse(incomplete, "it lacks the host %.80q of the group %.80q", name, group.name)
			}
		}
		for _, name := range group.children {
			if groups[name] == nil {
				d.refuse(incomplete, "it lacks the child %.80q of the group %.80q", name, group.name)
			}
		}
	}
	return all
}

func readMember(f *fields) *member {
	f.skip("inventory")
	m := &member{name: f.text("name"), description: f.text("description"), variables: f.variables("variables")}
	if m.name == "" {
		f.wrong("name", "given")
	}
	return m
}

func namesOf(refs []*naturalKey) (names []string) {
	for _, ref := range refs {
		names = append(names, ref.name())
	}
	return names
}

func (l hostList) countDisabled() (count int) {
	for _, host := range l.hosts {
		if host.disabled {
			count++
		}
	}
	return count
}

// addHostsFile writes the enabled hosts, in the order in which AWX gives them to Ansible, or else only the disabled ones.
func (d *draft) addHostsFile(path string, l hostList, enabled bool) {
	described := map[*member]bool{}
	hostsNode := func(names []string) *yaml.Node {
		node, listed := mapping(), map[*member]bool{}
		for _, name := range names {
			switch host := l.hosts[name]; {
			case host == nil || host.disabled == enabled || listed[host]:
			case described[host]:
				listed[host] = true
				put(node, name, "", mapping())
			default:
				listed[host], described[host] = true, true
				put(node, name, host.description, d.variablesNode(host.variables))
			}
		}
		return node
	}
	all, groups := mapping(), mapping()
	if enabled {
		putAny(all, "vars", d.variablesNode(l.variables))
	}
	putAny(all, "hosts", hostsNode(slices.DeleteFunc(slices.Sorted(maps.Keys(l.hosts)), func(name string) bool { return l.hosts[name].grouped })))
	for _, group := range l.groups {
		node, children := mapping(), mapping()
		if putAny(node, "hosts", hostsNode(group.hosts)); !enabled {
			putAny(groups, group.name, node)
			continue
		}
		for _, child := range appendNew(nil, group.children...) {
			put(children, child, "", mapping())
		}
		putAny(node, "children", children)
		putAny(node, "vars", d.variablesNode(group.variables))
		put(groups, group.name, group.description, node)
	}
	putAny(all, "children", groups)
	d.addYAML(path, mapping(quoted("all"), all))
}

func mapping(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

func quoted(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
}

// put adds a member, with its description as a comment. An empty one has only its name.
func put(to *yaml.Node, name, description string, value *yaml.Node) {
	if len(value.Content) == 0 {
		value = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	label := quoted(name)
	if words := strings.FieldsFunc(description, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }); len(words) > 0 {
		label.HeadComment = "# " + strings.Join(words, " ")
	}
	to.Content = append(to.Content, label, value)
}

// putAny adds nothing that is empty.
func putAny(to *yaml.Node, name string, value *yaml.Node) {
	if len(value.Content) > 0 {
		put(to, name, "", value)
	}
}

func (d *draft) addYAML(path string, root *yaml.Node) {
	var text bytes.Buffer
	out := yaml.NewEncoder(&text)
	out.SetIndent(2)
	if err := cmp.Or(out.Encode(manifest.AsBlock(root)), out.Close()); err != nil {
		d.refuse(unreadable, "%v", err)
	}
	d.refuseHidden(text.Bytes())
	d.files = append(d.files, file{path, text.Bytes()})
}

// variablesNode returns YAML that gives Ansible the values which it gets from AWX as JSON.
func (d *draft) variablesNode(set vars.Set) *yaml.Node {
	if set.Len() == 0 {
		return mapping()
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(set.Text()), &document); err != nil {
		d.refuse(unreadable, "variables: %v", err)
		return mapping()
	}
	return forAnsible(document.Content[0])
}

func forAnsible(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[1].Kind == yaml.ScalarNode {
		switch text := node.Content[1].Value; node.Content[0].Value {
		case "__ansible_vault":
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!vault", Style: yaml.LiteralStyle, Value: text}
		case "__ansible_unsafe":
			if !strings.Contains(text, "{") {
				return quoted(text) // It has no Jinja, and newer Ansibles would read a tagged "1" as a number.
			}
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!unsafe", Style: yaml.TaggedStyle | yaml.DoubleQuotedStyle, Value: text}
		}
	}
	for i, child := range node.Content {
		node.Content[i] = forAnsible(child)
	}
	return node
}
