package connect

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const fromFile = "may-come-from-a-file"

// AllowFile lets flags that hold secrets take their values from the files that OUTLAST_NAME_FILE names.
func AllowFile(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Annotations = map[string][]string{fromFile: {name}}
	}
}

// AllowsFile reports whether AllowFile has named a flag.
func AllowsFile(flag *pflag.Flag) bool { return flag.Annotations[fromFile] != nil }

// Getenv returns the value of a flag's variable or, if AllowFile says so, of the file that stands for it.
func Getenv(flag *pflag.Flag, variable string) (string, error) {
	value, file := os.Getenv(variable), os.Getenv(variable+"_FILE")
	if value != "" || file == "" || !AllowsFile(flag) {
		return value, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", variable, err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")), nil
}
