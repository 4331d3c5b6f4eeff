// Package flagenv gives every flag its OUTLAST_ variable.
package flagenv

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The annotations of a flag.
const (
	ownVariable   = "own-variable"
	fromFile      = "may-come-from-a-file"
	secret        = "may-be-secret"
	setByVariable = "set-by-variable"
)

func annotate(flag *pflag.Flag, key, value string) {
	if flag.Annotations == nil {
		flag.Annotations = map[string][]string{}
	}
	flag.Annotations[key] = []string{value}
}

func variable(name string) string {
	return "OUTLAST_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// Name returns a flag's variable. Cobra's own flags, --help and --version, are commands in all but name, and have none.
func Name(flag *pflag.Flag) string {
	if flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
		return ""
	} else if own := flag.Annotations[ownVariable]; own != nil {
		return own[0]
	}
	return variable(flag.Name)
}

// Qualify puts a command's name into the variables of flags whose names mean something else to other commands.
func Qualify(flags *pflag.FlagSet, command string, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		annotate(flag, ownVariable, variable(command+"-"+name))
		flag.Usage += " [" + Name(flag) + "]"
	}
}

// Hide keeps the values of flags out of a Notice.
func Hide(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		annotate(flags.Lookup(name), secret, name)
	}
}

// AllowFile hides flags that hold secrets, and lets them take their values from the files that OUTLAST_NAME_FILE names.
func AllowFile(flags *pflag.FlagSet, names ...string) {
	Hide(flags, names...)
	for _, name := range names {
		annotate(flags.Lookup(name), fromFile, name)
	}
}

// AllowsFile reports whether AllowFile has named a flag.
func AllowsFile(flag *pflag.Flag) bool { return flag.Annotations[fromFile] != nil }

// Read gives each flag that the command line left out the value of its variable.
func Read(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || Name(flag) == "" {
			return
		}
		name, value, err := lookUp(flag)
		if value != "" {
			err = flags.Set(flag.Name, value)
			annotate(flag, setByVariable, name)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(problems...)
}

func lookUp(flag *pflag.Flag) (name, value string, err error) {
	name = Name(flag)
	value, file := os.Getenv(name), os.Getenv(name+"_FILE")
	if value != "" || file == "" || !AllowsFile(flag) {
		return name, value, nil
	}
	text, err := os.ReadFile(file)
	// To go on without it would be to call with a saved login, or as the local admin.
	if value = strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")); value == "" && err == nil {
		err = fmt.Errorf("%s is empty: put the value in it, or unset the variable", file)
	}
	return name + "_FILE", value, err
}

// Typed reports whether the command line gave a flag.
func Typed(flag *pflag.Flag) bool { return flag.Changed && flag.Annotations[setByVariable] == nil }

// Notice is a sentence that says which variable gave a flag its value. It is empty if none did.
func Notice(flag *pflag.Flag) string {
	names := flag.Annotations[setByVariable]
	if names == nil {
		return ""
	}
	var value string
	if flag.Annotations[secret] == nil {
		value = fmt.Sprintf("=%.200q", os.Getenv(names[0]))
	}
	return fmt.Sprintf("Using --%s%s, from the variable %s.", flag.Name, value, names[0])
}
