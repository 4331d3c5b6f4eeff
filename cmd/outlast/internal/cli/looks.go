package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/completion"
)

// looks are the flags that say how a command prints.
type looks struct {
	output formatFlag
	color  display.ColorMode
}

// registerLooks adds -o only if there are formats, of which the first is the default.
func registerLooks(flags *pflag.FlagSet, formats ...format) *looks {
	l := &looks{output: formatFlag{allowed: formats}}
	flags.SortFlags = false
	if len(formats) > 0 {
		l.output.chosen = formats[0]
		flags.VarP(&l.output, "output", "o", "print as "+oneOf(l.output.words()))
		completion.Offer(flags, "output", l.output.words()...)
	}
	flags.Var(&l.color, "color", "colour: auto, always or never")
	completion.Offer(flags, "color", "auto", "always", "never")
	return l
}

type format string

const (
	asTable format = "table"
	asText  format = "text"
	asJSON  format = "json"
	asYAML  format = "yaml"
)

// formatFlag is the value of -o.
type formatFlag struct {
	chosen  format
	allowed []format
}

func (f *formatFlag) String() string { return string(f.chosen) }
func (f *formatFlag) Type() string   { return "FORMAT" }

func (f *formatFlag) Set(word string) error {
	f.chosen = format(strings.ToLower(word))
	if !slices.Contains(f.allowed, f.chosen) {
		return errors.New("use " + oneOf(f.words()))
	}
	return nil
}

func (f *formatFlag) words() (words []string) {
	for _, allowed := range f.allowed {
		words = append(words, string(allowed))
	}
	return words
}
