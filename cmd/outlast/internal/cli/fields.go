package cli

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
)

// fieldsTable gives each member of a JSON object a row, in order. Other text, such as variables
// that only YAML can express, keeps its lines.
func fieldsTable(text string, indent int) display.Table {
	table := display.Table{Indent: indent}
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil || !bytes.HasPrefix(compact.Bytes(), []byte("{")) {
		for line := range strings.Lines(text) {
			table.Add(display.Plain.Text(strings.TrimSuffix(line, "\n")))
		}
		return table
	}
	// None of these calls can fail, as Compact has checked the text.
	members := json.NewDecoder(&compact)
	_, _ = members.Token()
	for members.More() {
		var value json.RawMessage
		key, _ := members.Token()
		_ = members.Decode(&value)
		table.Add(display.Dim.Textf("%s", key), display.Plain.Text(string(value)))
	}
	return table
}
