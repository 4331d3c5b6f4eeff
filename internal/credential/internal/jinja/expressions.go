package jinja

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/outlast-run/outlast/internal/suggest"
)

// Each of these functions reads one level of Jinja's precedence, the loosest first.

func (p *parser) expression() expression {
	defer p.descend()()
	value := p.disjunction()
	if !p.take("if") {
		return value
	}
	condition := p.disjunction()
	if p.take("else") {
		return choice(condition, value, p.expression())
	}
	return choice(condition, value, constant(Value{}))
}

// chain reads operands with an operator between them, and combines them from the left.
func (p *parser) chain(operator string, operand func() expression, combine func(Value, expression) Value) expression {
	first := operand()
	var others []expression
	for p.take(operator) {
		others = append(others, operand())
	}
	return func() Value {
		result := first()
		for _, other := range others {
			result = combine(result, other)
		}
		return result
	}
}

func (p *parser) disjunction() expression {
	return p.chain("or", p.conjunction, func(left Value, right expression) Value {
		return choice(constant(left), constant(left), right)()
	})
}

func (p *parser) conjunction() expression {
	return p.chain("and", p.negation, func(left Value, right expression) Value {
		return choice(constant(left), right, constant(left))()
	})
}

func (p *parser) negation() expression {
	if !p.take("not") {
		return p.comparison()
	}
	defer p.descend()()
	negated := p.negation()
	return func() Value { return Bool(!negated().isTrue()) }
}

func equal(a, b Value) bool { return a.kind == b.kind && a.text == b.text }

func order(a, b Value) int {
	if a.kind == text && b.kind == text {
		return cmp.Compare(a.text, b.text)
	}
	return cmp.Compare(a.toInt(), b.toInt())
}

var comparisons = []struct {
	operator string
	holds    func(a, b Value) bool
}{
	{"==", equal},
	{"!=", func(a, b Value) bool { return !equal(a, b) }},
	{">=", func(a, b Value) bool { return order(a, b) >= 0 }},
	{"<=", func(a, b Value) bool { return order(a, b) <= 0 }},
	{">", func(a, b Value) bool { return order(a, b) > 0 }},
	{"<", func(a, b Value) bool { return order(a, b) < 0 }},
	{"in", func(a, b Value) bool { return strings.Contains(b.text, a.text) }},
	{"not in", func(a, b Value) bool { return !strings.Contains(b.text, a.text) }},
}

func (p *parser) comparison() expression {
	left := p.sum()
	for _, c := range comparisons {
		if p.take(strings.Fields(c.operator)...) {
			right := p.sum()
			return func() Value {
				a, b := left(), right()
				return Bool(p.scope.afford(len(b.text)) && c.holds(a, b))
			}
		}
	}
	return left
}

func (p *parser) sum() expression {
	return p.chain("+", p.concatenation, func(left Value, next expression) Value {
		right := next()
		if left.kind == number && right.kind == number {
			return integer(left.toInt() + right.toInt())
		}
		return p.scope.join(left, right)
	})
}

func (p *parser) concatenation() expression {
	return p.chain("~", p.filtered, func(left Value, right expression) Value { return p.scope.join(left, right()) })
}

func (p *parser) filtered() expression {
	for value := p.primary(); ; {
		switch {
		case p.take("|"):
			value = p.filter(value)
		case p.take("is"):
			value = p.test(value)
		default:
			return value
		}
	}
}

func (p *parser) test(subject expression) expression {
	wanted, tested := !p.take("not"), undefined
	switch name := p.word(); name {
	case "defined":
		wanted = !wanted
	case "none":
		tested = none
	case "undefined":
	default:
		p.fail("has the test %.40q, which injectors do not support; use defined, undefined or none", name)
	}
	return func() Value { return Bool((subject().kind == tested) == wanted) }
}

func (p *parser) primary() expression {
	switch {
	case p.take("("):
		defer p.expect(")")
		return p.expression()
	case p.take("'"):
		return p.quoted('\'')
	case p.take(`"`):
		return p.quoted('"')
	}
	word := p.word()
	if n, err := strconv.ParseInt(word, 10, 54); err == nil {
		return constant(integer(int(n)))
	}
	value, known := p.scope.Names[word]
	switch {
	case word == "true" || word == "True" || word == "false" || word == "False":
		value = Bool(strings.EqualFold(word, "true"))
	case word == "none" || word == "None":
		value = Value{kind: none, text: "None"}
	case word == "":
		p.unexpected("a name or a value")
	case p.take("("):
		p.fail("calls %.40s, and injectors support no calls; use a filter, as in {{ name | lower }}", word)
	case !known:
		p.fail("uses %.40q, which is not defined; %s", word, suggest.Or("use the id of a field, or the path of one of the type's files", word, maps.Keys(p.scope.Names)))
	}
	return constant(value)
}

// quoted reads from after an opening quote.
func (p *parser) quoted(quote byte) expression {
	var read []byte
	for rest, i := p.rest(), 0; i < len(rest); i++ {
		c := rest[i]
		if c == quote {
			p.at += i + 1
			return constant(Text(string(read), false))
		}
		if c == '\\' && i+1 < len(rest) {
			i++
			escape := strings.IndexByte(`nrt\'"`, rest[i])
			if escape < 0 {
				p.fail(`has a backslash before other than n, r, t, a quote or itself; write it as \\`)
				return nil
			}
			c = "\n\r\t\\'\""[escape]
		}
		read = append(read, c)
	}
	p.fail("has a quote that is not closed; close it")
	return nil
}
