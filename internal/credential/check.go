package credential

import (
	"crypto/x509"
	"maps"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/suggest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Fail takes a problem, at the path of a manifest's field.
type Fail func(field, format string, args ...any)

// maxKeyRounds bounds the work of one apply on passphrases. It covers 16 keys as ssh-keygen makes them.
const maxKeyRounds = 256

// textOf returns an input's text, unless that is sealed, to be kept as it is stored, or to be looked up.
func textOf(value *outlastv1.Value) (text string, known bool) {
	return value.GetValue(), value != nil && value.Value != nil && *value.Value != secret.Hidden
}

// Settle checks a credential that is applied, tidies its inputs and drops the empty ones. It adds to keyRounds.
func Settle(c *outlastv1.Credential, credentialType *outlastv1.Definition, keyRounds *int, fail Fail) {
	for id, value := range c.Inputs {
		if text, known := textOf(value); known {
			if tidy, err := tidied(Field(credentialType, id), text); err == nil && tidy == "" {
				delete(c.Inputs, id)
			} else if err == nil {
				value.Value = &tidy
			}
		}
	}
	sound := true
	Check(c, credentialType, func(field, format string, args ...any) {
		sound = false
		fail(field, format, args...)
	})
	if sound && IsBuiltIn(credentialType) {
		checkKey(c, keyRounds, fail)
		checkBuiltIn(c, fail)
	}
}

// Check holds a credential's inputs against a type's fields, as far as they can be read.
func Check(c *outlastv1.Credential, credentialType *outlastv1.Definition, fail Fail) {
	inputs := credentialType.GetCredentialType().GetInputs()
	for _, id := range slices.Sorted(maps.Keys(c.Inputs)) {
		field, path := Field(credentialType, id), "inputs."+id
		switch text, known := textOf(c.Inputs[id]); {
		case field == nil:
			ids := fieldIDs(inputs)
			fail(path, "the type %.80q has no such field; %s", credentialType.Name, suggest.Or("use one of "+strings.Join(ids, ", "), id, slices.Values(ids)))
		case !known && id == slotField(c.CredentialType):
			fail(path, "tells a job's credentials apart, so it cannot be looked up or hidden; give its text")
		case known && text == "ASK" && field.Secret:
			fail(path, "ASK would have AWX prompt for it, and Outlast does not; store the value, look it up, or ask for it in a survey's password question")
		case known:
			if _, err := tidied(field, text); err != nil {
				fail(path, "%v", err)
			}
		}
	}
	for _, id := range inputs.GetRequired() {
		if c.Inputs[id] == nil && Field(credentialType, id).GetDefault() == "" {
			fail("inputs."+id, "missing or empty, and the type %.80q requires it; give its text, {file: PATH} or {env: NAME}", credentialType.Name)
		}
	}
}

func fieldIDs(inputs *outlastv1.CredentialInputs) (ids []string) {
	for _, field := range inputs.GetFields() {
		ids = append(ids, field.GetId())
	}
	return ids
}

func checkKey(c *outlastv1.Credential, keyRounds *int, fail Fail) {
	const path = "inputs." + passphraseField
	key, keyKnown := textOf(c.Inputs[keyField])
	passphrase, passphraseKnown := textOf(c.Inputs[passphraseField])
	switch block, hasPassphrase := privateBlock(key), c.Inputs[passphraseField] != nil; {
	case hasPassphrase && c.Inputs[keyField] == nil:
		fail(path, "there is no %s for it to open; give that, or remove this", keyField)
	case !keyKnown:
	case !isLocked(block) && hasPassphrase:
		fail(path, "the key has no passphrase; remove this")
	case !isLocked(block):
	case Field(BuiltIn(c.CredentialType), passphraseField) == nil:
		fail("inputs."+keyField, "has a passphrase, which this type cannot use; give the key without")
	case block.Type == lockedPKCS8:
		fail("inputs."+keyField, "is encrypted as PKCS #8, which nodes cannot open; save it anew with `ssh-keygen -p -f KEY`")
	case !hasPassphrase:
		fail(path, "missing, and the key has a passphrase; give it")
	case passphraseKnown && *keyRounds+unlockRounds(block) <= maxKeyRounds:
		*keyRounds += unlockRounds(block)
		if _, err := unlock(key, passphrase); err != nil {
			fail(path, "%v", err)
		}
	}
}

// checkBuiltIn has the rules that a type's fields cannot express.
func checkBuiltIn(c *outlastv1.Credential, fail Fail) {
	has := func(id string) bool { return c.Inputs[id] != nil }
	switch c.CredentialType {
	case Vault:
		if strings.ContainsAny(c.Inputs["vault_id"].GetValue(), "@,; \t\r\n") {
			fail("inputs.vault_id", "holds @, a comma, a semicolon or a space, which Ansible would cut it at; give only the id, such as prod")
		}
	case Registry:
		if host := SlotOf(c).value; host == "" || strings.ContainsAny(host, "@ \t\r\n") {
			fail("inputs.host", "is not the name of a registry; give one such as registry.example.com:5000")
		}
	case network:
		if has("authorize_password") && !has("authorize") {
			fail("inputs.authorize_password", "is used only with `authorize: true`; add that, or remove this")
		}
	case Lookup:
		checkLookup(c, fail)
	}
}

func checkLookup(c *outlastv1.Credential, fail Fail) {
	if token, role := c.Inputs["token"] != nil, c.Inputs["role_id"] != nil; token == role || token && c.Inputs["secret_id"] != nil {
		fail("inputs.token", "give either a token, or the role_id and secret_id of an AppRole")
	}
	if text, known := textOf(c.Inputs["cacert"]); known && !x509.NewCertPool().AppendCertsFromPEM([]byte(text)) {
		fail("inputs.cacert", "holds no certificate; give the text of a PEM file, or {file: PATH}")
	}
}
