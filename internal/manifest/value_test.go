package manifest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const credential = "kind: Credential\nname: c\n"

func TestWaysToGiveAValue(t *testing.T) {
	assertReads(t, credential+`inputs:
  a: 010
  b: {file: ./key}
  c: {Env: TOKEN}
  d: {lookup: {credential: vault, secret_key: k}}
  e:
  f: ""
  g: "null"
`, `kind: credential name: "c" credential {
		inputs {key: "a" value {value: "010"}} inputs {key: "b" value {file: "./key"}} inputs {key: "c" value {env: "TOKEN"}}
		inputs {key: "d" value {lookup {credential: "vault" secret_key: "k"}}} inputs {key: "f" value {value: ""}} inputs {key: "g" value {value: "null"}}}`)
}

func TestWhatAWXExports(t *testing.T) {
	assertReads(t, `{"kind": "JobTemplate", "name": "j", "webhook_service": "", "webhook_key": "", "forks": "", "labels": "", "pod_resources": null,
	"survey_spec": {"spec": [
		{"variable": "a", "type": "integer", "default": 5, "min": 0, "max": "", "choices": "", "new_question": true},
		{"variable": "b", "type": "multiselect", "default": ["x", "y"], "min": null, "choices": "x\ny", "formattedChoices": [{"choice": "x"}]},
		{"variable": "c", "default": ""}]}}`,
		`kind: job_template name: "j" job_template {survey_spec {
			spec {variable: "a" type: integer default {value: "5"} min: 0}
			spec {variable: "b" type: multiselect default {value: "x\ny"} choices: "x\ny"}
			spec {variable: "c" default {value: ""}}}}`)
}

func TestNoProblemQuotesASecret(t *testing.T) {
	const user = "kind: User\nname: u\n"
	for text, want := range map[string]string{
		user + "password: !hunter2":                                  "stdin:3: User \"u\": password: YAML does not take a leading !",
		user + "password: !vault hunter2":                            "only in variables",
		user + "password: *hunter2":                                  "stdin:3: not valid YAML or JSON: an alias names no anchor",
		user + "password: &hunter2":                                  "leading ! or &",
		user + "password: [hunter2]":                                 "must be text, not a list",
		user + "password: {hunter2}":                                 "put text that starts with { in quotes",
		user + "password: {hunter2: a, hunter2: b}":                  "put text that starts with { in quotes",
		user + "password: {value: !hunter2 x}":                       "leading !",
		user + "password: {file: a, env: hunter2}":                   "one of {file: PATH}",
		user + "password: {lookup: hunter2}":                         "must be a mapping, not text",
		user + "password: @hunter2":                                  "quote text that starts with @",
		user + "password: \"hunter2":                                 "not valid YAML",
		user + "password:hunter2: x":                                 "password: unknown field",
		user + "pasword: hunter2":                                    `did you mean "password"?`,
		"{kind: User, name: u, password:hunter2}":                    "put a space after each colon",
		"{kind: User, name: u, password: abc,hunter2}":               "quote text that holds a comma",
		credential + "inputs: {password: abc,hunter2}":               "quote text that holds a comma",
		credential + "inputs:\n  password:hunter2":                   "inputs: must be a mapping, not text",
		"kind: Installation\nlogin:\n  oidc:\n    client_id:hunter2": "login.oidc: must be a mapping, not text",
		"kind: JobTemplate\nsurvey_spec: {spec: hunter2}":            "must be a list, not text",
		"hunter2": "this document is no mapping",
	} {
		_, err := readText(text)
		if assert.ErrorContains(t, err, want, text) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

// filled reads a folder whose manifest has a User, and returns the password as it would be sent.
func filled(t *testing.T, source string, files map[string]string) (string, error) {
	files["users.yaml"] = "kind: User\nname: u\npassword: " + source
	bundle, err := Read([]string{writeFiles(t, files)}, nil)
	require.NoError(t, err)
	require.Len(t, bundle.documents, 1)
	var problems Problems
	fillValues(bundle.documents[0].Document, bundle.documents[0].dir, &problems)
	return bundle.Definitions()[0].GetUser().GetPassword().GetValue(), problems.Err()
}

func TestASecretAsPeopleSaveIt(t *testing.T) {
	for saved, want := range map[string]string{
		"pw": "pw", "pw\n": "pw", "\ufeffpw\r\n": "pw", "pw\n\n": "pw", "\tp w \n": "\tp w ",
		"BEGIN\nEND\n": "BEGIN\nEND\n", "\ufeffBEGIN\r\nEND\r\n": "BEGIN\nEND\n", "BEGIN\nEND": "BEGIN\nEND",
	} {
		t.Setenv("SAVED", saved)
		for _, source := range []string{"{file: saved}", "{env: SAVED}"} {
			got, err := filled(t, source, map[string]string{"saved": saved})
			require.NoError(t, err)
			assert.Equal(t, want, got, "%q from %s", saved, source)
		}
	}
	t.Setenv("HOME", writeFiles(t, map[string]string{"utf16": "\xff\xfep\x00w\x00\r\x00\n\x00"}))
	got, err := filled(t, "{file: ~/utf16}", map[string]string{})
	require.NoError(t, err)
	assert.Equal(t, "pw", got)
}

func TestASecretThatCannotBeFetched(t *testing.T) {
	t.Setenv("BLANK", "")
	for source, want := range map[string]string{
		"{env: NOT_SET_ANYWHERE}":     `users.yaml:3: User "u": password: the variable NOT_SET_ANYWHERE is not set`,
		"{env: hunter2}":              "the variable that it names is not set",
		"{env: BLANK}":                "the variable BLANK is empty",
		"{file: absent}":              "absent: no such file or directory",
		`{file: "BEGIN\nhunter2\nX"}`: "cannot read the file that it names",
		"{file: .}":                   "is a directory",
		"{file: blank}":               "blank is empty",
		"{file: binary}":              "binary is not UTF-8 text",
		"{file: large}":               "large is past the limit of 1 MiB",
	} {
		_, err := filled(t, source, map[string]string{"blank": "\n", "binary": "hunter2\xff", "large": strings.Repeat("x", maxSettings+1)})
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestASecretsFileIsNoManifest(t *testing.T) {
	for _, content := range []string{`{"kind": "iam#key", "name": "hunter2"}`, "kind: [hunter2", "kind: Lock\nname: hunter2"} {
		got, err := filled(t, "{file: account.json}", map[string]string{"account.json": content})
		require.NoError(t, err)
		assert.Equal(t, content, got)
	}

	// One that names itself is still read: a prune would otherwise delete what it defines.
	dir := writeFiles(t, map[string]string{"a.yaml": "{kind: User, name: u, password: {file: a.yaml}}"})
	bundle, err := Read([]string{dir, filepath.Join(dir, "a.yaml")}, nil)
	require.NoError(t, err)
	assert.Len(t, bundle.documents, 1)
}
