package jinja

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// A filter gets its arguments in the order of its parameters. One that is not given is undefined.
type filter struct {
	parameters []string
	apply      func(s *Scope, subject Value, arguments []Value) Value
}

func onText(change func(string) string) filter {
	return onValue(func(v Value) Value { return Text(change(v.text), false) })
}

func onValue(change func(Value) Value) filter {
	return filter{apply: func(_ *Scope, subject Value, _ []Value) Value { return change(subject) }}
}

// filters has Jinja's most used, and those of Ansible that people look for here.
func filters() map[string]filter {
	orElse := filter{[]string{"default_value", "boolean"}, fallBack}
	return map[string]filter{
		"default":   orElse,
		"d":         orElse,
		"replace":   {[]string{"old", "new"}, replace},
		"indent":    {[]string{"width", "first"}, indent},
		"b64decode": {apply: decodeBase64},
		"b64encode": onText(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
		"lower":     onText(strings.ToLower),
		"upper":     onText(strings.ToUpper),
		"trim":      onText(strings.TrimSpace),
		"string":    onText(strings.Clone),
		"safe":      onText(strings.Clone),
		"quote":     onText(func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'" }),
		"urlencode": onText(func(s string) string { return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(s)) }),
		"tojson":    onValue(toJSON),
		"to_json":   onValue(toJSON),
		"int":       onValue(func(v Value) Value { return integer(v.toInt()) }),
		"length":    onValue(func(v Value) Value { return integer(utf8.RuneCountInString(v.text)) }),
		"bool": onValue(func(v Value) Value {
			return Bool(slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(v.text)))
		}),
	}
}

// filter reads from after a bar.
func (p *parser) filter(subject expression) expression {
	name := p.word()
	f, known := filters()[name]
	if !known {
		p.fail("has the filter %.40q, which injectors do not support; use one of %s", name, strings.Join(slices.Sorted(maps.Keys(filters())), ", "))
	}
	arguments := p.arguments(name, f.parameters)
	return func() Value {
		before, values := subject(), make([]Value, len(arguments))
		for i, argument := range arguments {
			values[i] = argument()
		}
		if before.kind == omitted || !p.scope.afford(len(before.text)) {
			return before
		}
		after := f.apply(p.scope, before, values)
		if before.secret && after.kind == text {
			after.secret = true
			if !strings.Contains(after.text, before.text) {
				p.scope.Derived = append(p.scope.Derived, after.text)
			}
		}
		return after
	}
}

func (p *parser) arguments(filter string, parameters []string) []expression {
	arguments := slices.Repeat([]expression{constant(Value{})}, len(parameters))
	if !p.take("(") {
		return arguments
	}
	for next := 0; p.err == nil && !p.take(")"); next++ {
		if next > 0 {
			p.expect(",")
		}
		if named := slices.IndexFunc(parameters, func(name string) bool { return p.take(name, "=") }); named >= 0 {
			arguments[named] = p.expression()
		} else if next < len(parameters) {
			arguments[next] = p.expression()
		} else {
			p.fail("gives %s more than the %d arguments that it takes here; remove the others", filter, len(parameters))
		}
	}
	return arguments
}

func fallBack(_ *Scope, subject Value, arguments []Value) Value {
	switch fallback, alsoIfFalse := arguments[0], arguments[1].isTrue(); {
	case subject.isTrue() || subject.kind != undefined && !alsoIfFalse:
		return subject
	case fallback.kind == undefined:
		return Text("", false)
	default:
		return fallback
	}
}

func replace(s *Scope, subject Value, arguments []Value) Value {
	old, replacement := arguments[0].text, arguments[1]
	if !s.afford(strings.Count(subject.text, old) * len(replacement.text)) {
		return Value{}
	}
	return Text(strings.ReplaceAll(subject.text, old, replacement.text), replacement.secret)
}

func indent(s *Scope, subject Value, arguments []Value) Value {
	width, lines := arguments[0], strings.Split(subject.text, "\n")
	if width.kind == undefined {
		width = integer(4)
	}
	if width.kind != text {
		width.text = strings.Repeat(" ", min(max(width.toInt(), 0), room))
	}
	if !s.afford(len(lines) * len(width.text)) {
		return Value{}
	}
	for i, line := range lines {
		if i == 0 && arguments[1].isTrue() || i > 0 && line != "" {
			lines[i] = width.text + line
		}
	}
	return Text(strings.Join(lines, "\n"), false)
}

func decodeBase64(s *Scope, subject Value, _ []Value) Value {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(subject.text), ""))
	if err != nil {
		s.err = errors.New("gives b64decode a value that is not base64; correct that input")
	}
	return Text(string(data), false)
}

// toJSON writes what YAML reads alike. So unlike Jinja's, it makes no surrogate pairs.
func toJSON(v Value) Value {
	switch v.kind {
	case none:
		return Text("null", false)
	case boolean, number:
		return Text(strings.ToLower(v.text), false)
	}
	quoted, _ := json.Marshal(v.text) // It takes any string.
	var escaped []byte
	for _, r := range string(quoted) {
		if r == '\'' || r >= 0x7f && r <= 0xffff {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return Text(string(escaped), false)
}
