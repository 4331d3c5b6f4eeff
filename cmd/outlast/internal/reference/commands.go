package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
)

// commandsFrom has the hidden ones too, which pods of one release run for an agent of another.
func commandsFrom(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		all = append(all, commandsFrom(child)...)
	}
	return all
}

// setting is a row of a table of flags.
type setting struct{ flag, variable, meaning string }

func settingsOf(command *cobra.Command) (own, common []setting) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		name := flagenv.Name(flag)
		if flag.Hidden || name == "" {
			return
		}
		value, meaning := pflag.UnquoteUsage(flag)
		s := setting{quoted(strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(value))), quoted(name), strings.TrimSuffix(meaning, " ["+name+"]")}
		if flag.Shorthand != "" {
			s.flag = quoted("-"+flag.Shorthand) + ", " + s.flag
		}
		if flagenv.AllowsFile(flag) {
			s.variable = quoted(name, name+"_FILE")
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			s.meaning += " (default " + quoted(flag.DefValue) + ")"
		}
		if cli.IsCommon(flag) {
			common = append(common, s)
		} else {
			own = append(own, s)
		}
	})
	return own, common
}

func commandsPage(commands []*cobra.Command) string {
	p := newPage("Commands and settings", "the commands' help",
		"Every setting is a flag, and has a variable. The flag wins. A variable that ends in `_FILE`, beside another, names a file with the value. "+
			"[The command line](../cli.md) shows these in use.")
	common := map[setting]bool{}
	for _, command := range commands {
		_, shared := settingsOf(command)
		for _, s := range shared {
			common[s] = true
		}
	}
	p.block("Each command that calls the server also takes these, unless it lists its own `--server`:")
	p.settings(slices.SortedFunc(maps.Keys(common), func(a, b setting) int { return strings.Compare(a.flag, b.flag) }))

	for _, command := range commands {
		if command.Hidden || cli.OnlyGroups(command) {
			continue
		}
		p.block("## " + command.Parent().CommandPath() + " " + command.Use)
		p.block(command.Short + ".")
		p.block("```sh\n" + strings.ReplaceAll(strings.TrimSpace(command.Example), "\n  ", "\n") + "\n```")
		own, _ := settingsOf(command)
		p.settings(own)
	}
	return p.String()
}

func (p *page) settings(settings []setting) {
	if len(settings) > 0 {
		p.table("Flag", "Variable", "Meaning")
	}
	for _, s := range settings {
		p.row(s.flag, s.variable, s.meaning)
	}
}
