// Package completion completes outlast's command lines in a shell. Cobra has the shells' scripts, and completes the
// names of commands and flags. This package has the values.
package completion

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// AddTo adds `outlast completion`, and has the arguments and flags of root's other commands completed.
func AddTo(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.AddCommand(command())
	register(root)
}

// bashQuoting follows cobra's script, which quotes a name only once it is the last that fits.
const bashQuoting = `
# A first Tab inserts the start that several names share, in which a space must not end the word. Bash quotes files itself.
__outlast_quoting() {
    __start_outlast "$@"
    if ((COMP_TYPE == 9 && ${#COMPREPLY[@]} > 1)) && [[ $(compopt 2>/dev/null) != *"-o filenames"* ]]; then
        local i
        for i in "${!COMPREPLY[@]}"; do
            printf -v "COMPREPLY[$i]" %q "${COMPREPLY[i]}"
        done
    fi
}
complete -o default -F __outlast_quoting outlast
`

func command() *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the script that completes commands in bash, zsh or fish",
		Long: `Print the script with which Tab completes commands, flags and their values. SHELL is bash, zsh or fish.

Names and job ids come from the server that the command would call. If it does not answer, there are none.

To install it, run your shell's lines below, and open a new terminal. Bash also needs the package bash-completion.`,
		Example: `  # bash
  mkdir -p ~/.local/share/bash-completion/completions
  outlast completion bash > ~/.local/share/bash-completion/completions/outlast

  # zsh
  outlast completion zsh > ~/.outlast.zsh
  echo 'autoload -U compinit && compinit; source ~/.outlast.zsh' >> ~/.zshrc

  # fish
  mkdir -p ~/.config/fish/completions
  outlast completion fish > ~/.config/fish/completions/outlast.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || cobra.OnlyValidArgs(cmd, args) != nil {
				return errors.New("name one shell: write `outlast completion bash`, or zsh or fish")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			const withDescriptions = true
			switch root, out := cmd.Root(), cmd.OutOrStdout(); args[0] {
			case "bash":
				if err := root.GenBashCompletionV2(out, withDescriptions); err != nil {
					return err
				}
				_, err := io.WriteString(out, bashQuoting)
				return err
			case "zsh":
				return root.GenZshCompletion(out)
			default:
				return root.GenFishCompletion(out, withDescriptions)
			}
		},
	}
}

func register(cmd *cobra.Command) {
	if each := argumentValues[strings.TrimPrefix(cmd.CommandPath(), "outlast ")]; each != nil {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) >= len(each) {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return each[len(args)](cmd, args, typed)
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if values := valuesOf(flag); values != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, values) // It fails only for a flag that is unknown, or done already.
		}
	})
	for _, child := range cmd.Commands() {
		register(child)
	}
}

const fixedWords = "completes-with-words"

// Offer names the only words that a flag takes.
func Offer(flags *pflag.FlagSet, name string, words ...string) {
	if err := flags.SetAnnotation(name, fixedWords, words); err != nil {
		panic(err)
	}
}

// valuesOf goes by a flag's words, or else by what its help calls its value, or else by its name.
func valuesOf(flag *pflag.Flag) cobra.CompletionFunc {
	if offered := flag.Annotations[fixedWords]; offered != nil {
		return words(offered...)
	}
	switch placeholder, _ := pflag.UnquoteUsage(flag); placeholder {
	case "FILE", "PATH", "NAME|PATH":
		return files
	case "DIR":
		return folders
	}
	return flagValues[flag.Name]
}
