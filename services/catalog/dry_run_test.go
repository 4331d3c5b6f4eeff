package catalog

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (f *fixture) dryRun(fileOrText string) ([]*outlastv1.Applied, error) {
	bundle, err := f.read(fileOrText)
	require.NoError(f.t, err)
	bundle.DryRun = true
	response, err := bundle.Apply(f.t.Context(), f)
	return response.GetResults(), err
}

func filesOf(result *outlastv1.Applied) (files []string) {
	for _, file := range result.Files {
		files = append(files, file.Change.String()+" "+file.Path)
	}
	return files
}

func TestADryRunStoresNothing(t *testing.T) {
	large := "---\n{kind: Inventory, name: large, content: " + strings.Repeat("x", 20_000) + "}\n---\n"
	f := start(t, map[string]string{"site.yaml": site + large + hooked(oneSecret), "site/deploy.yml": ""})
	before := f.versions()
	results, err := f.dryRun("site.yaml")
	require.NoError(t, err)
	assert.Equal(t, "created created created created created created", changesOf(results))
	assert.Equal(t, []string{"created deploy.yml"}, filesOf(results[0]))
	assert.Equal(t, "--- stored\n+++ applied\n@@ -0,0 +1,4 @@\n+kind: Inventory\n+name: lab\n+organization: default\n+content: web1\n", results[1].Diff)

	assert.Equal(t, before, f.versions())
	assert.Empty(t, maps.Collect(record.Blobs.All(f.Journal)))
	assert.Nil(t, secret.Keyring(f.Journal))

	f.mustApply("site.yaml")
	results, err = f.dryRun("site.yaml")
	require.NoError(t, err)
	for _, result := range results {
		assert.Equal(t, outlastv1.Applied_unchanged, result.Change, result.Name)
		assert.Empty(t, result.Diff)
	}
}

func TestADryRunShowsOnlyWhetherASecretChanges(t *testing.T) {
	f := start(t, nil)
	f.mustApply(hooked(oneSecret))
	results, err := f.dryRun(hooked(anotherSecret))
	require.NoError(t, err)
	assert.Contains(t, results[0].Diff, "\n-webhook_key: \"$encrypted$\"\n+webhook_key: \"$encrypted$ (new)\"\n")

	results, err = f.dryRun(hooked(oneSecret + ", webhook_events: [push]"))
	require.NoError(t, err)
	assert.Contains(t, results[0].Diff, "\n webhook_key: \"$encrypted$\"\n+webhook_events: [push]\n")
}

func TestADryRunLooksIntoWhatItDoesNotUpload(t *testing.T) {
	f := start(t, map[string]string{
		"site.yaml": site, "site/deploy.yml": "-> real.yml", "site/real.yml": "a", "site/same": "", "site/run.sh": "", "site/old/file": "", "site/odd\xff": "",
	})
	f.mustApply("site.yaml")
	f.write("site/real.yml", "b")
	f.write("site/new/file", "")
	require.NoError(t, os.Chmod(f.dir+"/site/run.sh", 0o755))
	require.NoError(t, os.RemoveAll(f.dir+"/site/old"))
	require.NoError(t, os.Remove(f.dir+"/site/odd\xff"))
	require.NoError(t, os.Mkdir(f.dir+"/site/empty", 0o755))
	results, err := f.dryRun("site.yaml")
	require.NoError(t, err)
	assert.Equal(t, "updated unchanged unchanged unchanged", changesOf(results))
	assert.Equal(t, []string{"created empty/", "created new/file", `deleted odd\xff`, "deleted old/file", "updated real.yml", "updated run.sh"}, filesOf(results[0]))

	for i := range maxChangedFiles {
		f.write(fmt.Sprint("site/more", i), "")
	}
	results, err = f.dryRun("site.yaml")
	require.NoError(t, err)
	assert.Len(t, results[0].Files, maxChangedFiles)
	assert.EqualValues(t, 6, results[0].MoreFiles)

	require.NoError(t, os.Remove(f.dir+"/site/real.yml"))
	_, rehearsed := f.dryRun("site.yaml")
	assert.Equal(t, 1, f.uploads)
	_, err = f.apply("site.yaml")
	require.ErrorContains(t, err, `has no file "deploy.yml"`)
	assert.EqualError(t, rehearsed, err.Error())
}

func TestAListingIsBelievedOnlyForItsOwnDryRun(t *testing.T) {
	f := start(t, siteFiles)
	f.mustApply("site.yaml")
	digest := f.mustGet(project, "site").GetProject().GetArchive()
	bundle, err := f.read("{kind: JobTemplate, name: j, project: site, playbook: absent.yml}")
	require.NoError(t, err)
	request := &outlastv1.ApplyRequest{
		Documents: []*outlastv1.Document{{Definition: bundle.Definitions()[0]}}, DryRun: true,
		Listings: map[string]*outlastv1.ArchiveListing{digest: {Entries: []*outlastv1.ArchiveEntry{{Path: "absent.yml"}}}},
	}
	_, err = f.Apply(t.Context(), request)
	require.NoError(t, err)
	request.DryRun = false
	_, err = f.Apply(t.Context(), request)
	assert.ErrorContains(t, err, "only for a dry run")
	request.Listings = nil
	_, err = f.Apply(t.Context(), request)
	assert.ErrorContains(t, err, `has no file "absent.yml"`)
}

func TestADryRunsAnswerIsBounded(t *testing.T) {
	f := start(t, nil)
	inventory := "{kind: Inventory, name: %s, content: " + strings.Repeat("x", maxDiffBytes*2/3) + "}\n---\n"
	results, err := f.dryRun(fmt.Sprintf(inventory+inventory, "a", "b") + "{kind: Lock, name: c}")
	require.NoError(t, err)
	assert.Contains(t, results[1].Diff, "too large to show")
	assert.Contains(t, results[2].Diff, "+kind: Lock")
}

func TestADryRunNeedsTheRightsOfAnApply(t *testing.T) {
	f := start(t, siteFiles)
	f.mustApply(hooked(oneSecret))
	rehearse := func(role outlastv1.Role, fileOrText string) error {
		bundle, err := f.read(fileOrText)
		require.NoError(t, err)
		bundle.DryRun = true
		_, err = bundle.Apply(access.With(rpc.WithCaller(t.Context(), "operator"), access.Given(role, access.Whole("default"))), f)
		return err
	}
	rightGuess := rehearse(access.Execute, hooked(oneSecret))
	require.Equal(t, codes.PermissionDenied, status.Code(rightGuess))
	assert.EqualError(t, rehearse(access.Execute, hooked(anotherSecret)), rightGuess.Error())
	assert.NoError(t, rehearse(access.Admin, "site.yaml"), "an archive that it has not uploaded")
}
