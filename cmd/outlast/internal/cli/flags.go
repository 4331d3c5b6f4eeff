package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	"github.com/outlast-run/outlast/internal/seconds"
	"github.com/outlast-run/outlast/internal/vars"
)

// The flags here leave their field nil unless they are given, as zero is not the same as absent.

// textFlag takes only one value: of two limits, dropping either would run on the wrong hosts. It takes that one again,
// as completion parses a line twice.
func textFlag(flags *pflag.FlagSet, into **string, name, usage string) {
	flags.Func(name, usage, func(text string) error {
		if *into != nil && **into != text {
			return errors.New("give it once; a limit or tags may have commas between their parts")
		}
		*into = &text
		return nil
	})
}

func switchFlag(flags *pflag.FlagSet, name, shorthand, usage string, set func(on bool) error) {
	flags.BoolFuncP(name, shorthand, usage, func(word string) error {
		on, err := strconv.ParseBool(word)
		if err != nil {
			return errors.New("use true or false")
		}
		return set(on)
	})
}

// numberFlag reads decimal, where pflag's own would take 010 for eight.
func numberFlag(flags *pflag.FlagSet, into **int32, name, usage string) {
	flags.Func(name, usage, func(digits string) error {
		number, err := strconv.ParseInt(digits, 10, 32)
		if err != nil {
			return errors.New("give a whole number of up to 32 bits")
		}
		*into = new(int32(number))
		return nil
	})
}

func timeoutFlag(flags *pflag.FlagSet, into **int32) {
	secondsFlag(flags, into, "timeout", "fail the job once it has run for this `TIME`, such as 90 or 5m; 0 is no limit")
}

func secondsFlag(flags *pflag.FlagSet, into **int32, name, usage string) {
	flags.Func(name, usage, func(text string) error {
		count, err := seconds.Parse(text)
		*into = &count
		return err
	})
}

// parseLifetime wants a unit, as 30 could be meant as days.
func parseLifetime(text string) (int32, error) {
	count, err := seconds.Parse(text)
	if err == nil && count != 0 && !seconds.HasUnit(text) {
		return 0, errors.New("give a time with its unit, such as 90m, 8h or 30d")
	}
	return count, err
}

// verbosityFlags adds --verbosity N, and Ansible's -vvv as a way to write it.
func verbosityFlags(flags *pflag.FlagSet, into **int32) {
	numberFlag(flags, into, "verbosity", "have Ansible say more, from `N` = 0 to 5")
	switchFlag(flags, "verbose", "v", "add 1 to --verbosity: -vvv is 3", func(on bool) error {
		if !on {
			return nil
		}
		return flags.Set("verbosity", fmt.Sprint(orZero(*into)+1))
	})
}

func orZero[T any](given *T) (value T) {
	if given != nil {
		value = *given
	}
	return value
}

// alias lets a flag be written another way. The other spelling has no variable of its own.
func alias(flags *pflag.FlagSet, other, name string) {
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, written string) pflag.NormalizedName {
		if written == other {
			written = name
		}
		return pflag.NormalizedName(written)
	})
}

// extraVars holds the arguments of -e.
type extraVars []string

func (e *extraVars) register(flags *pflag.FlagSet) {
	flags.StringArrayVarP((*[]string)(e), "extra-vars", "e", nil, "`VARS` as KEY=VALUE, @FILE or JSON; repeatable, and later ones win")
	flagenv.Hide(flags, "extra-vars")
}

// read merges them into the text that a request carries.
func (e *extraVars) read() (string, error) {
	var merged vars.Set
	for i, argument := range *e {
		// Variables may be secret, so an error names the argument by its place.
		name, parse := fmt.Sprintf("the %s -e", humanize.Ordinal(i+1)), vars.ParseArgument
		if path, isFile := strings.CutPrefix(argument, "@"); isFile {
			name, argument, parse = "-e "+argument, path, parseFile
		}
		set, err := parse(argument)
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		merged = merged.Merge(set)
	}
	return merged.Text(), merged.CheckSize()
}

func parseFile(path string) (vars.Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return vars.Set{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, vars.MaxBytes+1))
	if err != nil {
		return vars.Set{}, err
	}
	// Parse does not count all bytes, so it could take the start of a longer file for the whole.
	if len(text) > vars.MaxBytes {
		return vars.Set{}, fmt.Errorf("the variables take more than %d MiB; keep large data in a file of the project", vars.MaxBytes>>20)
	}
	return vars.Parse(string(text))
}
