package manifest

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/seconds"
	"github.com/outlast-run/outlast/internal/suggest"
)

// parseScalar reads a node's text by the type of its field, and not by YAML's guess at a type. So
// `010` and `no` stay what they are in a string, and "60" is a number where one is needed.
func parseScalar(field protoreflect.FieldDescriptor, node *yaml.Node) (protoreflect.Value, error) {
	if node.Kind != yaml.ScalarNode {
		return protoreflect.Value{}, fmt.Errorf("must be a single value, not %s; if it is text, put it in quotes, or in a block that starts with |", describe(node))
	}
	if hasOwnTag(node) {
		return protoreflect.Value{}, fmt.Errorf("the tag %.40s has a meaning only in variables; put text that starts with ! in quotes", node.Tag)
	}
	word := strings.TrimSpace(node.Value)
	switch field.Kind() {
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(node.Value), nil
	case protoreflect.BoolKind:
		truth, err := parseBool(word)
		return protoreflect.ValueOfBool(truth), err
	case protoreflect.Int32Kind:
		number, err := parseInt(word, 32, IsSeconds(field))
		return protoreflect.ValueOfInt32(int32(number)), err
	case protoreflect.Int64Kind:
		number, err := parseInt(word, 64, IsSeconds(field))
		return protoreflect.ValueOfInt64(number), err
	case protoreflect.DoubleKind:
		number, err := parseFloat(word)
		return protoreflect.ValueOfFloat64(number), err
	case protoreflect.EnumKind:
		number, err := parseEnum(word, field.Enum())
		return protoreflect.ValueOfEnum(number), err
	default:
		return protoreflect.Value{}, fmt.Errorf("a manifest cannot give a value of type %s; set it through the API", field.Kind())
	}
}

// parseBool takes the words that Ansible's modules take.
func parseBool(word string) (bool, error) {
	switch strings.ToLower(word) {
	case "true", "yes", "on", "y", "t", "1":
		return true, nil
	case "false", "no", "off", "n", "f", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false; write true, false, yes or no", word)
}

var (
	wholeNumber = regexp.MustCompile(`^([+-]?(?:0|[1-9][0-9_]*))(?:\.0{1,2})?$`)
	leadingZero = regexp.MustCompile(`^[+-]?0[0-9]+$`)
)

func parseInt(word string, bits int, isTime bool) (int64, error) {
	var digits string
	switch match := wholeNumber.FindStringSubmatch(word); {
	case match != nil:
		digits = strings.ReplaceAll(match[1], "_", "")
	case leadingZero.MatchString(word):
		return 0, fmt.Errorf("%.40q could be octal or decimal; write it without the leading zero", word)
	case isTime:
		count, err := seconds.Parse(word)
		if err != nil {
			return 0, fmt.Errorf("%.40q is %w", word, err)
		}
		return int64(count), nil
	default:
		return 0, fmt.Errorf("%.40q is not a whole number; write one in digits, such as 5", word)
	}
	number, err := strconv.ParseInt(digits, 10, bits)
	if err != nil {
		return 0, fmt.Errorf("%.40q is out of range; the most is %d", word, uint64(1)<<(bits-1)-1)
	}
	return number, nil
}

func parseFloat(word string) (float64, error) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(word, "_", ""), 64)
	switch {
	case leadingZero.MatchString(word):
		return 0, fmt.Errorf("%.40q could be octal or decimal; write it without the leading zero", word)
	case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
		return 0, fmt.Errorf("%.40q is not a number; write one in digits, such as 5 or 0.5", word)
	}
	return number, nil
}

func parseEnum(word string, enum protoreflect.EnumDescriptor) (protoreflect.EnumNumber, error) {
	if enum == kindType {
		kind, err := ParseKind(word)
		return kind.Number(), err
	}
	var names []string
	// The first value only stands for "unset".
	for i := 1; i < enum.Values().Len(); i++ {
		value := enum.Values().Get(i)
		if fold(word) == fold(string(value.Name())) {
			return value.Number(), nil
		}
		names = append(names, string(value.Name()))
	}
	return 0, fmt.Errorf("unknown value %.40q; %s", word, suggest.Or(useOneOf(names), word, slices.Values(names)))
}
