package rules

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// planOfLines reads a manifest's document from each line.
func planOfLines(t *testing.T, stored Catalog, lines string) *Plan {
	t.Helper()
	bundle, err := manifest.Read([]string{"-"}, strings.NewReader("{"+strings.ReplaceAll(strings.TrimSpace(lines), "\n", "}\n---\n{")+"}"))
	require.NoError(t, err)
	var docs []*outlastv1.Document
	for _, def := range bundle.Definitions() {
		docs = append(docs, &outlastv1.Document{Definition: def})
	}
	return Check(docs, stored)
}

// storedCredentials has users before what they use, which must not matter.
func storedCredentials(t *testing.T) Catalog {
	plan := planOfLines(t, Catalog{}, `
kind: Project, name: git, scm_url: /srv/git, credential: git
kind: JobTemplate, name: deploy, command: [sh], credentials: [ssh, prod, plain, quay, api], ask_credential_on_launch: true
kind: WorkflowTemplate, name: flow, nodes: [{id: a, template: deploy}, {id: b, template: deploy, credentials: [ssh2]}]
kind: InstanceGroup, name: boxed, image: quay.io/ops/ee, image_credential: quay
kind: Organization, name: default, galaxy_credentials: [hub, galaxy]
kind: Installation, allowed_hosts: [vault.example.com]
kind: Credential, name: ssh, credential_type: machine, inputs: {password: {lookup: {credential: bao, secret_path: kv/ssh, secret_key: k, secret_version: 2}}}
kind: Credential, name: ssh2, credential_type: Machine
kind: Credential, name: git, credential_type: source control
kind: Credential, name: prod, credential_type: Vault, inputs: {vault_password: p, vault_id: prod}
kind: Credential, name: plain, credential_type: Vault, inputs: {vault_password: p}
kind: Credential, name: quay, credential_type: Container Registry
kind: Credential, name: docker, credential_type: Container Registry, inputs: {host: registry.hub.docker.com}
kind: Credential, name: hub, credential_type: Ansible Galaxy/Automation Hub API Token, inputs: {url: 'https://hub.example.com'}
kind: Credential, name: galaxy, credential_type: Ansible Galaxy/Automation Hub API Token, inputs: {url: 'https://galaxy.example.com'}
kind: Credential, name: bao, credential_type: HashiCorp Vault Secret Lookup, inputs: {url: 'https://vault.example.com', token: t, api_version: V2}
kind: Credential, name: api, credential_type: API, inputs: {user: me, token: t}
kind: Credential, name: theirs, organization: ops, credential_type: API
kind: CredentialType, name: API, inputs: {fields: [{id: user}, {id: token, secret: true}]}`)
	for _, secrets := range plan.Secrets() {
		for _, value := range secrets {
			value.Value, value.Sealed = nil, []byte("sealed")
		}
	}
	defs, err := plan.Result()
	require.NoError(t, err)
	stored := Catalog{}
	for _, def := range defs {
		stored[keyOf(def.Kind, def.Organization, def.Name)] = OutlineOf(def)
	}
	return stored
}

func TestOnlyACredentialsSecretInputsAreSealed(t *testing.T) {
	plan := planOfLines(t, Catalog{}, `kind: Credential, name: c, credential_type: NETWORK, inputs: {username: u, password: "p\n", authorize: Yes, authorize_password: ''}`)
	defs, err := plan.Result()
	require.NoError(t, err)
	c, texts := defs[0].GetCredential(), map[string]string{}
	for id, value := range c.Inputs {
		texts[id] = value.GetValue()
	}
	assert.Equal(t, "Network", c.CredentialType)
	assert.Equal(t, map[string]string{"username": "u", "password": "p", "authorize": "true"}, texts)
	assert.Equal(t, []string{"inputs.password"}, slices.Collect(maps.Keys(maps.Collect(plan.Secrets())[defs[0]])))
}

func TestCredentialsInTheirPlaces(t *testing.T) {
	stored := storedCredentials(t)
	const job, lookedUp = "kind: JobTemplate, name: j, command: [sh], ", "kind: Credential, name: c, credential_type: Machine, inputs: {password: {lookup: "
	const server = "kind: Credential, name: c, credential_type: HashiCorp Vault Secret Lookup, inputs: {token: t, url: "
	for lines, want := range map[string]string{
		job + "credentials: [ssh, ssh2]": `credentials[1]: the credentials "ssh" and "ssh2" are both of the type "Machine", and a job takes one of each`,
		job + "credentials: [ssh, ssh]":  `credentials[1]: "ssh" is in the list twice`,
		job + "credentials: ['']":        "credentials: has an entry that is empty",
		job + "credentials: [git]":       "is of the type \"Source Control\", which does nothing here; name it in a project's `credential`",
		job + "credentials: [bao]":       "name it in the `lookup` of another credential's input",
		job + "credentials: [theirs]":    `there is no Credential "theirs"`,
		job + "credentials: [quay, c]\n" + "kind: Credential, name: c, credential_type: Container Registry, inputs: {host: ghcr.io}":            "",
		job + "credentials: [quay, c]\n" + "kind: Credential, name: c, credential_type: Container Registry, inputs: {host: 'https://Quay.io/'}": `with the host "quay.io"; remove one, or give it another host`,

		"kind: Project, name: p, scm_url: /srv/git, credential: ssh":                                                    `credential: Credential "ssh" is of the type "Machine"; name one of the type "Source Control"`,
		"kind: Project, name: p, archive: a, credential: git":                                                           "credential: applies only to a project with an `scm_url`",
		"kind: Organization, name: default, galaxy_credentials: [hub, git]":                                             "galaxy_credentials[1]: ",
		"kind: Organization, name: default, galaxy_credentials: [hub, hub]":                                             `galaxy_credentials[1]: "hub" is in the list twice`,
		"kind: InstanceGroup, name: g, image: ee, image_credential: ssh":                                                `name one of the type "Container Registry"`,
		"kind: InstanceGroup, name: g, image_credential: quay":                                                          "is for the group's `image`, and it has none",
		"kind: InstanceGroup, name: g, image: 'ghcr.io/ops/ee:1', image_credential: quay":                               "give it `host: ghcr.io`",
		"kind: InstanceGroup, name: g, image: acme/ee, image_credential: quay":                                          "give it `host: docker.io`",
		"kind: InstanceGroup, name: g, image: localhost/ee, image_credential: quay":                                     "give it `host: localhost`",
		"kind: InstanceGroup, name: g, image: docker.io/acme/ee, image_credential: docker":                              "",
		"kind: InstanceGroup, name: g, image: acme/ee, image_credential: docker":                                        "",
		"kind: Inventory, name: i, sources: [{name: s, source_project: git, source_path: a, credentials: [api, prod]}]": "",
		"kind: Inventory, name: i, sources: [{name: s, source_project: git, source_path: a, credentials: [ssh]}]":       "sources[0].credentials[0]: ",
		"kind: WorkflowTemplate, name: w, nodes: [{id: a, template: deploy, credentials: [ssh, ssh2]}]":                 "nodes[0].credentials[1]: the credentials",
		"kind: Schedule, name: s, template: deploy, cron: '@daily', credentials: [hub]":                                 "name it in an organization's `galaxy_credentials`",

		"kind: Credential, name: c":                          "credential_type: missing",
		"kind: Credential, name: c, credential_type: Machin": `there is no CredentialType "Machin"; did you mean "Machine"?`,
		"kind: CredentialType, name: VAULT":                  "is that of a built-in type",

		lookedUp + "{credential: git, secret_path: a/b, secret_key: k}}}":      `inputs.password.lookup.credential: Credential "git" is of the type`,
		lookedUp + "{credential: theirs, secret_path: a/b, secret_key: k}}}":   `there is no Credential "theirs"`,
		lookedUp + "{secret_path: a/b, secret_key: k}}}":                       "lookup.credential: missing",
		lookedUp + "{credential: bao, secret_path: a/b}}}":                     "lookup.secret_key: missing",
		lookedUp + "{credential: bao, secret_path: /a/, secret_key: k}}}":      "needs the engine's mount and the secret's name",
		lookedUp + "{credential: bao, secret_path: a/../sys, secret_key: k}}}": "has a part that is . or ..",
		"kind: Credential, name: c, credential_type: HashiCorp Vault Secret Lookup, inputs: {url: 'https://vault.example.com', " +
			"token: {lookup: {credential: bao, secret_path: a/b, secret_key: k}}}": "cannot be looked up itself",

		server + "'ftp://vault.example.com'}":   "inputs.url: is no web address",
		server + "'https://other.example.com'}": "inputs.url: other.example.com:443 is not allowed",
		"kind: Installation":                    "",

		// What is stored is held against what changes.
		"kind: Credential, name: git, credential_type: Machine":                                          `credential_type: would break the stored Project "git": credential: `,
		"kind: Credential, name: ssh2, credential_type: Source Control":                                  `would break node "b" of the stored WorkflowTemplate "flow"`,
		"kind: Credential, name: prod, credential_type: Vault, inputs: {vault_password: p}":              `with the vault_id "default"`,
		"kind: Credential, name: quay, credential_type: Container Registry, inputs: {host: ghcr.io}":     `would break the stored InstanceGroup "boxed"`,
		"kind: CredentialType, name: API, inputs: {fields: [{id: user}]}":                                `would break the stored Credential "api": inputs.token: the type "API" has no such field`,
		"kind: CredentialType, name: API, inputs: {fields: [{id: user, choices: [you]}, {id: token}]}":   "inputs.user: is not among the choices",
		"kind: CredentialType, name: API, inputs: {fields: [{id: user}, {id: token}], required: [user]}": `would break the stored Credential "theirs" of organization "ops"`,
		"kind: CredentialType, name: API, inputs: {fields: [{id: user, secret: true}, {id: token}]}":     "inputs.user: is stored in the clear, and would now be a secret",
		"kind: CredentialType, name: API, inputs: {fields: [{id: user, secret: true}, {id: token}]}\n" +
			"kind: Credential, name: api, credential_type: API, inputs: {user: new}": "",
		"kind: Credential, name: bao, credential_type: HashiCorp Vault Secret Lookup, inputs: {url: 'https://vault.example.com', token: t}": "only version 2 of the engine keeps versions",
	} {
		if _, err := planOfLines(t, stored, lines).Result(); want == "" {
			assert.NoError(t, err, lines)
		} else if assert.ErrorContains(t, err, want, lines) {
			assert.NotContains(t, err.Error(), "\n", "one fault makes one line")
		}
	}
}

func TestWhatACredentialNeedsCannotBeDeleted(t *testing.T) {
	stored := storedCredentials(t)
	assert.ErrorContains(t, stored.CheckDelete(keyOf(credentialType, "", "API")), `is used by Credential "api", Credential "theirs"`)
	assert.ErrorContains(t, stored.CheckDelete(keyOf(credentialKind, "", "bao")), `is used by Credential "ssh"`)
}
