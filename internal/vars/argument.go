package vars

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	jinjaTags    = [...][2]string{{"{{", "}}"}, {"{%", "%}"}, {"{#", "#}"}}
	pythonEscape = regexp.MustCompile(`\\(U[[:xdigit:]]{8}|u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|N\{[^}]+\}|[\\'"abfnrtv])`)
)

// ParseArgument reads one -e argument as ansible-playbook does: JSON or YAML if it starts with a
// bracket, and otherwise KEY=VALUE pairs, whose values are always text. The caller handles @FILE.
//
// A word that is no pair is refused. Ansible puts it aside, so that `msg=hello world` gives "hello".
func ParseArgument(arg string) (Set, error) {
	switch {
	case arg == "":
		return Set{}, nil
	case arg[0] == '{' || arg[0] == '[':
		return Parse(arg)
	case arg[0] == '/' || arg[0] == '.':
		return Set{}, fmt.Errorf("%q looks like a file; write @ before it", arg)
	case len(arg) > MaxBytes:
		return Set{}, errTooLarge
	}
	if err := checkUTF8(arg); err != nil {
		return Set{}, err
	}
	words, err := splitWords(arg)
	if err != nil {
		return Set{}, err
	}
	var pairs []value
	for _, word := range words {
		key, text, err := splitPair(word)
		if err != nil {
			return Set{}, err
		}
		pairs = append(pairs, strValue(key), strValue(text))
	}
	return setOf(value{kind: mapping, items: distinct(pairs)}, 1, len(arg), MaxBytes)
}

// splitWords cuts at the spaces and line breaks that are outside quotes and Jinja tags.
func splitWords(arg string) ([]string, error) {
	var (
		words                 []string
		quote                 byte
		open                  [len(jinjaTags)]int
		wordStart, pieceStart int
	)
	arg += " "
	for i := range len(arg) {
		switch c := arg[i]; {
		case c == ' ' || c == '\n':
			piece := arg[pieceStart:i]
			pieceStart = i + 1
			for t, tag := range jinjaTags {
				open[t] = max(0, open[t]+strings.Count(piece, tag[0])-strings.Count(piece, tag[1]))
			}
			if quote != 0 || open != [len(jinjaTags)]int{} {
				continue
			}
			// A backslash on its own continues the line.
			if word := arg[wordStart:i]; strings.TrimSpace(word) != "" && word != `\` {
				words = append(words, word)
			}
			wordStart = i + 1
		case i > 0 && arg[i-1] == '\\':
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		}
	}
	if wordStart < len(arg) {
		return nil, errors.New(`a quote or a Jinja tag is not closed; close it, or use JSON: {"name": "it's"}`)
	}
	return words, nil
}

func splitPair(word string) (key, text string, err error) {
	word = pythonEscape.ReplaceAllStringFunc(word, func(escape string) string {
		if escape[1] == '"' || escape[1] == '\'' {
			return escape[1:]
		}
		r, _, _, bad := strconv.UnquoteChar(escape, 0)
		if bad != nil {
			err = fmt.Errorf("the escape %s is not supported; write the character itself", escape)
		}
		return string(r)
	})
	for i := 1; i < len(word); i++ {
		if word[i] == '=' && word[i-1] != '\\' {
			return strings.TrimSpace(word[:i]), unquote(strings.TrimSpace(word[i+1:])), err
		}
	}
	return "", "", fmt.Errorf(`%.40q is not KEY=VALUE; a value with spaces needs quotes that the shell leaves, as in 'name="two words"'`, word)
}

func unquote(text string) string {
	last := len(text) - 1
	if last > 0 && (text[0] == '"' || text[0] == '\'') && text[last] == text[0] && text[last-1] != '\\' {
		return text[1:last]
	}
	return text
}
