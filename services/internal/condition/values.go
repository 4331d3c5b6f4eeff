package condition

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/outlast-run/outlast/internal/vars"
)

// lazily converts a set only if the expression reads it.
func lazily(set vars.Set) func() ref.Val {
	return func() ref.Val {
		decoder := json.NewDecoder(bytes.NewReader(set.JSON()))
		decoder.UseNumber()
		var values map[string]any
		if err := decoder.Decode(&values); err != nil {
			return types.WrapErr(err)
		}
		return exactNumbers{}.NativeToValue(values)
	}
}

// exactNumbers adapts decoded JSON, in which CEL's own adapter would take every number as a double.
type exactNumbers struct{}

func (a exactNumbers) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	case json.Number:
		return number(string(v))
	case map[string]any:
		return types.NewStringInterfaceMap(a, v)
	case []any:
		return types.NewDynamicList(a, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func number(text string) ref.Val {
	if strings.ContainsAny(text, ".eE") {
		f, _ := strconv.ParseFloat(text, 64)
		return types.Double(f)
	}
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(i)
	}
	if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		return types.Uint(u)
	}
	return types.NewErr("the integer %.40s does not fit in 64 bits", text)
}
