package rules

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	maxVerbosity = 5
	// minLostAfter, in seconds, outlasts the time in which a dead gateway is still taken to be listening.
	minLostAfter = 10
	// maxArgument is Linux's limit on one argument or environment entry, with its closing NUL.
	maxArgument = 128 << 10
	// maxPath is Linux's limit on a path.
	maxPath = 4096
)

var (
	envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	jobEnv  = []string{"OUTLAST_JOB_ID", "OUTLAST_VARS_FILE", "OUTLAST_ARTIFACTS_FILE"}

	// Not url.Parse: it fails on the unescaped passwords that people paste, and on git's scp form.
	secretInURL = regexp.MustCompile(strings.Join([]string{
		`://[^/]*:[^/]+@`,                      // https://user:password@host
		`://[^/:\[]*:\d*[^\d/@][^@]*@`,         // the same, with a slash in the password
		`^[^/@:]+:[^/@]+@[^/]+:`,               // user:password@host:path
		`://(gh[opsu]_|github_pat_|glpat-).*@`, // an access token as the user
	}, "|"))
)

// checkSpec applies the rules of one kind that need no other definition.
func (d *draft) checkSpec() {
	if after := d.def.GetInstanceGroup().GetLostAfter(); after > 0 && after < minLostAfter {
		d.fail("lost_after", "%d seconds would give up healthy jobs whenever a gateway restarts; give at least %d", after, minLostAfter)
	}
	switch spec := d.def.GetSpec().(type) {
	case *outlastv1.Definition_Project:
		d.checkProject(spec.Project)
	case *outlastv1.Definition_Inventory:
		d.checkInventory(spec.Inventory)
	case *outlastv1.Definition_JobTemplate:
		d.checkJobTemplate(spec.JobTemplate)
	case *outlastv1.Definition_WorkflowTemplate:
		d.checkGraph(spec.WorkflowTemplate.GetNodes())
	}
}

// forbid refuses each of the named fields that is set.
func (d *draft) forbid(spec proto.Message, why string, names ...protoreflect.Name) {
	message := spec.ProtoReflect()
	for _, name := range names {
		if message.Has(message.Descriptor().Fields().ByName(name)) {
			d.fail(string(name), "%s; remove it", why)
		}
	}
}

const notUploaded = "has not been uploaded; use `outlast apply`, or call UploadBlob and give its digest as `archive`"

func (d *draft) checkProject(p *outlastv1.Project) {
	switch {
	case p.GetScmUrl() != "":
		d.forbid(p, "a project is either uploaded or in git, and this one has an `scm_url`", "path", "archive")
		d.checkRepository(p)
		return
	case p.GetArchive() != "":
	case p.GetPath() != "":
		d.fail("path", notUploaded)
	default:
		d.fail("path", "missing; give `path` to upload a folder, or `scm_url` to fetch from git")
		return
	}
	d.forbid(p, "applies only to a project with an `scm_url`", "scm_branch", "scm_update_on_launch", "scm_update_cache_timeout", "timeout")
}

func (d *draft) checkRepository(p *outlastv1.Project) {
	// No message repeats the URL, which may hold a secret.
	switch url := p.GetScmUrl(); {
	case strings.HasPrefix(url, "-"):
		d.fail("scm_url", "starts with -, which git would take as an option; give a URL")
	case secretInURL.MatchString(url):
		d.fail("scm_url", "holds a password or token, which would be stored and shown in the clear; "+
			"take it out, and give the nodes an SSH key or a git credential helper")
	case !strings.Contains(url, ":") && !strings.HasPrefix(url, "/"):
		d.fail("scm_url", "is a relative path, which means nothing on a node; give a URL such as https://host/repo.git, or an absolute path")
	}
	if strings.HasPrefix(p.GetScmBranch(), "-") {
		d.fail("scm_branch", "starts with -, which git would take as an option; give a branch, tag or commit")
	}
}

func (d *draft) checkInventory(inv *outlastv1.Inventory) {
	switch {
	case inv.GetContent() != "":
		d.forbid(inv, "an inventory has one source, and this one has `content`", "path", "project", "archive", "archive_entry")
	case inv.GetProject() != "":
		d.forbid(inv, "an inventory has one source, and this one lies in a `project`", "archive", "archive_entry")
		if inv.GetPath() == "" {
			d.fail("path", "missing; name the inventory's file or folder within the project")
		}
		d.checkInside("path", inv.GetPath(), "project")
	case inv.GetArchive() != "":
		inv.ArchiveEntry = cmp.Or(inv.GetArchiveEntry(), ".")
		d.checkInside("archive_entry", inv.GetArchiveEntry(), "archive")
	case inv.GetPath() != "":
		d.fail("path", notUploaded)
	default:
		d.fail("content", "missing; give the inventory's text as `content`, or its file or folder as `path`")
	}
	d.checkGroupNames(inv.GetInstanceGroups())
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
		if t.GetVerbosity() > maxVerbosity {
			d.fail("verbosity", "%d is too high; give 0 to %d", t.GetVerbosity(), maxVerbosity)
		}
	case hasCommand:
		d.checkCommand(t.GetCommand())
		d.forbid(t, "applies only to a playbook, and this template has a `command`",
			"inventory", "job_type", "limit", "job_tags", "skip_tags", "forks", "verbosity", "diff_mode", "become_enabled",
			"ask_limit_on_launch", "ask_tags_on_launch", "ask_job_type_on_launch")
	default:
		d.fail("playbook", "missing; give a `playbook` and its `project`, or a `command`")
	}
	d.checkEnv(t.GetEnv())
	d.checkGroupNames(t.GetInstanceGroups())
}

func (d *draft) checkCommand(argv []string) {
	if argv[0] == "" {
		d.fail("command[0]", "is empty; name the program to run")
	}
	for i, arg := range argv {
		if len(arg) >= maxArgument {
			d.fail(fmt.Sprintf("command[%d]", i), "is past Linux's limit of 128 KiB for an argument; put the text in a file of a project")
		}
	}
}

func (d *draft) checkEnv(env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch {
		case !envName.MatchString(name):
			d.fail("env."+name, "is not the name of an environment variable; use letters, digits and _, and no digit first")
		case slices.Contains(jobEnv, name):
			d.fail("env."+name, "Outlast sets this for each job; use another name")
		case len(name)+1+len(env[name]) >= maxArgument:
			d.fail("env."+name, "is past Linux's limit of 128 KiB for an environment variable; give it in `extra_vars`")
		}
	}
}

func (d *draft) checkGroupNames(names []string) {
	for i, name := range names {
		if name == "" {
			d.fail(fmt.Sprintf("instance_groups[%d]", i), "is empty; name a group, or remove the item")
		}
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
