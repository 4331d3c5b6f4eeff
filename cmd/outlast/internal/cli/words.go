package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/cmd/outlast/internal/completion"
)

// wordFlag adds a flag that takes one of some words. set reports whether it knows the word, and may know other spellings.
func wordFlag(flags *pflag.FlagSet, name, usage string, words []string, set func(word string) (known bool)) {
	flags.Func(name, usage, func(word string) error {
		if !set(word) {
			return errors.New("use " + oneOf(words))
		}
		return nil
	})
	completion.Offer(flags, name, words...)
}

// enumFlag is a wordFlag for the values of one of the API's enums.
func enumFlag[E interface {
	~int32
	protoreflect.Enum
}](flags *pflag.FlagSet, name, usage string, set func(E)) {
	words := enumWords[E]()
	wordFlag(flags, name, usage, words, func(word string) bool {
		i := slices.Index(words, dashed(strings.ToLower(word)))
		if i >= 0 {
			set(E(E(0).Descriptor().Values().Get(i + 1).Number()))
		}
		return i >= 0
	})
}

// enumWords leaves out the first value, which stands for none.
func enumWords[E protoreflect.Enum]() (words []string) {
	var none E
	for i, values := 1, none.Descriptor().Values(); i < values.Len(); i++ {
		words = append(words, dashed(string(values.Get(i).Name())))
	}
	return words
}

var dashed = strings.NewReplacer("_", "-", " ", "-").Replace

func oneOf(words []string) string { return english.WordSeries(words, "or") }
