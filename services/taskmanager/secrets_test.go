package taskmanager

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// claimBed has a launcher and the claims' server. The test itself is the catalog, the leader and the node.
type claimBed struct {
	*claimServer
	t        *testing.T
	launcher *launch.Launcher
}

func newClaimBed(t *testing.T) *claimBed {
	b := &claimBed{t: t}
	testbed.Start(t, fx.Provide(newClaimServer), fx.Populate(&b.claimServer, &b.launcher))
	b.write(func(tx *journal.Tx) error {
		record.Nodes.Put(tx, "node", &storev1.Node{Name: "node", State: outlastv1.NodeState_ready, Groups: []string{definition.DefaultGroup, "boxed"}})
		return nil
	})
	b.define(`
kind: CredentialType, name: API, inputs: {fields: [{id: token, secret: true}]}, injectors: {env: {TOKEN: '{{ token }}'}, extra_vars: {token: '{{ token }}'}}
kind: Credential, name: api, credential_type: API, inputs: {token: secret-api}
kind: Credential, name: ssh, credential_type: Machine, inputs: {username: ops, password: secret-ssh, become_method: su}
kind: Credential, name: root, credential_type: Machine, inputs: {username: root}
kind: Credential, name: prod, credential_type: Vault, inputs: {vault_id: prod, vault_password: secret-prod}
kind: Credential, name: prod2, credential_type: Vault, inputs: {vault_id: prod, vault_password: secret-prod2}
kind: Credential, name: dev, credential_type: Vault, inputs: {vault_id: dev, vault_password: secret-dev}
kind: Credential, name: git, credential_type: Source Control, inputs: {password: secret-git}
kind: Credential, name: ghcr, credential_type: Container Registry, inputs: {host: 'https://GHCR.io/v2/', password: secret-ghcr, verify_ssl: false}
kind: Credential, name: quay, organization: ops, credential_type: Container Registry, inputs: {password: secret-quay}
kind: InstanceGroup, name: boxed, organization: ops, image: quay.io/ee, image_credential: quay
kind: JobTemplate, name: bare, command: [sh]
kind: JobTemplate, name: deploy, command: [sh], credentials: [ssh, prod, api, ghcr], ask_credential_on_launch: true`)
	return b
}

func (b *claimBed) write(decide func(*journal.Tx) error) {
	b.t.Helper()
	require.NoError(b.t, b.journal.Update(b.t.Context(), decide))
}

// define stores a manifest's document from each line, and seals the values that start with "secret-".
func (b *claimBed) define(lines string) {
	b.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		bundle, err := manifest.Read([]string{"-"}, strings.NewReader("{"+line+"}"))
		require.NoError(b.t, err)
		b.write(func(tx *journal.Tx) error {
			def := proto.CloneOf(bundle.Definitions()[0])
			def.Organization = definition.RefTo(outlastv1.DefinitionKind_credential, def.Organization, "").Organization
			for _, value := range secret.Values(def) {
				if strings.HasPrefix(value.GetValue(), "secret-") {
					sealed, err := b.keeper.Seal(tx, def.Organization, value.GetValue())
					require.NoError(b.t, err)
					value.Value, value.Sealed = nil, sealed.Sealed
				}
			}
			body, err := proto.Marshal(def)
			record.Definitions.Put(tx, definition.RefTo(def.Kind, def.Organization, def.Name), &storev1.Definition{Body: &storev1.Content{Place: &storev1.Content_Inline{Inline: body}}})
			return err
		})
	}
}

func (b *claimBed) undefine(organization, name string) {
	b.write(func(tx *journal.Tx) error {
		record.Definitions.Delete(tx, definition.RefTo(outlastv1.DefinitionKind_credential, organization, name))
		return nil
	})
}

func (b *claimBed) create(decide func(*journal.Tx, launch.Origin) (*storev1.Job, error)) (j *storev1.Job, err error) {
	err = b.journal.Update(b.t.Context(), func(tx *journal.Tx) (err error) {
		j, err = decide(tx, launch.Origin{Now: time.Now(), By: "admin"})
		return err
	})
	return j, err
}

func (b *claimBed) tryLaunch(template string, credentials ...string) (*storev1.Job, error) {
	return b.create(func(tx *journal.Tx, origin launch.Origin) (*storev1.Job, error) {
		of := definition.RefTo(outlastv1.DefinitionKind_job_template, "", template)
		return b.launcher.Create(b.t.Context(), tx, launch.Request{Origin: origin, Of: of, Prompts: &storev1.Prompts{Credentials: credentials}})
	})
}

func (b *claimBed) launch(template string, credentials ...string) *storev1.Job {
	b.t.Helper()
	j, err := b.tryLaunch(template, credentials...)
	require.NoError(b.t, err)
	return j
}

// update starts one, for a job or with nil by hand.
func (b *claimBed) update(kind outlastv1.DefinitionKind, name, part string, needing *storev1.Job) *storev1.Job {
	j, err := b.create(func(tx *journal.Tx, origin launch.Origin) (*storev1.Job, error) {
		origin.For = needing
		return b.launcher.Update(b.t.Context(), tx, record.InputKey{Ref: definition.RefTo(kind, "", name), Part: part}, origin, launch.Retry{})
	})
	require.NoError(b.t, err)
	return j
}

func (b *claimBed) assign(j *storev1.Job, attempt *storev1.Attempt) *storev1.Job {
	attempt.Id, attempt.Node = "attempt", "node"
	require.NoError(b.t, job.Assign(j, attempt, time.Now()))
	b.write(func(tx *journal.Tx) error {
		record.Jobs.Put(tx, j.Id, j)
		return nil
	})
	return j
}

// order claims a job, which it first gives to the node if need be.
func (b *claimBed) order(j *storev1.Job) *clusterv1.WorkOrder {
	b.t.Helper()
	if j.Attempt == nil {
		b.assign(j, &storev1.Attempt{Group: definition.DefaultGroup})
	}
	response, err := b.Claim(b.t.Context(), &clusterv1.ClaimRequest{JobId: j.Id, AttemptId: "attempt", Node: "node", Claim: &storev1.Claim{Nonce: "nonce"}})
	require.NoError(b.t, err)
	return response.Order
}

// expect takes the secrets in protobuf's text format.
func (b *claimBed) expect(got *clusterv1.Secrets, text string) {
	b.t.Helper()
	want := &clusterv1.Secrets{}
	require.NoError(b.t, prototext.Unmarshal([]byte(text), want))
	want.FilesPlaceholder = got.GetFilesPlaceholder()
	assert.Equal(b.t, prototext.Format(want), prototext.Format(got))
}

func (b *claimBed) credentialsOf(j *storev1.Job) []string {
	return record.Specs.Get(b.journal, j.Id).Credentials
}

func TestAClaimHasTheValuesOfItsMoment(t *testing.T) {
	t.Parallel()
	b := newClaimBed(t)
	assert.Nil(t, b.order(b.launch("bare")).Secrets)

	j := b.launch("deploy")
	b.define(`
kind: Credential, name: api, credential_type: API, inputs: {token: secret-rotated}
kind: JobTemplate, name: deploy, command: [sh], credentials: [root]`)
	for range 2 {
		b.expect(b.order(j).Secrets, `masked: ["secret-prod", "secret-rotated", "secret-ssh"] env {key: "TOKEN" value: "secret-rotated"}
			extra_vars: '{"token":{"__ansible_unsafe":"secret-rotated"}}' vaults {id: "prod" password: "secret-prod"}
			machine {login {username: "ops" password: "secret-ssh"} become_method: "su"}`)
	}
	assert.NotContains(t, fmt.Sprint(record.Jobs.Get(b.journal, j.Id), record.Specs.Get(b.journal, j.Id)), "secret-")

	b.define(`kind: CredentialType, name: API, inputs: {fields: [{id: token}]}`)
	assert.Contains(t, b.order(j).Secrets.Masked, "secret-rotated", "it was stored as a secret")
}

func TestALaunchsCredentialsTakeThePlacesOfTheTemplates(t *testing.T) {
	t.Parallel()
	b := newClaimBed(t)
	assert.Equal(t, []string{"prod", "api", "ghcr", "root", "dev"}, b.credentialsOf(b.launch("deploy", "root", "dev", "root")))
	assert.Equal(t, []string{"ssh", "api", "ghcr", "prod2"}, b.credentialsOf(b.launch("deploy", "prod2")))

	b.define("kind: Inventory, name: lab, content: web")
	adHoc := func(credentials ...string) (*storev1.Job, error) {
		return b.create(func(tx *journal.Tx, origin launch.Origin) (*storev1.Job, error) {
			settings := &outlastv1.JobTemplate{Inventory: "lab", Credentials: credentials}
			return b.launcher.AdHoc(t.Context(), tx, launch.AdHoc{Origin: origin, Organization: definition.DefaultOrganization, Module: "ping", Settings: settings})
		})
	}
	j, err := adHoc("root")
	require.NoError(t, err)
	b.expect(b.order(j).Secrets, `machine {login {username: "root"}}`)

	for given, want := range map[string]string{
		"quay":       `there is no credential "quay"`,
		"git":        `credential "git" is of the type "Source Control", which does nothing here`,
		"ssh root":   `"ssh" and "root" are both of the type "Machine"`,
		"prod prod2": `with the vault_id "prod"`,
	} {
		_, launchErr := b.tryLaunch("deploy", strings.Fields(given)...)
		_, adHocErr := adHoc(strings.Fields(given)...)
		for _, err := range []error{launchErr, adHocErr} {
			assert.ErrorContains(t, err, want)
			assert.Equal(t, codes.InvalidArgument, status.Code(err))
		}
	}
}

func TestUpdatesGetTheCredentialsOfWhatTheyUpdate(t *testing.T) {
	t.Parallel()
	const project, inventory = outlastv1.DefinitionKind_project, outlastv1.DefinitionKind_inventory
	b := newClaimBed(t)
	b.define(`
kind: Credential, name: hub, credential_type: Ansible Galaxy/Automation Hub API Token, inputs: {url: 'https://hub.example.com', token: secret-hub}
kind: Credential, name: galaxy, credential_type: Ansible Galaxy/Automation Hub API Token, inputs: {url: 'https://galaxy.example.com'}
kind: Organization, name: default, galaxy_credentials: [hub, galaxy]
kind: Project, name: git, scm_url: /srv/git, credential: git
kind: Project, name: site, archive: tree
kind: Inventory, name: cloud, sources: [{name: one, source_project: site, source_path: a, credentials: [api]}]
kind: Inventory, name: lab, content: web
kind: Inventory, name: built, input_inventories: [lab]
kind: JobTemplate, name: locked, project: site, playbook: a, inventory: lab, lock_hosts: true, credentials: [ssh, prod], ask_credential_on_launch: true
kind: JobTemplate, name: built, project: site, playbook: a, inventory: built, credentials: [prod]`)
	b.expect(b.order(b.update(project, "git", "", nil)).Secrets, `masked: ["secret-git", "secret-hub"] source_control {password: "secret-git"}
		galaxy_servers {url: "https://hub.example.com" token: "secret-hub"} galaxy_servers {url: "https://galaxy.example.com"}`)
	b.expect(b.order(b.update(inventory, "cloud", "one", nil)).Secrets, `masked: "secret-api" env {key: "TOKEN" value: "secret-api"}`)
	assert.Nil(t, b.order(b.update(inventory, "built", "", b.launch("built"))).Secrets, "others would get what it opened")

	listing := b.update(inventory, "lab", "", b.launch("locked"))
	b.expect(b.order(listing).Secrets, `masked: "secret-prod" vaults {id: "prod" password: "secret-prod"}`)
	for given, shares := range map[string]bool{"root": true, "api": false, "prod2": false} {
		active, err := b.launcher.ActiveUpdate(t.Context(), b.journal.Begin(), b.launch("locked", given), record.InputKey{Ref: definition.RefTo(inventory, "", "lab")})
		require.NoError(t, err)
		assert.Equal(t, shares, active.GetId() == listing.Id, given)
	}
}

func TestARegistrysLoginReachesOnlyThePull(t *testing.T) {
	t.Parallel()
	const groups, own = `registries {host: "quay.io" password: "secret-quay" verify_ssl: true}`, `registries {host: "ghcr.io" password: "secret-ghcr"}`
	b := newClaimBed(t)
	b.define(`
kind: JobTemplate, name: boxed, command: [sh], credentials: [ghcr]
kind: JobTemplate, name: other, command: [sh], credentials: [ghcr], execution_environment: quay.io/private`)
	b.expect(b.order(b.assign(b.launch("boxed"), &storev1.Attempt{Group: "boxed", Image: "quay.io/ee"})).Secrets, groups+own)
	b.expect(b.order(b.assign(b.launch("bare"), &storev1.Attempt{Group: definition.DefaultGroup, Image: "quay.io/ee"})).Secrets, groups)
	b.expect(b.order(b.assign(b.launch("other"), &storev1.Attempt{Group: "boxed", Image: "quay.io/private"})).Secrets, own)

	orderPod := func() (*storev1.Job, *clusterv1.OrderPodResponse, error) {
		j := b.launch("boxed")
		j.InstanceGroups = []string{"boxed"}
		b.assign(j, &storev1.Attempt{Group: "boxed", Image: "quay.io/ee", Pod: &storev1.Pod{}})
		response, err := b.OrderPod(t.Context(), &clusterv1.OrderPodRequest{JobId: j.Id, AttemptId: "attempt"})
		return record.Jobs.Get(b.journal, j.Id), response, err
	}
	j, response, err := orderPod()
	require.NoError(t, err)
	b.expect(&clusterv1.Secrets{Registries: response.Registries}, groups+own)
	b.expect(b.order(j).Secrets, "")

	b.undefine("ops", "quay")
	j, _, err = orderPod()
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))
	assert.Equal(t, job.Error, j.Status)
	assert.Contains(t, j.Explanation, `the image of group boxed: its credential "quay" has been deleted`)
}

func TestAnOrderSaysWhyItsSecretsCannotBeHad(t *testing.T) {
	t.Parallel()
	b := newClaimBed(t)
	j := b.launch("deploy", "dev")
	for _, c := range []struct {
		change func()
		want   string
	}{
		{func() { b.define("kind: Credential, name: dev, credential_type: Machine") }, `"ssh" and "dev" are both of the type "Machine"`},
		{func() { b.define("kind: Credential, name: dev, credential_type: Source Control") }, `its credential "dev" has changed since the launch`},
		{func() { b.undefine("", "api") }, `its credential "api" has been deleted`},
		{func() { b.keeper = secret.NewKeeper("") }, `credential "ssh": input password: `},
	} {
		c.change()
		order := b.order(j)
		assert.Contains(t, order.Failure, c.want)
		assert.True(t, proto.Equal(&clusterv1.WorkOrder{JobId: j.Id, Failure: order.Failure}, order), "it has no work, and no secret")
	}
}

func TestAnInputIsLookedUpForTheJobsOwnClaim(t *testing.T) {
	t.Parallel()
	b := newClaimBed(t)
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		switch r.Header.Get("X-Vault-Namespace") + r.URL.Path + " " + r.Header.Get("X-Vault-Token") + string(body) {
		case `ops/v1/auth/approle/login {"role_id":"role","secret_id":"secret-id"}`:
			_, _ = io.WriteString(w, `{"auth": {"client_token": "token"}}`)
		case "ops/v1/kv/data/ssh token":
			_, _ = io.WriteString(w, `{"data": {"data": {"user": "ops", "password": "looked up\n"}}}`)
		}
	}))
	defer server.Close()
	b.define(fmt.Sprintf(`
kind: Credential, name: bao, credential_type: HashiCorp Vault Secret Lookup, inputs: {url: '%s', role_id: role, secret_id: secret-id, namespace: ops, api_version: v2}
kind: Credential, name: ssh, credential_type: Machine, inputs: {username: {lookup: {%s: user}}, password: {lookup: {%[2]s: password}}}
kind: JobTemplate, name: deploy, command: [sh], credentials: [ssh]`, server.URL, "credential: bao, secret_path: kv/ssh, secret_key"))

	j := b.launch("deploy")
	assert.Regexp(t, `^credential "ssh": input username: its lookup through "bao" failed: .*allowed_hosts`, b.order(j).Failure)

	b.define("kind: Installation, name: default, allowed_hosts: [127.0.0.1]")
	_, err := b.Claim(t.Context(), &clusterv1.ClaimRequest{JobId: j.Id, AttemptId: "attempt", Node: "node", Claim: &storev1.Claim{Nonce: "another"}})
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))
	assert.Zero(t, calls.Load())

	b.expect(b.order(j).Secrets, `masked: "looked up" machine {login {username: "ops" password: "looked up"}}`)
	assert.EqualValues(t, 2, calls.Load(), "one login, and one read")
}
