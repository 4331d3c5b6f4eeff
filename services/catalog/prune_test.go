package catalog

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (f *fixture) prune(ctx context.Context, text string, dryRun bool, organizations ...string) (*outlastv1.ApplyResponse, error) {
	bundle, err := f.read(text)
	require.NoError(f.t, err)
	bundle.Prune, bundle.DryRun, bundle.PruneOrganizations = true, dryRun, organizations
	return bundle.Apply(ctx, f)
}

func namesOf(results []*outlastv1.Applied) string {
	var names []string
	for _, result := range results {
		names = append(names, result.Change.String()+" "+result.Name)
	}
	return strings.Join(names, ", ")
}

const twoOrganizations = `[{kind: Installation}, {kind: Organization, name: default}, {kind: InstanceGroup, name: edge}, {kind: User, name: operator},
	{kind: Lock, name: db}, {kind: JobTemplate, name: old, command: [x], locks: [db]}, {kind: WorkflowTemplate, name: flow, nodes: [{id: a, template: old}]},
	{kind: Lock, name: stays}, {kind: Lock, name: theirs, organization: ops}, {kind: InstanceGroup, name: far, organization: ops}]`

func TestPruneDeletesWhatHasLeftOneOrganizationsFiles(t *testing.T) {
	f := start(t, nil)
	f.mustApply(twoOrganizations)
	const files = "[{kind: Lock, name: stays}, {kind: Lock, name: new}, {kind: InstanceGroup, name: near, organization: ops}]"
	const want = "unchanged stays, created new, created near, deleted old, deleted flow, deleted db"

	before := f.versions()
	response, err := f.prune(t.Context(), files, true)
	require.NoError(t, err)
	assert.Equal(t, want, namesOf(response.Results))
	assert.Contains(t, response.Results[5].Diff, "\n-kind: Lock\n-name: db\n")
	assert.Equal(t, before, f.versions())

	response, err = f.prune(t.Context(), files, false)
	require.NoError(t, err)
	assert.Equal(t, want, namesOf(response.Results))
	assert.Equal(t, "unchanged edge, unchanged operator", namesOf(response.Spared))
	left, err := f.ListDefinitions(t.Context(), &outlastv1.ListDefinitionsRequest{})
	require.NoError(t, err)
	var names []string
	for _, def := range left.Definitions {
		names = append(names, def.Name)
	}
	assert.ElementsMatch(t, []string{"default", "default", "edge", "far", "near", "operator", "stays", "new", "theirs"}, names)
}

func TestPruneJudgesTheCatalogAsItWillBe(t *testing.T) {
	f := start(t, nil)
	f.mustApply(twoOrganizations)
	// A workflow takes a job template's name, which would be ambiguous if that stayed.
	response, err := f.prune(t.Context(), "[{kind: WorkflowTemplate, name: old}, {kind: WorkflowTemplate, name: flow, nodes: [{id: a, template: old}]}]", false)
	require.NoError(t, err)
	assert.Equal(t, "created old, updated flow, deleted old, deleted db, deleted stays", namesOf(response.Results))
	assert.Equal(t, workflowTemplate, f.mustGet(workflowTemplate, "flow").GetWorkflowTemplate().Nodes[0].TemplateKind)
}

func TestPrunesThatAreRefused(t *testing.T) {
	f := start(t, nil)
	f.mustApply(twoOrganizations)
	f.mustApply(`[{kind: Credential, name: pull, organization: ops, credential_type: Container Registry, inputs: {host: registry.example, username: u, password: p}},
		{kind: InstanceGroup, name: far, organization: ops, image: registry.example/jobs, image_credential: pull}]`)
	before := f.versions()
	const both = "[{kind: Lock, name: stays}, {kind: Lock, name: theirs, organization: ops}]"
	for _, c := range []struct {
		files, want   string
		organizations []string
	}{
		{files: both, want: `the organizations ["default" "ops"]; name each one to prune`},
		{files: both, organizations: []string{"opps"}, want: `nothing of organization "opps"`},
		{files: "{kind: InstanceGroup, name: edge}", want: "only kinds that all organizations share"},
		{files: "{kind: Lock, name: unrelated}", want: `would delete all of it (4 definitions); check their paths, or confirm it with --organization "default"`},
		{files: "{kind: Organization, name: default}", want: "would delete all of it"},
		{files: "{kind: JobTemplate, name: old, command: [x], locks: [db]}", want: `locks[0]: there is no Lock "db"; it has left the files`},
		{files: both, organizations: []string{"ops"}, want: `prune would delete Credential "pull" of organization "ops", which the stored InstanceGroup "far" uses`},
		{files: "[{kind: Lock, name: stays}, {kind: JobTemplate, name: faulty}]", want: `JobTemplate "faulty"`},
	} {
		_, err := f.prune(t.Context(), c.files, false, c.organizations...)
		assert.ErrorContains(t, err, c.want)
	}
	assert.Equal(t, before, f.versions())

	response, err := f.prune(t.Context(), "{kind: Organization, name: default}", false, "default")
	require.NoError(t, err)
	assert.Equal(t, "unchanged default, deleted old, deleted flow, deleted db, deleted stays", namesOf(response.Results))
}

func TestPruneIsForAnAdminWhoStaysOne(t *testing.T) {
	f := start(t, nil)
	const (
		lock    = "{kind: Lock, name: db}\n---\n"
		account = "{kind: ServiceAccount, name: ci}\n---\n"
		role    = "{kind: RoleAssignment, name: admins, role: admin, whole_organization: true, service_accounts: [ci]}\n---\n"
	)
	f.mustApply(lock + account + role + "[{kind: JobTemplate, name: hidden, command: [x]}, {kind: User, name: auditor}]")
	as := func(role outlastv1.Role) context.Context {
		return access.With(rpc.WithCaller(t.Context(), "default/ci"), access.Given(role, access.Whole("default")))
	}
	_, err := f.prune(as(access.Execute), lock, true)
	assert.Equal(t, codes.PermissionDenied, status.Code(err))
	assert.NotContains(t, err.Error(), "hidden")

	for _, files := range []string{lock, lock + account} {
		_, err = f.prune(as(access.Admin), files, false)
		assert.ErrorContains(t, err, "you would no longer be an admin")
	}
	response, err := f.prune(as(access.Admin), account+role, false)
	require.NoError(t, err)
	assert.Equal(t, "unchanged ci, unchanged admins, deleted hidden, deleted db", namesOf(response.Results))
	assert.Empty(t, response.Spared, "only a superuser sees users")
}

func TestPruneDeletesNothingThatHasMovedIntoASubfolder(t *testing.T) {
	f := start(t, map[string]string{
		"all/top.yaml": "{kind: Lock, name: top}", "all/team/deep/moved.yaml": "{kind: Lock, name: moved}",
		"all/ops/other.yaml": "{kind: Lock, name: theirs, organization: ops}", "all/site/play.yml": "- hosts: all", "all/.old/a.yaml": "{kind: Lock, name: a}",
	})
	f.mustApply("[{kind: Lock, name: top}, {kind: Lock, name: moved}, {kind: Lock, name: gone}]")
	prune := func(paths ...string) (*outlastv1.ApplyResponse, error) {
		bundle, err := manifest.Read(paths, nil)
		require.NoError(t, err)
		bundle.Prune = true
		return bundle.Apply(t.Context(), f)
	}
	_, err := prune(f.dir + "/all")
	require.ErrorContains(t, err, `moved.yaml:1: Lock "moved": is in a subfolder, which is not read, so prune would delete it`)
	response, err := prune(f.dir+"/all", f.dir+"/all/team/deep")
	require.NoError(t, err)
	assert.Equal(t, "unchanged top, unchanged moved, deleted gone", namesOf(response.Results))

	require.NoError(t, os.Rename(f.dir+"/all/team/deep", f.dir+"/linked"))
	require.NoError(t, os.Symlink("../linked", f.dir+"/all/link"))
	_, err = prune(f.dir + "/all")
	require.ErrorContains(t, err, `link/moved.yaml:1: Lock "moved": is in a subfolder`)
}
