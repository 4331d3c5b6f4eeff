package hosts

import (
	"net/netip"
	"regexp"
	"regexp/syntax"
	"strings"
)

// A limit may have maxSweeps patterns that each take a look at every host, and its wildcards and regular expressions
// may compile to maxSteps together, which is about one for each character. Names of hosts are free.
const maxSweeps, maxSteps = 100, 4000

type operator byte

const (
	union        operator = 0
	intersection operator = '&'
	exclusion    operator = '!'
)

// A pattern is one part of a limit.
type pattern struct {
	operator operator
	text     string
	// matcher is nil for a plain name.
	matcher *regexp.Regexp
}

// parse does not understand a limit that it might read otherwise than Ansible, or that would hold up its launch.
func (inv *Inventory) parse(limit string) (patterns []pattern, understood bool) {
	if mayBeOneAddress(limit) {
		return nil, false
	}
	sweeps, steps := 0, 0
	for _, text := range split(limit) {
		p := pattern{text: text}
		if first := operator(text[0]); first == intersection || first == exclusion {
			p = pattern{operator: first, text: text[1:]}
		}
		if inv.opaque(p.text) {
			return nil, false
		}
		if expression, ok := expressionOf(p.text); ok && !inv.hosts[p.text] {
			var size int
			if p.matcher, size = compile(expression); p.matcher == nil {
				return nil, false
			}
			steps += size
		}
		if p.matcher != nil || p.operator == intersection || inv.groups[p.text] != nil {
			sweeps++
		}
		if sweeps > maxSweeps || steps > maxSteps {
			return nil, false
		}
		patterns = append(patterns, p)
	}
	return patterns, true
}

// withPort has only the names that Ansible takes for a host's. It splits any other at the colon.
var withPort = regexp.MustCompile(`^((\w[\w-]*)?[[:alnum:]]\.)*(\w[\w-]*)?[[:alnum:]]:\d+$`)

var likeIPv6 = regexp.MustCompile(`^[[:xdigit:]:]*::|^([[:xdigit:]]+:){6}`)

// mayBeOneAddress reports whether Ansible may either split a limit or leave it whole. It leaves some that only begin
// as an address, such as fe80::1*, and its versions differ on one with a zone, such as fe80::1%eth0.
func mayBeOneAddress(limit string) bool {
	address, err := netip.ParseAddr(limit)
	return !strings.Contains(limit, ",") && likeIPv6.MatchString(limit) && (err != nil || address.Zone() != "")
}

// split uses commas if there are any. Otherwise colons and spaces separate, unless it is all one address.
func split(limit string) (patterns []string) {
	pieces := strings.Split(limit, ",")
	if _, err := netip.ParseAddr(limit); len(pieces) == 1 && err != nil && !withPort.MatchString(limit) {
		pieces = strings.Fields(strings.ReplaceAll(limit, ":", " "))
	}
	for _, piece := range pieces {
		if piece = strings.TrimSpace(piece); piece != "" {
			patterns = append(patterns, piece)
		}
	}
	return patterns
}

func (inv *Inventory) opaque(text string) bool {
	return text == "" || text[0] == '@' || strings.ContainsAny(text, "[]") || inv.hosts[text] && inv.groups[text] != nil
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

// expressionOf returns what a pattern stands for, unless it is a plain name.
func expressionOf(text string) (expression string, ok bool) {
	if expression, ok := strings.CutPrefix(text, "~"); ok {
		return "^(?:" + expression + ")", true
	}
	return "^" + wildcards.Replace(regexp.QuoteMeta(text)) + "$", strings.ContainsAny(text, "*?")
}

// compile returns no matcher for an expression that Go cannot read.
func compile(expression string) (matcher *regexp.Regexp, steps int) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, 0
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, 0
	}
	matcher, _ = regexp.Compile(expression)
	return matcher, len(program.Inst)
}
