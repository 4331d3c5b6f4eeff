package credential

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"
	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type inputs = map[string]string

var (
	private   = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	plainKey  = asPEM(ssh.MarshalPrivateKey(private, ""))
	lockedKey = sync.OnceValue(func() string { return asPEM(ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("hunter2"))) })
)

func asPEM(block *pem.Block, err error) string {
	if err != nil {
		panic(err)
	}
	return string(pem.EncodeToMemory(block))
}

func credentialOf(credentialType *outlastv1.Definition, given inputs) *outlastv1.Credential {
	c := &outlastv1.Credential{CredentialType: credentialType.Name, Inputs: map[string]*outlastv1.Value{}}
	for id, text := range given {
		c.Inputs[id] = &outlastv1.Value{Value: &text}
	}
	return c
}

func problemsOf(check func(Fail)) (problems []string) {
	check(func(field, format string, args ...any) {
		problems = append(problems, field+": "+fmt.Sprintf(format, args...))
	})
	return problems
}

func typeOf(t *testing.T, fields string) *outlastv1.Definition {
	t.Helper()
	bundle, err := manifest.Read([]string{"-"}, strings.NewReader("{kind: CredentialType, name: custom, "+fields+"}"))
	require.NoError(t, err)
	return bundle.Definitions()[0]
}

func give(to *clusterv1.Secrets, credentialType *outlastv1.Definition, given inputs) error {
	opened, err := Open(credentialOf(credentialType, given), credentialType, func(value *outlastv1.Value) (string, error) { return value.GetValue(), nil })
	if err != nil {
		return err
	}
	return opened.Give(to)
}

// envOf shows each path as the content of its file, in angle brackets.
func envOf(t *testing.T, credentialType string, given inputs) map[string]string {
	t.Helper()
	secrets := &clusterv1.Secrets{}
	require.NoError(t, give(secrets, BuiltIn(credentialType), given))
	for name, value := range secrets.Env {
		if file, isPath := strings.CutPrefix(value, secrets.FilesPlaceholder+"/"); isPath {
			require.Contains(t, secrets.Files, file)
			secrets.Env[name] = "<" + string(secrets.Files[file]) + ">"
		}
	}
	return secrets.Env
}

func TestTheBuiltInTypesKeepTheRulesOfAnyOther(t *testing.T) {
	require.Subset(t, BuiltInNames(), []string{Machine, SourceControl, Vault, Registry, Galaxy, Lookup, network})
	for _, name := range BuiltInNames() {
		settled := proto.CloneOf(BuiltIn(name).GetCredentialType())
		assert.Empty(t, problemsOf(func(fail Fail) { SettleType(settled, fail) }), name)
		assert.True(t, proto.Equal(settled, BuiltIn(name).GetCredentialType()), name)
	}
}

func TestWhatTheBuiltInTypesInject(t *testing.T) {
	const aws, azure, kubernetes = "Amazon Web Services", "Microsoft Azure Resource Manager", "OpenShift or Kubernetes API Bearer Token"
	for _, c := range []struct {
		credentialType string
		given, want    inputs
	}{
		{aws, inputs{"username": "id", "password": "{{ p }}"}, inputs{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "{{ p }}"}},
		{aws, inputs{"username": "id", "password": "p\n", "security_token": "s"},
			inputs{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "p", "AWS_SECURITY_TOKEN": "s", "AWS_SESSION_TOKEN": "s"}},
		{azure, inputs{"subscription": "n", "client": "c", "tenant": "t", "secret": "s", "username": "u"},
			inputs{"AZURE_SUBSCRIPTION_ID": "n", "AZURE_CLIENT_ID": "c", "AZURE_TENANT": "t", "AZURE_SECRET": "s"}},
		{azure, inputs{"subscription": "n", "username": "u", "password": "p"}, inputs{"AZURE_SUBSCRIPTION_ID": "n", "AZURE_AD_USER": "u", "AZURE_PASSWORD": "p"}},
		{kubernetes, inputs{"host": "h", "bearer_token": "t"}, inputs{"K8S_AUTH_HOST": "h", "K8S_AUTH_API_KEY": "t", "K8S_AUTH_VERIFY_SSL": "True"}},
		{kubernetes, inputs{"host": "h", "bearer_token": "t", "ssl_ca_cert": "ca\n"},
			inputs{"K8S_AUTH_HOST": "h", "K8S_AUTH_API_KEY": "t", "K8S_AUTH_VERIFY_SSL": "True", "K8S_AUTH_SSL_CA_CERT": "<ca\n>"}},
		{network, inputs{"username": "u", "password": "p"}, inputs{"ANSIBLE_NET_USERNAME": "u", "ANSIBLE_NET_PASSWORD": "p", "ANSIBLE_NET_AUTHORIZE": "0"}},
		{network, inputs{"username": "u", "ssh_key_data": plainKey, "authorize": "Yes", "authorize_password": "a"}, inputs{
			"ANSIBLE_NET_USERNAME": "u", "ANSIBLE_NET_PASSWORD": "", "ANSIBLE_NET_AUTHORIZE": "1", "ANSIBLE_NET_AUTH_PASS": "a", "ANSIBLE_NET_SSH_KEYFILE": "<" + plainKey + ">",
		}},
		{"Terraform backend configuration", inputs{"configuration": "a = 1\n"}, inputs{"TF_BACKEND_CONFIG_FILE": "<a = 1\n>"}},
	} {
		assert.Equal(t, c.want, envOf(t, c.credentialType, c.given), c.credentialType)
	}
}

func TestAnInputStaysTextInAFile(t *testing.T) {
	const awkward = "a\"b': {{ c }} #\\\n  verify: no\u0085é🔑"
	content := func(shown string) []byte { return []byte(shown[1 : len(shown)-1]) }

	var account map[string]string
	env := envOf(t, "Google Compute Engine", inputs{"username": awkward, "ssh_key_data": plainKey})
	require.NoError(t, json.Unmarshal(content(env["GOOGLE_APPLICATION_CREDENTIALS"]), &account))
	assert.Equal(t, inputs{
		"type": "service_account", "project_id": "", "client_email": awkward, "private_key": plainKey, "token_uri": "https://oauth2.googleapis.com/token",
	}, account)

	type cloud struct {
		Verify bool
		Region string `yaml:"region_name"`
		Auth   inputs
	}
	var config struct{ Clouds map[string]cloud }
	env = envOf(t, "OpenStack", inputs{"host": "h", "username": "no", "password": awkward, "project": "010", "domain": "d", "region": "r"})
	require.NoError(t, yaml.Unmarshal(content(env["OS_CLIENT_CONFIG_FILE"]), &config))
	assert.Equal(t, cloud{true, "r", inputs{"auth_url": "h", "username": "no", "password": awkward, "project_name": "010", "domain_name": "d"}}, config.Clouds["devstack"])
}

func TestANetworkKeyIsGivenWithoutItsPassphrase(t *testing.T) {
	t.Parallel()
	secrets := &clusterv1.Secrets{}
	require.NoError(t, give(secrets, BuiltIn(network), inputs{"username": "u", "ssh_key_data": lockedKey(), "ssh_key_unlock": "hunter2"}))
	key, err := ssh.ParseRawPrivateKey(secrets.Files["0"])
	require.NoError(t, err)
	assert.Equal(t, &private, key)
	assert.Contains(t, secrets.Masked, string(secrets.Files["0"]))
}

func TestCustomTypesInjectTogether(t *testing.T) {
	first := typeOf(t, `inputs: {fields: [{id: user, default: ops}, {id: token, secret: true}, {id: tls, type: boolean}, {id: keytab, secret: true}]}, injectors: {
		file: {template.ini: "token={{ token }}\nkeytab={{ awx.filename.keytab }}", template.keytab: '{{ keytab | b64decode }}'},
		env: {INI: '{{ tower.filename.ini }}', BASIC: '{{ (user ~ ":" ~ token) | b64encode }}', BOTH: first},
		extra_vars: {api: {'{{ user }}_token': ['{{ token }}'], port: 443, tls: '{{ tls }}'}, both: first}}`)
	second := typeOf(t, `injectors: {file: {template: other}, env: {BOTH: '{{ tower.filename }}'}, extra_vars: {both: second}}`)
	secrets := &clusterv1.Secrets{}
	require.NoError(t, give(secrets, first, inputs{"token": `{{ 7*7 }}"`, "keytab": "/wA="}))
	require.NoError(t, give(secrets, second, nil))

	folder := secrets.FilesPlaceholder
	assert.Equal(t, map[string][]byte{"0.ini": []byte("token={{ 7*7 }}\"\nkeytab=" + folder + "/0.keytab"), "0.keytab": {0xff, 0}, "2": []byte("other")}, secrets.Files)
	assert.Equal(t, inputs{"INI": folder + "/0.ini", "BASIC": "b3BzOnt7IDcqNyB9fSI=", "BOTH": folder + "/2"}, secrets.Env)
	assert.ElementsMatch(t, []string{`{{ 7*7 }}"`, "/wA=", "b3BzOnt7IDcqNyB9fSI="}, secrets.Masked)
	want, err := vars.Parse(`{"api": {"ops_token": ["{{ 7*7 }}\""], "port": 443, "tls": "False"}, "both": "second"}`)
	require.NoError(t, err)
	assert.Equal(t, want.Literal().Text(), secrets.ExtraVars)
}

func TestWhatOnlyTheValuesShowIsRefusedAtTheClaim(t *testing.T) {
	custom := typeOf(t, `inputs: {fields: [{id: a, secret: true}, {id: b, choices: [x]}], required: [a]}, injectors: {env: {A: '{{ a | b64decode }}'}}`)
	for want, given := range map[string]inputs{
		`injectors.env.A of its type "custom" gives b64decode a value that is not base64`: {"a": "hunter2"},
		"makes binary data":                {"a": "/wA="},
		"past Linux's limit":               {"a": strings.Repeat("YWFh", 50000)},
		"input a is empty":                 {"a": "\n"},
		"input b is not among the choices": {"a": "YWFh", "b": "hunter2"},
	} {
		if err := give(&clusterv1.Secrets{}, custom, given); assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestAKeyAsPeopleSaveItIsRepaired(t *testing.T) {
	for _, saved := range []string{
		plainKey, strings.TrimSpace(plainKey), "\uFEFF" + strings.ReplaceAll(plainKey, "\n", "\r\n"),
		"\n  " + strings.ReplaceAll(plainKey, "\n", " \n  "), strings.ReplaceAll(plainKey, "\n", `\n`),
	} {
		tidy, err := tidied(Field(BuiltIn(Machine), keyField), saved)
		require.NoError(t, err)
		assert.Equal(t, plainKey, tidy)
	}
}

func TestInputsAtApply(t *testing.T) {
	t.Parallel()
	public, err := ssh.NewPublicKey(private.Public())
	require.NoError(t, err)
	lines := strings.SplitAfter(plainKey, "\n")
	pkcs8 := asPEM(&pem.Block{Type: lockedPKCS8, Bytes: []byte("data")}, nil)
	for _, c := range []struct {
		credentialType string
		given          inputs
		want           string
	}{
		{Machine, inputs{"ssh_key_data": lockedKey(), "ssh_key_unlock": "hunter2\n"}, ""},
		{Machine, inputs{"ssh_key_data": lockedKey(), "ssh_key_unlock": "$encrypted$"}, ""},
		{Machine, inputs{"ssh_key_data": "$encrypted$", "ssh_key_unlock": "hunter2"}, ""},
		{Machine, inputs{"ssh_key_data": plainKey, "ssh_key_unlock": "", "username": "ASK"}, ""},
		{Machine, inputs{"ssh_key_data": lockedKey(), "ssh_key_unlock": "hunter2!"}, "inputs.ssh_key_unlock: does not open the key"},
		{Machine, inputs{"ssh_key_data": lockedKey()}, "inputs.ssh_key_unlock: missing, and the key has a passphrase"},
		{Machine, inputs{"ssh_key_data": plainKey, "ssh_key_unlock": "hunter2"}, "inputs.ssh_key_unlock: the key has no passphrase"},
		{Machine, inputs{"ssh_key_unlock": "hunter2"}, "there is no ssh_key_data for it to open"},
		{Machine, inputs{"ssh_key_data": pkcs8, "ssh_key_unlock": "hunter2"}, "is encrypted as PKCS #8"},
		{Machine, inputs{"ssh_key_data": string(ssh.MarshalAuthorizedKey(public))}, "is a public key"},
		{Machine, inputs{"ssh_key_data": "~/.ssh/hunter2"}, "is not a private key; give its text, or {file: PATH}"},
		{Machine, inputs{"ssh_key_data": "PuTTY-User-Key-File-3: ssh-ed25519"}, "puttygen"},
		{Machine, inputs{"ssh_key_data": strings.ReplaceAll(plainKey, "\n", " ")}, "has lost some of its lines or line breaks"},
		{Machine, inputs{"ssh_key_data": lines[0] + "aHVudGVyMg==\n" + lines[len(lines)-2]}, "is damaged"},
		{Machine, inputs{"password": "ASK"}, "inputs.password: ASK would have AWX prompt for it"},
		{Machine, inputs{"passwd": "hunter2"}, `inputs.passwd: the type "Machine" has no such field; did you mean "password"?`},
		{Machine, inputs{"password": strings.Repeat("hunter2", 40000)}, "past the limit of 256 KiB"},
		{"Google Compute Engine", inputs{"username": "u", "ssh_key_data": lockedKey()}, "has a passphrase, which this type cannot use"},
		{Vault, inputs{"vault_password": "\r\n"}, "inputs.vault_password: missing or empty"},
		{Vault, inputs{"vault_password": "p", "vault_id": "prod@file"}, "inputs.vault_id: holds @"},
		{Vault, inputs{"vault_password": "p", "vault_id": "$encrypted$"}, "inputs.vault_id: tells a job's credentials apart"},
		{Registry, inputs{}, ""},
		{Registry, inputs{"verify_ssl": "hunter2"}, "inputs.verify_ssl: is neither true nor false"},
		{Registry, inputs{"host": "https://me:hunter2@quay.io"}, "inputs.host: is not the name of a registry"},
		{Galaxy, inputs{"url": "galaxy.example.com"}, "inputs.url: is not a URL"},
		{Galaxy, inputs{"url": "https://me:hunter2@galaxy.example.com"}, "inputs.url: has a user or a password in it"},
		{network, inputs{"username": "u", "authorize_password": "hunter2"}, "is used only with `authorize: true`"},
		{Lookup, inputs{"url": "https://vault.example.com", "role_id": "r", "api_version": "V2"}, ""},
		{Lookup, inputs{"url": "https://vault.example.com"}, "give either a token, or the role_id"},
		{Lookup, inputs{"url": "https://vault.example.com", "token": "t", "secret_id": "s"}, "give either a token, or the role_id"},
		{Lookup, inputs{"url": "https://vault.example.com", "token": "t", "api_version": "2"}, "is not among the choices; give one of v1, v2"},
		{Lookup, inputs{"url": "https://vault.example.com", "token": "t", "cacert": "ca.pem"}, "holds no certificate"},
	} {
		credentialType := BuiltIn(c.credentialType)
		problems := problemsOf(func(fail Fail) { Settle(credentialOf(credentialType, c.given), credentialType, new(0), fail) })
		if c.want == "" {
			assert.Empty(t, problems, slices.Collect(maps.Keys(c.given)))
		} else if assert.Len(t, problems, 1, c.want) {
			assert.Contains(t, problems[0], c.want)
			assert.NotContains(t, problems[0], "hunter2")
		}
	}
}

func TestOneApplyTriesOnlySoManyPassphrases(t *testing.T) {
	t.Parallel()
	rounds := maxKeyRounds - 16
	try := func(fail Fail) {
		Settle(credentialOf(BuiltIn(Machine), inputs{"ssh_key_data": lockedKey(), "ssh_key_unlock": "wrong"}), BuiltIn(Machine), &rounds, fail)
	}
	assert.Len(t, problemsOf(try), 1)
	assert.Empty(t, problemsOf(try))
}

func TestTypesThatAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		`inputs: {fields: [{id: a-b}]}`:                                          `inputs.fields[0].id: "a-b" cannot be a name in a template`,
		`inputs: {fields: [{id: tower}]}`:                                        "means something else in a template",
		`inputs: {fields: [{id: a}, {id: a}]}`:                                   `inputs.fields[1].id: "a" is in the list twice`,
		`inputs: {fields: [{id: a}], required: [b]}`:                             `inputs.required[0]: there is no field "b"`,
		`inputs: {fields: [{id: a, type: boolean, secret: true}]}`:               "a boolean has no secret",
		`inputs: {fields: [{id: a, type: boolean, default: maybe}]}`:             "default: is neither true nor false",
		`inputs: {fields: [{id: a, choices: [x], default: z}]}`:                  "default: is not among the choices",
		`inputs: {fields: [{id: a, secret: true, default: z}]}`:                  "default: would be stored and shown in the clear",
		`inputs: {fields: [{id: a, format: ssh_private_key}]}`:                   "add `secret: true`",
		`injectors: {env: {1A: x}}`:                                              "injectors.env.1A: is not the name of an environment variable",
		`injectors: {env: {PATH: x}}`:                                            "would change how jobs are run",
		`injectors: {env: {LD_PRELOAD: x}}`:                                      "would change how jobs are run",
		`injectors: {env: {OUTLAST_JOB_ID: x}}`:                                  "would change how jobs are run",
		`injectors: {env: {ANSIBLE_CONFIG: x}}`:                                  "would change how jobs are run",
		`injectors: {env: {A: '{{ tower.filename }}'}}`:                          `injectors.env.A: uses "tower.filename", which is not defined`,
		`injectors: {file: {template.a: x}, env: {A: '{{ tower.filename.b }}'}}`: `uses "tower.filename.b"`,
		`injectors: {file: {template./../a: x}}`:                                 "is neither `template` nor `template.NAME`",
		`injectors: {file: {template: '{% for %}'}}`:                             `injectors.file.template: has the tag "for"`,
		`injectors: {extra_vars: {a: [{b: '{{ omit }}'}]}}`:                      `injectors.extra_vars: uses "omit"`,
	} {
		problems := problemsOf(func(fail Fail) { SettleType(typeOf(t, fields).GetCredentialType(), fail) })
		if assert.Len(t, problems, 1, fields) {
			assert.Contains(t, problems[0], want)
		}
	}
}

func TestATypeHasOnlySoManyFields(t *testing.T) {
	inputs := &outlastv1.CredentialInputs{}
	problems := func() []string {
		inputs.Fields = append(inputs.Fields, &outlastv1.CredentialField{Id: fmt.Sprint("f", len(inputs.Fields))})
		return problemsOf(func(fail Fail) { SettleType(&outlastv1.CredentialType{Inputs: inputs}, fail) })
	}
	for range 100 {
		require.Empty(t, problems())
	}
	assert.Contains(t, strings.Join(problems(), ""), "at most 100 fields")
}

func TestAJobsCredentialsHaveALimitTogether(t *testing.T) {
	custom, secrets := typeOf(t, `inputs: {fields: [{id: a}]}, injectors: {file: {template: '{{ a }}'}}`), &clusterv1.Secrets{}
	large := inputs{"a": strings.Repeat("x", 256<<10-64)}
	for range 16 {
		require.NoError(t, give(secrets, custom, large))
	}
	assert.ErrorContains(t, give(secrets, custom, inputs{"a": strings.Repeat("x", 1024)}), "past the limit of 4 MiB")
}
