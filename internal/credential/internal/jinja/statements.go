package jinja

import (
	"fmt"
	"strings"
	"unicode"
)

// An expression has been parsed, and is evaluated by a call.
type expression func() Value

func constant(v Value) expression { return func() Value { return v } }

// A parser keeps its first error, and then acts as if the source had ended.
type parser struct {
	source string
	at     int
	scope  *Scope
	depth  int
	err    error
}

const maxDepth = 50

func (p *parser) rest() string { return p.source[p.at:] }

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
		if strings.Contains(p.source, "\n") {
			p.err = fmt.Errorf("line %d %w", 1+strings.Count(p.source[:p.at], "\n"), p.err)
		}
	}
	p.at = len(p.source)
}

// descend returns the way back up.
func (p *parser) descend() func() {
	if p.depth++; p.depth > maxDepth {
		p.fail("is nested more than %d deep; simplify it", maxDepth)
	}
	return func() { p.depth-- }
}

// body reads up to the end, or past the first word of a tag that closes a branch, which it returns.
func (p *parser) body() (whole expression, closer string) {
	defer p.descend()()
	var parts []expression
	for p.rest() != "" && closer == "" {
		plain, opener := p.untilTag()
		parts = append(parts, constant(Text(plain, false)))
		switch opener {
		case "{#":
			p.comment()
		case "{{":
			parts = append(parts, p.expression())
			p.closeTag("}}")
		case "{%":
			switch word := p.word(); word {
			case "if":
				parts = append(parts, p.branches())
			case "raw":
				parts = append(parts, p.raw())
			case "elif", "else", "endif":
				closer = word
			default:
				p.fail("has the tag %.40q, which injectors do not support; use only if, elif, else, endif and raw", word)
			}
		}
	}
	return func() Value {
		values := make([]Value, len(parts))
		for i, part := range parts {
			values[i] = part()
		}
		return p.scope.join(values...)
	}, closer
}

// untilTag reads plain text, and the start of the tag after it, if any.
func (p *parser) untilTag() (plain, opener string) {
	rest := p.rest()
	for i := range len(rest) - 1 {
		if rest[i] != '{' || !strings.ContainsRune("{%#", rune(rest[i+1])) {
			continue
		}
		plain, p.at = rest[:i], p.at+i+2
		if strings.HasPrefix(p.rest(), "-") {
			plain, p.at = strings.TrimRightFunc(plain, unicode.IsSpace), p.at+1
		}
		return plain, rest[i : i+2]
	}
	p.at = len(p.source)
	return rest, ""
}

func (p *parser) closeTag(closer string) {
	if p.take("-" + closer) {
		p.skipSpace()
	} else {
		p.expect(closer)
	}
}

func (p *parser) comment() {
	inside, _, closed := strings.Cut(p.rest(), "#}")
	if !closed {
		p.fail("has {# without #}; close the comment, or write {{ '{#' }}")
		return
	}
	p.at += len(strings.TrimSuffix(inside, "-"))
	p.closeTag("#}")
}

// branches reads from after `if` or `elif` to the end of `endif`.
func (p *parser) branches() expression {
	defer p.descend()()
	condition := p.disjunction()
	p.closeTag("%}")
	then, closer := p.body()
	otherwise := constant(Value{})
	switch closer {
	case "elif":
		return choice(condition, then, p.branches())
	case "else":
		p.closeTag("%}")
		otherwise, closer = p.body()
	}
	if closer != "endif" {
		p.fail("has an `if` that does not end; add {%% endif %%}")
	}
	p.closeTag("%}")
	return choice(condition, then, otherwise)
}

func choice(condition, then, otherwise expression) expression {
	return func() Value {
		if condition().isTrue() {
			return then()
		}
		return otherwise()
	}
}

func (p *parser) raw() expression {
	p.closeTag("%}")
	for start := p.at; p.rest() != ""; {
		from := p.at
		if plain, opener := p.untilTag(); opener == "{%" && p.take("endraw") {
			p.closeTag("%}")
			return constant(Text(p.source[start:from]+plain, false))
		}
	}
	p.fail("has a `raw` that does not end; add {%% endraw %%}")
	return nil
}

func (p *parser) skipSpace() {
	p.at = len(p.source) - len(strings.TrimLeftFunc(p.rest(), unicode.IsSpace))
}

func inWord(r rune) bool { return r == '_' || r == '.' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// word reads a name, with any dots, or a number.
func (p *parser) word() string {
	p.skipSpace()
	start := p.at
	p.at = len(p.source) - len(strings.TrimLeftFunc(p.rest(), inWord))
	return p.source[start:p.at]
}

// take moves past some words and signs, if they all come next.
func (p *parser) take(tokens ...string) bool {
	start := p.at
	for _, token := range tokens {
		var next string
		if inWord(rune(token[0])) {
			next = p.word()
		} else if p.skipSpace(); strings.HasPrefix(p.rest(), token) {
			next, p.at = token, p.at+len(token)
		}
		if next != token {
			p.at = start
			return false
		}
	}
	return true
}

func (p *parser) expect(sign string) {
	if !p.take(sign) {
		p.unexpected(sign)
	}
}

func (p *parser) unexpected(wanted string) {
	if p.skipSpace(); p.rest() == "" {
		p.fail("ends too soon; add %s", wanted)
	} else {
		p.fail("has %.20q where %s belongs; injectors support only a part of Jinja, which docs/credentials.md lists", p.rest(), wanted)
	}
}
