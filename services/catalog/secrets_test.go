package catalog

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// sealedIn returns the stored bytes of a small definition's secrets, by path.
func (f *fixture) sealedIn(kind outlastv1.DefinitionKind, name string) map[string]string {
	def, sealed := &outlastv1.Definition{}, map[string]string{}
	require.NoError(f.t, proto.Unmarshal(record.Definitions.Get(f.Journal, definition.RefTo(kind, "", name)).GetBody().GetInline(), def))
	for path, value := range secret.Values(def) {
		sealed[path] = string(value.Sealed)
	}
	return sealed
}

func hooked(key string) string {
	return "{kind: JobTemplate, name: j, command: [x], ask_variables_on_launch: true, webhook_service: github, webhook_key: " + key + "}"
}

const (
	oneSecret     = "hunter2-hunter2-hunter2"
	anotherSecret = "swordfish-swordfish-swordfish"
)

func TestASecretIsStoredSealedAndShownAsAWord(t *testing.T) {
	f := start(t, map[string]string{"m.yaml": hooked("{file: key}"), "key": oneSecret + "\n"})
	_, err := f.apply(hooked(secret.Hidden))
	require.ErrorContains(t, err, "webhook_key: $encrypted$ keeps a stored secret, and there is none")

	assert.Equal(t, "created", f.mustApply("m.yaml"))
	assert.NotContains(t, string(record.Definitions.Get(f.Journal, definition.RefTo(jobTemplate, "", "j")).GetBody().GetInline()), "hunter2")
	var shown strings.Builder
	require.NoError(t, manifest.Format(&shown, []*outlastv1.Definition{f.mustGet(jobTemplate, "j")}))
	assert.Contains(t, shown.String(), `webhook_key: "$encrypted$"`)

	assert.Equal(t, "unchanged", f.mustApply(shown.String()))
	assert.Equal(t, "unchanged", f.mustApply(hooked(oneSecret)))
	assert.Equal(t, "updated", f.mustApply(hooked(anotherSecret)))
}

func TestTheServerReadsNoFileOrVariableAndTakesNoStoredForm(t *testing.T) {
	f := start(t, map[string]string{"key": oneSecret})
	for want, value := range map[string]*outlastv1.Value{
		"only `outlast apply` reads a file": {File: f.dir + "/key"},
		"or a variable":                     {Env: "PATH"},
		"only Outlast writes this":          {Sealed: []byte{1, 0, 0}},
		"is past the limit of 1 MiB":        {Value: new(strings.Repeat("x", 1<<20+1))},
	} {
		bundle, err := manifest.Read([]string{"-"}, strings.NewReader(hooked(oneSecret)))
		require.NoError(t, err)
		def := bundle.Definitions()[0]
		def.GetJobTemplate().WebhookKey = value
		_, err = f.Apply(t.Context(), &outlastv1.ApplyRequest{Documents: []*outlastv1.Document{{Definition: def}}})
		assert.ErrorContains(t, err, want)
	}
}

func TestAKeptSecretFollowsItsQuestionOrNode(t *testing.T) {
	f := start(t, nil)
	const (
		template = "{kind: JobTemplate, name: %s, command: [x], survey_spec: {spec: [{variable: %s, type: password, default: %s}, {variable: %s, type: password, default: %s}]}}"
		workflow = "{kind: WorkflowTemplate, name: w, nodes: [{id: %s, template: j, survey_passwords: {a: %s}}, {id: %s, template: %s, survey_passwords: {a: %s}}]}"
		kept     = secret.Hidden
	)
	f.mustApply(fmt.Sprintf(template, "j", "a", oneSecret, "b", anotherSecret))
	f.mustApply(fmt.Sprintf(template, "other", "a", oneSecret, "b", anotherSecret))
	f.mustApply(fmt.Sprintf(workflow, "m", oneSecret, "n", "j", anotherSecret))
	questions, nodes := f.sealedIn(jobTemplate, "j"), f.sealedIn(workflowTemplate, "w")

	f.mustApply(fmt.Sprintf(template, "j", "b", kept, "a", kept))
	f.mustApply(fmt.Sprintf(workflow, "n", kept, "m", "j", kept))
	assert.Equal(t, questions["survey_spec.spec[1].default"], f.sealedIn(jobTemplate, "j")["survey_spec.spec[0].default"])
	assert.Equal(t, nodes["nodes[0].survey_passwords.a"], f.sealedIn(workflowTemplate, "w")["nodes[1].survey_passwords.a"])

	_, err := f.apply(fmt.Sprintf(template, "j", "c", kept, "a", kept))
	assert.ErrorContains(t, err, "spec[0].default: $encrypted$ keeps a stored secret, and there is none")
	_, err = f.apply(fmt.Sprintf(workflow, "n", kept, "m", "other", kept))
	assert.ErrorContains(t, err, "nodes[1].survey_passwords.a: $encrypted$ does not keep a secret while `nodes[1].template` changes")
}

func TestAKeptSecretGoesNowhereNew(t *testing.T) {
	f := start(t, nil)
	f.mustApply(`[{kind: Installation, allowed_hosts: [one.example, two.example]},
		{kind: CredentialType, name: one, inputs: &inputs {fields: [{id: api_url}, {id: token, secret: true}]}}, {kind: CredentialType, name: two, inputs: *inputs},
		{kind: JobTemplate, name: one, command: [x], survey_spec: &survey {spec: [{variable: a, type: password}]}},
		{kind: JobTemplate, name: two, command: [x], survey_spec: *survey}]`)
	const mail = "{kind: NotificationTemplate, name: %s, notification_type: email, notification_configuration: " +
		"{sender: a@one.example, recipients: [b@one.example], use_tls: true, username: u, password: SECRET, %s}}"
	for field, text := range map[string]string{
		"credential_type": "{kind: Credential, name: a, credential_type: PLACE, inputs: {token: SECRET}}",
		"inputs.api_url":  "{kind: Credential, name: b, credential_type: one, inputs: {api_url: 'https://PLACE.example', token: SECRET}}",
		"url": "{kind: NotificationTemplate, name: a, notification_type: webhook, " +
			"notification_configuration: {url: 'https://PLACE.example', headers: {Authorization: SECRET}}}",
		"host":     fmt.Sprintf(mail, "b", "host: PLACE.example, port: 587"),
		"template": "{kind: Schedule, name: a, cron: '@daily', template: PLACE, survey_passwords: {a: SECRET}}",
		"login.oidc.issuer": "{kind: Installation, allowed_hosts: [one.example, two.example], " +
			"login: {oidc: {issuer: 'https://PLACE.example', client_id: c, client_secret: SECRET}}}",
	} {
		with := func(place, value string) string {
			return strings.NewReplacer("PLACE", place, "SECRET", value).Replace(text)
		}
		f.mustApply(with("one", oneSecret))
		assert.Equal(t, "unchanged", f.mustApply(with("one", secret.Hidden)), field)
		_, err := f.apply(with("two", secret.Hidden))
		assert.ErrorContains(t, err, "does not keep a secret while `"+field+"` changes")
		assert.Equal(t, "updated", f.mustApply(with("two", oneSecret)), field)
	}
	_, err := f.apply("{kind: NotificationTemplate, name: a, notification_type: webhook, notification_configuration: {url: $encrypted$, disable_ssl_verification: true}}")
	assert.ErrorContains(t, err, "url: $encrypted$ does not keep a secret while `disable_ssl_verification` changes")
}

func TestNoSecretIsUploaded(t *testing.T) {
	const whole = "{kind: Project, name: p, path: .}\n---\n"
	f := start(t, map[string]string{
		"inside/m.yaml": whole + hooked("{file: keys/hook}"), "inside/keys/hook": oneSecret,
		"linked/m.yaml": "{kind: Project, name: p, path: site}\n---\n" + hooked("{file: hook}"), "linked/hook": oneSecret, "linked/site/copy": "-> ../hook",
		"plain/m.yaml": whole + hooked(oneSecret), "plain/play.yml": "",
		"outside/m.yaml": whole + hooked("{file: ../hook}"), "hook": oneSecret,
	})
	for _, name := range []string{"inside/m.yaml", "linked/m.yaml"} {
		_, err := f.apply(name)
		assert.ErrorContains(t, err, "hook is a secret's file, and would be uploaded unencrypted")
	}
	assert.Zero(t, f.uploads)
	for name, want := range map[string][]string{"plain/m.yaml": {"play.yml"}, "outside/m.yaml": {"m.yaml"}} {
		f.mustApply(name)
		assert.Equal(t, want, f.paths(f.mustGet(project, "p").GetProject().GetArchive()))
	}

	absolute := fmt.Sprintf("{kind: Project, name: p, path: %q}\n---\n", f.dir+"/plain")
	require.NoError(t, os.WriteFile(f.dir+"/plain/m.yaml", []byte(absolute+hooked(oneSecret)), 0o600))
	redirected, err := os.Open(f.dir + "/plain/m.yaml")
	require.NoError(t, err)
	defer redirected.Close()
	bundle, err := manifest.Read([]string{"-"}, redirected)
	require.NoError(t, err)
	_, err = bundle.Apply(t.Context(), f)
	require.NoError(t, err)
	assert.Equal(t, []string{"play.yml"}, f.paths(f.mustGet(project, "p").GetProject().GetArchive()))
}
