package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
)

type member struct {
	name  string
	value json.RawMessage
}

// membersOf splits a JSON object, keeping its order and its numbers as they are written.
func membersOf(text string) (members []member, isObject bool) {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil || !bytes.HasPrefix(compact.Bytes(), []byte("{")) {
		return nil, false
	}
	// None of these calls can fail, as Compact has checked the text.
	object := json.NewDecoder(&compact)
	_, _ = object.Token()
	for object.More() {
		name, _ := object.Token()
		m := member{name: fmt.Sprint(name)}
		_ = object.Decode(&m.value)
		members = append(members, m)
	}
	return members, true
}
