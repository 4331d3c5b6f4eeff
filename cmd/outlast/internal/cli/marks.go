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

// addCommon adds common to flags, and marks them. Not so -o, whose formats differ.
func addCommon(flags, common *pflag.FlagSet) {
	flags.SortFlags = common.SortFlags
	common.VisitAll(func(flag *pflag.Flag) {
		if flags.AddFlag(flag); flag.Name != "output" {
			_ = flags.SetAnnotation(flag.Name, commonMark, []string{"true"}) // It fails only for a flag that is not there.
		}
	})
}
