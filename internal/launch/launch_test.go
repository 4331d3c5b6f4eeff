package launch_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestWhichUpdateServesALaunch(t *testing.T) {
	b := newBed(t)
	onLaunch := func(cache int32) *outlastv1.Project {
		return &outlastv1.Project{ScmUrl: "/git", ScmUpdateOnLaunch: true, ScmUpdateCacheTimeout: cache}
	}
	once := &outlastv1.Project{ScmUrl: "/git"}
	for name, c := range map[string]struct {
		project, changedTo *outlastv1.Project
		latest             job.Status
		ago                time.Duration
		want               string
	}{
		"none yet":                     {project: once, want: "a new one"},
		"one that is queued":           {project: onLaunch(0), latest: job.Pending, want: "the active one"},
		"one by hand that is running":  {project: once, latest: job.Running, want: "the active one"},
		"a failure within the cache":   {project: onLaunch(60), latest: job.Failed, want: "a new one"},
		"a cancel":                     {project: once, latest: job.Canceled, want: "a new one"},
		"no cache":                     {project: onLaunch(0), latest: job.Successful, ago: time.Millisecond, want: "a new one"},
		"the last moment of the cache": {project: onLaunch(60), latest: job.Successful, ago: time.Minute, want: "its result"},
		"past the cache":               {project: onLaunch(60), latest: job.Successful, ago: time.Minute + time.Millisecond, want: "a new one"},
		"no update on launch":          {project: once, latest: job.Successful, ago: 1000 * time.Hour, want: "its result"},
		"another branch now":           {project: once, changedTo: &outlastv1.Project{ScmUrl: "/git", ScmBranch: "next"}, latest: job.Successful, want: "a new one"},
		"another address while active": {project: once, changedTo: &outlastv1.Project{ScmUrl: "/moved"}, latest: job.Running, want: "a new one"},
		"only another timeout":         {project: once, changedTo: &outlastv1.Project{ScmUrl: "/git", Timeout: 9}, latest: job.Successful, want: "its result"},
	} {
		key := record.InputKey{Ref: b.define(name, c.project)}
		if c.latest == job.Successful {
			b.end(b.startUpdate(key), c.latest, &storev1.Fetched{Archive: "tree"})
		} else if c.latest != 0 {
			b.end(b.startUpdate(key), c.latest, nil)
		}
		if c.changedTo != nil {
			b.define(name, c.changedTo)
		}
		b.now = b.now.Add(c.ago)

		launched, got := b.launch(b.define(name, &outlastv1.JobTemplate{Project: name, Command: []string{"true"}})), "its result"
		if job.AwaitsUpdates(launched) {
			active, err := b.launcher.ActiveUpdate(t.Context(), b.journal.Begin(), launched, key)
			require.NoError(t, err)
			got = map[bool]string{true: "a new one", false: "the active one"}[active == nil]
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestGroupPreference(t *testing.T) {
	b := newBed(t)
	b.define("given", &outlastv1.InstanceGroup{})
	b.define("open", &outlastv1.Inventory{Content: "h", InstanceGroups: []string{"inventory's", "template's"}})
	b.define("confined", &outlastv1.Inventory{Content: "h", InstanceGroups: []string{"inventory's"}, PreventInstanceGroupFallback: true})
	groups := func(template *outlastv1.JobTemplate, given ...string) []string {
		template.Playbook, template.AskInstanceGroupsOnLaunch = "play.yml", true
		launched, err := b.try(b.launching(b.define("play", template), &storev1.Prompts{InstanceGroups: given}))
		if err != nil {
			require.True(t, launch.Refused(err), err)
		}
		return launched.GetInstanceGroups()
	}
	own := []string{"template's"}
	assert.Equal(t, []string{"default"}, groups(&outlastv1.JobTemplate{}))
	b.define("default", &outlastv1.Organization{InstanceGroups: []string{"organization's"}})
	assert.Equal(t, []string{"organization's"}, groups(&outlastv1.JobTemplate{}))
	assert.Equal(t, []string{"template's", "inventory's", "organization's"}, groups(&outlastv1.JobTemplate{Inventory: "open", InstanceGroups: own}))
	assert.Equal(t, []string{"template's", "inventory's"}, groups(&outlastv1.JobTemplate{Inventory: "confined", InstanceGroups: own}))
	assert.Equal(t, own, groups(&outlastv1.JobTemplate{Inventory: "open", InstanceGroups: own, PreventInstanceGroupFallback: true}))
	assert.Equal(t, []string{"given"}, groups(&outlastv1.JobTemplate{Inventory: "open", InstanceGroups: own}, "given"))
	assert.Empty(t, groups(&outlastv1.JobTemplate{}, "misspelled"))
	assert.Empty(t, groups(&outlastv1.JobTemplate{Inventory: "open", PreventInstanceGroupFallback: true}), "it never falls back")
}

func TestAnUpdateTakesNoCredentialToTheGroupsOfTheJobThatNeedsIt(t *testing.T) {
	b := newBed(t)
	needing := &storev1.Job{Id: 1000, InstanceGroups: []string{"job's"}}
	for credential, want := range map[string]string{"": "job's", "deploy key": "default"} {
		key := record.InputKey{Ref: b.define("site", &outlastv1.Project{ScmUrl: "/git", Credential: credential})}
		update := b.must(func(tx *journal.Tx) (*storev1.Job, error) {
			return b.launcher.Update(t.Context(), tx, key, launch.Origin{Now: b.now, For: needing}, launch.Retry{})
		})
		assert.Equal(t, []string{want}, update.InstanceGroups)
		assert.Equal(t, credential == "", update.BorrowsGroups)
	}
}

func TestImpactAndSlicesFollowTheHostsThatAreKnown(t *testing.T) {
	b := newBed(t)
	b.define("unlisted", &outlastv1.Inventory{Content: "h"})
	b.listedInventory("lab", 3)
	play := func(template *outlastv1.JobTemplate) *storev1.Job {
		template.Playbook, template.Forks = "play.yml", 20
		return b.launch(b.define("play", template))
	}
	unknown := play(&outlastv1.JobTemplate{Inventory: "unlisted"})
	assert.EqualValues(t, 21, unknown.Impact)
	assert.False(t, job.AwaitsUpdates(unknown), "a listing is not worth a wait")
	assert.NotEmpty(t, unknown.Fingerprint, "so it is asked to make one")
	assert.True(t, job.AwaitsUpdates(play(&outlastv1.JobTemplate{Inventory: "unlisted", LockHosts: true})))

	assert.EqualValues(t, 4, play(&outlastv1.JobTemplate{Inventory: "lab"}).Impact)
	assert.EqualValues(t, 2, play(&outlastv1.JobTemplate{Inventory: "lab", Limit: "h1"}).Impact)
	assert.EqualValues(t, 9, play(&outlastv1.JobTemplate{Inventory: "lab", Impact: 9}).Impact)
	assert.EqualValues(t, 3, play(&outlastv1.JobTemplate{Inventory: "lab", JobSliceCount: 10}).SliceCount)
	assert.Equal(t, inline(t, &storev1.HostList{Names: []string{"h0", "h2"}}).GetInline(),
		play(&outlastv1.JobTemplate{Inventory: "lab", Limit: "!h1", LockHosts: true}).LockedHosts.GetInline())

	b.define("lab", &outlastv1.Inventory{Content: "changed"})
	assert.EqualValues(t, 21, play(&outlastv1.JobTemplate{Inventory: "lab"}).Impact)
}

func TestAPromptIsTakenOrRefusedAndNeverDropped(t *testing.T) {
	b := newBed(t)
	b.define("fixed", &outlastv1.Project{ScmUrl: "/git"})
	command := b.define("command", &outlastv1.JobTemplate{Command: []string{"true"}, AskTimeoutOnLaunch: true, Timeout: 60})
	play := b.define("play", &outlastv1.JobTemplate{
		Project: "fixed", Playbook: "play.yml", Limit: "web", AskLimitOnLaunch: true, AskVerbosityOnLaunch: true, AskScmBranchOnLaunch: true, AskInventoryOnLaunch: true,
	})
	for want, prompts := range map[string]*storev1.Prompts{
		"set ask_forks_on_launch: true":     {Forks: new(int32(0))},
		"set ask_diff_mode_on_launch: true": {DiffMode: new(false)},
		"an empty limit":                    {Limit: new("")},
		"cannot name a file":                {Limit: new("@vault-password")},
		"a file on the node":                {Limit: new("web1: @/etc/hosts")},
		"verbosity is 6; give 0 to 5":       {Verbosity: new(int32(6))},
		"set allow_override: true":          {ScmBranch: new("next")},
		"get inventory` lists them":         {Inventory: new("lab")},
	} {
		_, err := b.try(b.launching(play, prompts))
		assert.ErrorContains(t, err, want)
		assert.True(t, launch.Refused(err), want)
	}
	_, err := b.try(b.launching(command, &storev1.Prompts{Limit: new("web")}))
	assert.ErrorContains(t, err, "means nothing to a command")
	b.must(b.launching(play, &storev1.Prompts{Limit: new("admin@web1")}))
	assert.Zero(t, b.must(b.launching(command, &storev1.Prompts{Timeout: new(int32(0))})).Timeout, "0 is a value too")
}
