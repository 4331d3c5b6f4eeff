package credential

import (
	"cmp"
	"fmt"
	"slices"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type input struct {
	text   string
	secret bool
}

// Opened is a credential with its inputs in the clear. It is never stored.
type Opened struct {
	credentialType *outlastv1.Definition
	inputs         map[string]input
}

// Open gives each of a type's fields its input, which read decrypts or looks up, or else its default. An error
// names the input, and wraps read's.
func Open(c *outlastv1.Credential, credentialType *outlastv1.Definition, read func(*outlastv1.Value) (string, error)) (Opened, error) {
	opened, inputs := Opened{credentialType, map[string]input{}}, credentialType.GetCredentialType().GetInputs()
	for _, field := range inputs.GetFields() {
		var text string
		var err error
		value := c.Inputs[field.Id]
		if value != nil {
			text, err = read(value)
		}
		if err != nil {
			return Opened{}, fmt.Errorf("input %s: %w", field.Id, err)
		}
		if text, err = tidied(field, text); err != nil {
			return Opened{}, fmt.Errorf("input %s %w", field.Id, err)
		}
		if text = cmp.Or(text, field.Default); text == "" && slices.Contains(inputs.Required, field.Id) {
			return Opened{}, fmt.Errorf("input %s is empty, and its type requires it; give it a value", field.Id)
		}
		// What was stored as a secret stays one, whatever becomes of its field.
		opened.inputs[field.Id] = input{text, field.Secret || len(value.GetSealed()) > 0}
	}
	return opened, nil
}

// Input returns one by its id, or "" if it was not given.
func (o Opened) Input(id string) string { return o.inputs[id].text }
