package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// These annotations are for the reference of commands.
const (
	parentMark = "outlast-parent"
	commonMark = "outlast-common"
)

// OnlyGroups reports whether a command does nothing but hold others.
func OnlyGroups(cmd *cobra.Command) bool { return cmd.Annotations[parentMark] != "" }

// IsCommon reports whether a flag is one that each command which calls the server has, in the same words.
func IsCommon(flag *pflag.Flag) bool { return flag.Annotations[commonMark] != nil }

// addCommon marks the flags that add registers. Not so -o, whose formats differ.
func addCommon(flags *pflag.FlagSet, add func()) {
	own := map[string]bool{"output": true}
	flags.VisitAll(func(flag *pflag.Flag) { own[flag.Name] = true })
	add()
	flags.VisitAll(func(flag *pflag.Flag) {
		if !own[flag.Name] {
			_ = flags.SetAnnotation(flag.Name, commonMark, []string{"true"}) // It fails only for a flag that is not there.
		}
	})
}
