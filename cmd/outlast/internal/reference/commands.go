package main

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	"github.com/outlast-run/outlast/cmd/outlast/internal/tree"
)

// commands has the hidden ones too, which pods of one release run for an agent of another.
func commands() iter.Seq[*cobra.Command] {
	var all []*cobra.Command
	var add func(*cobra.Command)
	add = func(command *cobra.Command) {
		all = append(all, command)
		for _, child := range command.Commands() {
			add(child)
		}
	}
	add(tree.New(""))
	return slices.Values(all)
}

// setting is a row of a table of flags.
type setting struct{ flag, variable, meaning string }

func settingsOf(command *cobra.Command) (settings []setting) {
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
		settings = append(settings, s)
	})
	return settings
}

// onlyGroups is false for a command such as `key`, which has subcommands and does work of its own, with a flag for its output.
func onlyGroups(command *cobra.Command) bool {
	return command.HasSubCommands() && command.LocalFlags().Lookup("output") == nil
}

func commandsPage() string {
	p := newPage("Commands and settings", "the commands' help",
		"Every setting is a flag, and has a variable. The flag wins. A variable that ends in `_FILE`, beside another, names a file with the value. "+
			"[The command line](../cli.md) shows these in use.")
	// What most commands share is listed once.
	uses := map[setting]int{}
	for command := range commands() {
		for _, s := range settingsOf(command) {
			uses[s]++
		}
	}
	maps.DeleteFunc(uses, func(s setting, count int) bool { return count < 30 || strings.Contains(s.flag, "--output") })
	p.block("Each command that calls the server also takes these:")
	p.settings(slices.SortedFunc(maps.Keys(uses), func(a, b setting) int { return strings.Compare(a.flag, b.flag) }))

	for command := range commands() {
		if command.Hidden || onlyGroups(command) {
			continue
		}
		p.block("## " + command.Parent().CommandPath() + " " + command.Use)
		p.block(command.Short + ".")
		p.block("```sh\n" + strings.ReplaceAll(strings.TrimSpace(command.Example), "\n  ", "\n") + "\n```")
		own := settingsOf(command)
		if command.Flag("color") != nil {
			own = slices.DeleteFunc(own, func(s setting) bool { return uses[s] > 0 })
		}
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
