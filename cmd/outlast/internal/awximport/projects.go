package awximport

import (
	"cmp"
	"regexp"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (d *draft) organizationSettings() {
	if d.byKey[d.entry.key][0] != d.entry {
		d.refuse(unsupported, "the export has it twice, and this is the later one")
	}
	// The last two only list what it owns. Its templates take its default_environment.
	d.skip("default_environment", "related.notification_templates", "related.execution_environments")
	o := &outlastv1.Organization{GalaxyCredentials: d.wantAll(d.references("related.galaxy_credentials"), credentialKind, lostGalaxy)}
	o.NotificationTemplatesStarted, o.NotificationTemplatesSuccess, o.NotificationTemplatesError = d.audiences()
	o.NotificationTemplatesApprovals = d.audience("approvals")
	d.def.Organization, d.def.Spec = "", &outlastv1.Definition_OrganizationSettings{OrganizationSettings: o}
}

// loginInURL also matches the unescaped passwords on which url.Parse fails.
var loginInURL = regexp.MustCompile(`://.*@`)

func (d *draft) project() {
	p := &outlastv1.Project{}
	d.def.Spec = &outlastv1.Definition_Project{Project: p}
	p.NotificationTemplatesStarted, p.NotificationTemplatesSuccess, p.NotificationTemplatesError = d.audiences()
	// Each job gets a clean copy, and its template takes the default_environment.
	d.skip("scm_clean", "scm_delete_on_update", "default_environment", "related.schedules")
	folder := d.text("local_path")
	if scm := d.text("scm_type"); scm != "git" {
		p.Path = d.paths.of(d.entry, "projects", "", "")
		if scm == "" {
			d.note(copyProject, "copy AWX's folder %.200q to %s", cmp.Or(folder, d.entry.name), p.Path)
		} else {
			d.note(copyProject, "put what AWX fetches with %.20q in %s", scm, p.Path)
		}
		return
	}
	if d.lists("scm_refspec") && !d.lists("credential") {
		d.note(unreadableList, "credential")
	}
	d.copyTo(p, "scm_url", "scm_branch", "scm_refspec", "scm_track_submodules", "scm_update_on_launch", "scm_update_cache_timeout", "allow_override", "timeout")
	// The rules let a user's name stay only where it is no token, as with SSH.
	if bare := loginInURL.ReplaceAllString(p.ScmUrl, "://"); bare != p.ScmUrl && d.check() != nil {
		p.ScmUrl = bare
		d.note(passwordInURL, "")
	}
	p.Credential = d.need(d.reference("credential"), credentialKind).GetName()
	if !p.ScmUpdateOnLaunch {
		d.note(firstFetch, "")
	}
}

// environment gives a template the image that AWX would choose for it, and that image's registry login.
func (d *draft) environment(t *outlastv1.JobTemplate, inventory *naturalKey) {
	ref := d.reference("execution_environment")
	for _, holder := range []struct {
		ref  *naturalKey
		kind kind
	}{
		{d.entry.head.Project, projectKind},
		{&naturalKey{Name: word(d.entry.home)}, organizationKind},
		{&naturalKey{Name: word(inventory.as(inventoryKind).organization)}, organizationKind},
	} {
		if e, _ := d.find(holder.ref, holder.kind); e != nil && e.head.DefaultEnvironment.name() != "" {
			ref = cmp.Or(ref, e.head.DefaultEnvironment)
		}
	}
	if ref == nil {
		d.note(noImage, "")
		return
	}
	e, err := d.find(ref, environmentKind)
	if err != nil {
		d.note(lostImage, "%v", err)
		return
	}
	part := d.newDraft(e, d.organization)
	if t.ExecutionEnvironment = part.text("image"); t.ExecutionEnvironment == "" {
		part.refuse(incomplete, "it has no image")
	}
	part.note(needsEngine, "%.200s", t.ExecutionEnvironment)
	if pull := part.text("pull"); pull != "" && pull != "missing" {
		part.note(pullPolicy, "%.20s", pull)
	}
	t.Credentials = appendNew(t.Credentials, part.need(part.reference("credential"), credentialKind).GetName())
	if part.finish(); part.refusal != nil {
		d.refuse(part.refusal.topic, "%s: %s", e, part.refusal.detail)
	}
	d.uses = append(d.uses, part)
}
