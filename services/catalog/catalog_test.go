package catalog

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	project          = outlastv1.DefinitionKind_project
	inventory        = outlastv1.DefinitionKind_inventory
	instanceGroup    = outlastv1.DefinitionKind_instance_group
	jobTemplate      = outlastv1.DefinitionKind_job_template
	workflowTemplate = outlastv1.DefinitionKind_workflow_template
)

// A fixture is a running catalog, a client of it, and a user's folder.
type fixture struct {
	*testbed.Bed
	outlastv1.CatalogServiceClient
	t       *testing.T
	dir     string
	uploads int
}

func start(t *testing.T, files map[string]string) *fixture {
	t.Parallel()
	bed := testbed.Start(t, Module)
	f := &fixture{Bed: bed, CatalogServiceClient: outlastv1.NewCatalogServiceClient(bed.Network.Conn(cluster.Catalog)), t: t, dir: t.TempDir()}
	for name, content := range files {
		f.write(name, content)
	}
	return f
}

func (f *fixture) UploadBlob(ctx context.Context, options ...grpc.CallOption) (outlastv1.CatalogService_UploadBlobClient, error) {
	f.uploads++
	return f.CatalogServiceClient.UploadBlob(ctx, options...)
}

// write makes a file, or a link if the content is "-> target".
func (f *fixture) write(name, content string) {
	name = filepath.Join(f.dir, name)
	require.NoError(f.t, os.MkdirAll(filepath.Dir(name), 0o755))
	if target, ok := strings.CutPrefix(content, "-> "); ok {
		require.NoError(f.t, os.Symlink(target, name))
	} else {
		require.NoError(f.t, os.WriteFile(name, []byte(content), 0o644))
	}
}

// read takes a file of the folder, or else the text itself.
func (f *fixture) read(fileOrText string) (*manifest.Bundle, error) {
	path := "-"
	if strings.HasSuffix(fileOrText, ".yaml") {
		path = filepath.Join(f.dir, fileOrText)
	}
	return manifest.Read([]string{path}, strings.NewReader(fileOrText))
}

// apply returns the changes as words.
func (f *fixture) apply(fileOrText string) (string, error) {
	bundle, err := f.read(fileOrText)
	if err != nil {
		return "", err
	}
	response, err := bundle.Apply(rpc.WithCaller(f.t.Context(), "tester"), f)
	return changesOf(response.GetResults()), err
}

func changesOf(results []*outlastv1.Applied) string {
	var changes []string
	for _, result := range results {
		changes = append(changes, result.GetChange().String())
	}
	return strings.Join(changes, " ")
}

func (f *fixture) mustApply(fileOrText string) string {
	f.t.Helper()
	changes, err := f.apply(fileOrText)
	require.NoError(f.t, err)
	return changes
}

func (f *fixture) get(kind outlastv1.DefinitionKind, organization, name string) (*outlastv1.Definition, error) {
	response, err := f.GetDefinition(f.t.Context(), &outlastv1.GetDefinitionRequest{Kind: kind, Organization: organization, Name: name})
	return response.GetDefinition(), err
}

func (f *fixture) mustGet(kind outlastv1.DefinitionKind, name string) *outlastv1.Definition {
	f.t.Helper()
	def, err := f.get(kind, "", name)
	require.NoError(f.t, err)
	return def
}

func (f *fixture) delete(kind outlastv1.DefinitionKind, organization, name string) error {
	_, err := f.DeleteDefinition(f.t.Context(), &outlastv1.DeleteDefinitionRequest{Kind: kind, Organization: organization, Name: name})
	return err
}

// versions returns the version of each record that the catalog writes, apart from blobs.
func (f *fixture) versions() map[string]journal.Position {
	versions := map[string]journal.Position{"guard": record.Guards.Version(f.Journal, guard)}
	for ref := range record.Definitions.All(f.Journal) {
		versions[fmt.Sprint(ref)] = record.Definitions.Version(f.Journal, ref)
	}
	for name := range record.Names.All(f.Journal) {
		versions["name "+name] = record.Names.Version(f.Journal, name)
	}
	return versions
}

const site = `kind: Project
name: site
path: ./site
---
kind: Inventory
name: lab
content: web1
---
kind: JobTemplate
name: deploy
project: site
inventory: lab
playbook: deploy.yml
extra_vars: {port: 80}
env: {A: a, B: b, C: c}
---
kind: WorkflowTemplate
name: release
nodes:
  - {id: a, template: deploy}
`

var siteFiles = map[string]string{"site.yaml": site, "site/deploy.yml": "- hosts: all"}

func TestApplyWritesOnlyWhatChanged(t *testing.T) {
	f := start(t, siteFiles)
	assert.Equal(t, "created created created created", f.mustApply("site.yaml"))
	assert.Equal(t, "tester", record.Definitions.Get(f.Journal, record.Ref{Kind: project, Organization: "default", Name: "site"}).GetAppliedBy())

	digest := f.mustGet(project, "site").GetProject().GetArchive()
	before, blobBefore := f.versions(), record.Blobs.Version(f.Journal, digest)
	assert.Equal(t, "unchanged unchanged unchanged unchanged", f.mustApply("site.yaml"))
	assert.Equal(t, before, f.versions())
	assert.Equal(t, blobBefore, record.Blobs.Version(f.Journal, digest))
	assert.Equal(t, 1, f.uploads)

	f.write("site/deploy.yml", "- hosts: web")
	assert.Equal(t, "updated unchanged unchanged unchanged", f.mustApply("site.yaml"))
	digest = f.mustGet(project, "site").GetProject().GetArchive()
	assert.Equal(t, f.versions()["guard"], record.Blobs.Version(f.Journal, digest), "the apply itself keeps the archive")
}

func TestWhatIsListedAppliesAsUnchanged(t *testing.T) {
	f := start(t, siteFiles)
	f.mustApply("site.yaml")
	f.mustApply("{kind: WorkflowTemplate, name: deploy}")
	page, err := f.ListDefinitions(t.Context(), &outlastv1.ListDefinitionsRequest{})
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, manifest.Format(&text, page.GetDefinitions()))
	assert.Equal(t, "unchanged unchanged unchanged unchanged unchanged", f.mustApply(text.String()))
	assert.Equal(t, jobTemplate, f.mustGet(workflowTemplate, "release").GetWorkflowTemplate().GetNodes()[0].GetTemplateKind())
}

func TestRefusedApplyStoresNothing(t *testing.T) {
	f := start(t, siteFiles)
	f.mustApply("site.yaml")
	before := f.versions()
	f.write("bad.yaml", strings.NewReplacer("web1", "web2", "deploy.yml", "deplyo.yml", "template: deploy", "template: nothing").Replace(site)+
		"---\n{kind: InstanceGroup, name: sound}")
	_, err := f.apply("bad.yaml")
	require.Equal(t, codes.InvalidArgument, status.Code(err))
	assert.Equal(t, `/bad.yaml:20: WorkflowTemplate "release": nodes[0].template: there is no JobTemplate or WorkflowTemplate "nothing"; define it in this apply, or apply it first
/bad.yaml:13: JobTemplate "deploy": playbook: Project "site" has no file "deplyo.yml"; did you mean "deploy.yml"?`,
		strings.ReplaceAll(status.Convert(err).Message(), f.dir, ""))

	require.NoError(t, os.Rename(f.dir+"/site/deploy.yml", f.dir+"/site/other.yml"))
	f.write("project.yaml", "{kind: Project, name: site, path: site}")
	_, err = f.apply("project.yaml")
	assert.ErrorContains(t, err, `no longer has "deploy.yml", which JobTemplate "deploy" uses`)
	assert.Equal(t, before, f.versions())
}

func TestDeleteRefusesWhatIsInUse(t *testing.T) {
	f := start(t, siteFiles)
	f.mustApply("site.yaml")
	err := f.delete(jobTemplate, "", "deploy")
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))
	assert.ErrorContains(t, err, `used by WorkflowTemplate "release"`)

	f.mustApply("{kind: WorkflowTemplate, name: release}")
	require.NoError(t, f.delete(jobTemplate, "", "deploy"))
	assert.Equal(t, codes.NotFound, status.Code(f.delete(jobTemplate, "", "deploy")))
	assert.Equal(t, codes.InvalidArgument, status.Code(f.delete(0, "", "site")))
	require.NoError(t, f.delete(workflowTemplate, "", "release"))
	require.NoError(t, f.delete(project, "", "site"))
	require.NoError(t, f.delete(inventory, "", "lab"))
	assert.Equal(t, []string{"guard"}, slices.Collect(maps.Keys(f.versions())))
}

func TestOrganizationsShareOnlyInstanceGroups(t *testing.T) {
	f := start(t, nil)
	f.mustApply(`[{kind: InstanceGroup, name: x, organization: a/b}, {kind: JobTemplate, name: x, organization: a/b, command: [one]},
		{kind: JobTemplate, name: x, command: [two], instance_groups: [x]}]`)
	_, err := f.get(jobTemplate, "", "x")
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	group, err := f.get(instanceGroup, "default", "x")
	require.NoError(t, err)
	assert.Equal(t, "a/b", group.GetOrganization())
	assert.Equal(t, codes.FailedPrecondition, status.Code(f.delete(instanceGroup, "a/b", "x")))

	require.NoError(t, f.delete(jobTemplate, "default", "x"))
	require.NoError(t, f.delete(instanceGroup, "", "x"))
	assert.Equal(t, []string{"one"}, f.mustGet(jobTemplate, "x").GetJobTemplate().GetCommand())
	assert.Len(t, record.Names.Get(f.Journal, "x").GetUses(), 1)
}

func TestAnOrganizationBelongsToItself(t *testing.T) {
	f := start(t, nil)
	f.mustApply("[{kind: Organization, name: ops, weight: 2}, {kind: Organization, name: dev}, {kind: Lock, name: db, organization: ops}]")
	assert.Equal(t, "ops", f.mustGet(outlastv1.DefinitionKind_organization, "ops").GetOrganization())
	page, err := f.ListDefinitions(t.Context(), &outlastv1.ListDefinitionsRequest{Organization: "ops"})
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, manifest.Format(&text, page.GetDefinitions()))
	assert.Equal(t, "kind: Organization\nname: ops\norganization: ops\nweight: 2\n---\nkind: Lock\nname: db\norganization: ops\n", text.String())
	assert.Equal(t, "unchanged unchanged", f.mustApply(text.String()))
	require.NoError(t, f.delete(outlastv1.DefinitionKind_organization, "", "ops"))
}

func TestALaterDefinitionStartsAfresh(t *testing.T) {
	f := start(t, nil)
	const (
		git     = "{kind: Project, name: x, scm_url: /r}"
		sourced = "{kind: Inventory, name: x, sources: [{name: a, source_project: x, source_path: a}%s]}"
	)
	repo, hosts := record.Ref{Kind: project, Organization: "default", Name: "x"}, record.Ref{Kind: inventory, Organization: "default", Name: "x"}
	leave := func() {
		require.NoError(t, f.Journal.Update(t.Context(), func(tx *journal.Tx) error {
			for _, key := range []record.InputKey{{Ref: repo}, {Ref: repo, Part: "a/b"}, {Ref: hosts}, {Ref: hosts, Part: "a"}, {Ref: hosts, Part: "b"}} {
				record.Checkouts.Put(tx, key, &storev1.Checkout{UpdateId: 1})
			}
			record.Facts.Put(tx, hosts, &storev1.Facts{})
			return nil
		}))
	}
	left := func() (names []string) {
		for key := range record.Checkouts.All(f.Journal) {
			names = append(names, key.Kind.String()+":"+key.Part)
		}
		if record.Facts.Version(f.Journal, hosts) != 0 {
			names = append(names, "facts")
		}
		return names
	}
	f.mustApply("[" + git + "," + fmt.Sprintf(sourced, ", {name: b, source_project: x, source_path: b}") + "]")
	leave()
	f.mustApply(fmt.Sprintf(sourced, ""))
	assert.ElementsMatch(t, []string{"project:", "project:a/b", "inventory:", "inventory:a", "facts"}, left())
	require.NoError(t, f.delete(inventory, "", "x"))
	assert.ElementsMatch(t, []string{"project:", "project:a/b"}, left())
	require.NoError(t, f.delete(project, "", "x"))
	assert.Empty(t, left())

	leave() // as jobs that outlived the definitions would
	f.mustApply("[" + git + "," + fmt.Sprintf(sourced, "") + "]")
	assert.Empty(t, left())
}

// race runs two calls at once, and returns their codes.
func race(first, second func() error) []codes.Code {
	var calls sync.WaitGroup
	results := make([]codes.Code, 2)
	calls.Go(func() { results[0] = status.Code(first()) })
	calls.Go(func() { results[1] = status.Code(second()) })
	calls.Wait()
	return results
}

func TestOnlyOneOfTwoClashingChangesWins(t *testing.T) {
	f := start(t, nil)
	applying := func(format string, i int) func() error {
		return func() error {
			_, err := f.apply(fmt.Sprintf(format, i))
			return err
		}
	}
	for i := range 25 {
		f.mustApply(fmt.Sprintf("[{kind: InstanceGroup, name: g%d}, {kind: WorkflowTemplate, name: a%[1]d}, {kind: WorkflowTemplate, name: b%[1]d}]", i))
		require.Contains(t, [][]codes.Code{{codes.OK, codes.FailedPrecondition}, {codes.InvalidArgument, codes.OK}}, race(
			applying("{kind: JobTemplate, name: j%d, command: [x], instance_groups: [g%[1]d]}", i),
			func() error { return f.delete(instanceGroup, "", fmt.Sprint("g", i)) }))
		require.ElementsMatch(t, []codes.Code{codes.OK, codes.InvalidArgument}, race(
			applying("{kind: WorkflowTemplate, name: a%d, nodes: [{id: n, template: b%[1]d}]}", i),
			applying("{kind: WorkflowTemplate, name: b%d, nodes: [{id: n, template: a%[1]d}]}", i)))
	}
}

func TestLargeApply(t *testing.T) {
	f := start(t, nil)
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, "kind: JobTemplate\nname: t%d\ncommand: [echo, %s]\n---\n", i, strings.Repeat("x", 4000))
	}
	text.WriteString("kind: WorkflowTemplate\nname: w\nnodes:\n- {id: n0, template: t0}\n")
	for i := 1; i < 10_000; i++ {
		fmt.Fprintf(&text, "- {id: n%d, template: t%d, success_nodes: [n%d]}\n", i, i%1000, i-1)
	}
	assert.Equal(t, 1001, strings.Count(f.mustApply(text.String()), "created"))
	assert.Equal(t, 1001, strings.Count(f.mustApply(text.String()), "unchanged"))
	assert.Len(t, f.mustGet(workflowTemplate, "w").GetWorkflowTemplate().GetNodes(), 10_000)

	page, err := f.ListDefinitions(t.Context(), &outlastv1.ListDefinitionsRequest{PageSize: 1000, Kind: jobTemplate})
	require.NoError(t, err)
	assert.NotEmpty(t, page.GetNextPageToken(), "a page is bounded in bytes too")
}

func TestListPages(t *testing.T) {
	f := start(t, nil)
	f.mustApply(`[{kind: WorkflowTemplate, name: w}, {kind: Inventory, name: c, content: x, organization: ops}, {kind: InstanceGroup, name: g},
		{kind: Inventory, name: b, content: x}, {kind: Inventory, name: a, content: x, organization: ops}]`)
	pages := func(request *outlastv1.ListDefinitionsRequest) (names string) {
		for {
			page, err := f.ListDefinitions(t.Context(), request)
			require.NoError(t, err)
			for _, def := range page.GetDefinitions() {
				names += def.GetName()
			}
			if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
				return names
			}
			names += "|"
		}
	}
	assert.Equal(t, "ba|cg|w", pages(&outlastv1.ListDefinitionsRequest{PageSize: 2}))
	assert.Equal(t, "bac", pages(&outlastv1.ListDefinitionsRequest{PageSize: 3, Kind: inventory}))
	assert.Equal(t, "acg", pages(&outlastv1.ListDefinitionsRequest{Organization: "ops"}))
	for _, bad := range []*outlastv1.ListDefinitionsRequest{{PageToken: "nonsense"}, {PageSize: -1}} {
		_, err := f.ListDefinitions(t.Context(), bad)
		assert.Equal(t, codes.InvalidArgument, status.Code(err))
	}
}
