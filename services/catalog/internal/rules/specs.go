package rules

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/prompt"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// maxEntries bounds a list of locks, sources or input inventories.
	maxEntries = 100
	maxRetries = 25
	// maxRetryDelay, in seconds, keeps the longest wait far from what a time.Duration can hold.
	maxRetryDelay = 7 * 24 * 60 * 60
	// minLostAfter, in seconds, outlasts the time in which a dead gateway is still taken to be listening.
	minLostAfter = 10
	// maxPath is Linux's limit on a path.
	maxPath = 4096
	// maxDescription keeps a page of definitions small.
	maxDescription = 64 << 10
)

// secretInURL is not url.Parse, which fails on the unescaped passwords that people paste, and on git's scp form.
var secretInURL = regexp.MustCompile(strings.Join([]string{
	`^\s*(?i:https?|ftps?)://[^/]*@`,       // https://token@host, as no pattern tells a token from a name
	`://[^/]*:[^/]+@`,                      // ssh://user:password@host
	`://[^/:\[]*:\d*[^\d/@][^@]*@`,         // the same, with a slash in the password
	`^[^/@:]+:[^/@]+@[^/]+:`,               // user:password@host:path
	`://(gh[opsu]_|github_pat_|glpat-).*@`, // an access token as the user
}, "|"))

// checkSpec applies the rules of one kind that need no other definition.
func (d *draft) checkSpec() {
	if size := len(d.def.Description); size > maxDescription {
		d.fail("description", "takes %d bytes, and the limit is %d; shorten it", size, maxDescription)
	}
	switch spec := d.def.GetSpec().(type) {
	case *outlastv1.Definition_Project:
		d.checkProject(spec.Project)
	case *outlastv1.Definition_Inventory:
		d.checkInventory(spec.Inventory)
	case *outlastv1.Definition_InstanceGroup:
		if after := spec.InstanceGroup.GetLostAfter(); after > 0 && after < minLostAfter {
			d.fail("lost_after", "%d seconds would give up healthy jobs whenever a gateway restarts; give at least %d", after, minLostAfter)
		}
		d.checkStrategies(spec.InstanceGroup.GetStrategies())
		d.checkContainers(spec.InstanceGroup)
	case *outlastv1.Definition_Installation:
		d.checkStrategies(spec.Installation.GetStrategies())
		if _, err := definition.Retention(spec.Installation.GetRetention()); err != nil {
			d.fail("retention", "%v", err)
		}
	case *outlastv1.Definition_OrganizationSettings:
		d.checkNames("galaxy_credentials", spec.OrganizationSettings.GetGalaxyCredentials())
	case *outlastv1.Definition_Credential:
		d.checkCredentialAlone(spec.Credential)
	case *outlastv1.Definition_CredentialType:
		d.checkCredentialType(spec.CredentialType)
	case *outlastv1.Definition_JobTemplate:
		d.checkJobTemplate(spec.JobTemplate)
	case *outlastv1.Definition_WorkflowTemplate:
		d.checkNames("locks", spec.WorkflowTemplate.GetLocks())
		d.checkGraph(spec.WorkflowTemplate.GetNodes())
	}
}

// forbid refuses each of the named fields that is set.
func (d *draft) forbid(at string, spec proto.Message, why string, names ...protoreflect.Name) {
	message := spec.ProtoReflect()
	for _, name := range names {
		if message.Has(message.Descriptor().Fields().ByName(name)) {
			d.fail(at+string(name), "%s; remove it", why)
		}
	}
}

const notUploaded = "has not been uploaded; use `outlast apply`, or call UploadBlob and give its digest as `archive`"

func (d *draft) checkProject(p *outlastv1.Project) {
	switch {
	case p.GetScmUrl() != "":
		d.forbid("", p, "a project is either uploaded or in git, and this one has an `scm_url`", "path", "archive")
		d.checkRepository(p)
		return
	case p.GetArchive() != "":
	case p.GetPath() != "":
		d.fail("path", notUploaded)
	default:
		d.fail("path", "missing; give `path` to upload a folder, or `scm_url` to fetch from git")
		return
	}
	d.forbid("", p, "applies only to a project with an `scm_url`", "scm_branch", "scm_update_on_launch", "scm_update_cache_timeout", "timeout",
		"scm_refspec", "scm_track_submodules", "allow_override", "instance_groups", "credential")
}

func (d *draft) checkRepository(p *outlastv1.Project) {
	// No message repeats the URL, which may hold a secret.
	switch url := p.GetScmUrl(); {
	case len(url) > maxPath:
		d.fail("scm_url", "takes %d bytes, and the limit is %d; give only the repository's URL", len(url), maxPath)
	case strings.HasPrefix(url, "-"):
		d.fail("scm_url", "starts with -, which git would take as an option; give a URL")
	case secretInURL.MatchString(url):
		d.fail("scm_url", "has a user, password or token before the @, which would be stored and shown in the clear; "+
			"take it out, and give the project a `credential` of the type Source Control")
	case !strings.Contains(url, ":") && !strings.HasPrefix(url, "/"):
		d.fail("scm_url", "is a relative path, which means nothing on a node; give a URL such as https://host/repo.git, or an absolute path")
	}
	isOption := func(word string) bool { return strings.HasPrefix(word, "-") }
	switch refspec := p.GetScmRefspec(); {
	case len(refspec) > maxPath:
		d.fail("scm_refspec", "takes %d bytes, and the limit is %d; use * for many refs", len(refspec), maxPath)
	case slices.ContainsFunc(strings.Fields(refspec), isOption):
		d.fail("scm_refspec", "has a word that starts with -, which git would take as an option; give a refspec such as refs/pull/*:refs/remotes/origin/pull/*")
	}
}

func (d *draft) checkJobTemplate(t *outlastv1.JobTemplate) {
	switch hasCommand := len(t.GetCommand()) > 0; {
	case t.GetPlaybook() != "" && hasCommand:
		d.fail("command", "a template runs either a playbook or a command, and this one has a `playbook`; remove one of the two")
	case t.GetPlaybook() != "":
		if t.GetProject() == "" {
			d.fail("project", "missing; name the Project that holds the playbook")
		}
		d.checkInside("playbook", t.GetPlaybook(), "project")
		if field := needsInventory(t); field != "" && !t.GetAskInventoryOnLaunch() {
			d.fail(field, "needs an inventory; give the template one, or ask_inventory_on_launch: true")
		}
	case hasCommand:
		const why = "applies only to a playbook, and this template has a `command`"
		d.forbid("", t, why, "become_enabled", "use_fact_cache", "lock_hosts")
		for _, p := range (^prompt.Askable(d.def)).All() {
			d.forbid("", t, why, p.Field, p.Ask)
		}
		if t.GetProject() == "" {
			d.forbid("", t, "applies only to a template with a `project`", "scm_branch", "ask_scm_branch_on_launch")
		}
	default:
		d.fail("playbook", "missing; give a `playbook` and its `project`, or a `command`")
	}
	d.checkProcess("", t.GetCommand(), t.GetEnv())
	d.checkImage("execution_environment", t.GetExecutionEnvironment())
	d.checkResources("pod_resources.requests", t.GetPodResources().GetRequests())
	d.checkResources("pod_resources.limits", t.GetPodResources().GetLimits())
	d.checkNames("locks", t.GetLocks())
	d.checkRetries("", t.GetRetries(), t.GetRetryDelay())
}

// needsInventory returns a field for which a template needs the inventory that it lacks, or "".
func needsInventory(t *outlastv1.JobTemplate) string {
	switch {
	case t.GetInventory() != "" || t.GetPlaybook() == "":
		return ""
	case t.GetUseFactCache():
		return "use_fact_cache"
	case t.GetLockHosts():
		return "lock_hosts"
	case definition.Slices(t.GetJobSliceCount()) > 0:
		return "job_slice_count"
	}
	return ""
}

func (d *draft) checkRetries(at string, retries, delay int32) {
	if retries > maxRetries {
		d.fail(at+"retries", "is %d; give 0 to %d", retries, maxRetries)
	}
	if delay > maxRetryDelay {
		d.fail(at+"retry_delay", "is %d seconds; give at most %d, which is a week", delay, maxRetryDelay)
	}
}

// checkNames checks a list of other definitions' names.
func (d *draft) checkNames(field string, names []string) {
	if !d.checkCount(field, len(names)) {
		return
	}
	if i := slices.Index(names, ""); i >= 0 {
		d.fail(fmt.Sprintf("%s[%d]", field, i), "is empty; give a name, or remove the item")
	}
	d.checkRepeats(field, names)
}

func (d *draft) checkCount(field string, count int) bool {
	if count > maxEntries {
		d.fail(field, "has %d entries; give at most %d", count, maxEntries)
	}
	return count <= maxEntries
}

func (d *draft) checkRepeats(field string, names []string) {
	seen := map[string]bool{}
	for i, name := range names {
		if seen[name] {
			d.fail(fmt.Sprintf("%s[%d]", field, i), "%.80q is in the list twice; remove one", name)
		}
		seen[name] = name != ""
	}
}

func (d *draft) checkInside(field, path, container string) {
	if path != "" && !isInside(path) {
		d.fail(field, "%.80q cannot be a path within the %s; give one relative to its top folder", path, container)
	}
}

func isInside(path string) bool {
	return len(path) <= maxPath && filepath.IsLocal(path)
}
