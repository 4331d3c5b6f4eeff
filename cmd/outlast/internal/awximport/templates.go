package awximport

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/survey"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (d *draft) jobTemplate() {
	t := &outlastv1.JobTemplate{ExtraVars: d.variables("extra_vars").Text(), Labels: d.labels()}
	d.def.Spec = &outlastv1.Definition_JobTemplate{JobTemplate: t}
	d.copyTo(t, "playbook", "job_type", "scm_branch", "forks", "limit", "verbosity", "job_tags", "skip_tags", "timeout",
		"use_fact_cache", "become_enabled", "diff_mode", "allow_simultaneous", "job_slice_count")
	d.copyAsks(t)
	if t.JobType == outlastv1.JobType_run {
		t.JobType = 0
	}
	if t.JobSliceCount == 1 {
		t.JobSliceCount = 0
	}
	d.require("project")
	project := d.need(d.reference("project"), projectKind)
	t.Project = project.GetName()
	if !t.AskInventoryOnLaunch || !d.lists("inventory") {
		d.require("inventory") // Without one, the project's ansible.cfg would choose the hosts.
	}
	inventory := d.reference("inventory")
	if t.Inventory = d.need(inventory, inventoryKind).GetName(); inventory == nil {
		d.note(openInventory, "")
	}
	d.require("related.credentials")
	t.Credentials = d.needAll(d.references("related.credentials"), credentialKind)
	if task := d.text("start_at_task"); task != "" {
		d.refuse(unsupported, "without its start_at_task it would run the tasks before %.80q", task)
	}
	if d.flag("force_handlers") {
		t.Env = map[string]string{"ANSIBLE_FORCE_HANDLERS": "True"}
	}
	if p := project.GetProject(); !p.GetAllowOverride() {
		if t.ScmBranch == p.GetScmBranch() {
			t.ScmBranch = ""
		}
		if t.AskScmBranchOnLaunch {
			t.AskScmBranchOnLaunch = false
			d.note(fieldLeft("ask_scm_branch_on_launch"), "")
		}
	}
	d.skip("related.schedules")
	d.confinement()
	d.environment(t, inventory)
	t.NotificationTemplatesStarted, t.NotificationTemplatesSuccess, t.NotificationTemplatesError = d.audiences()
	d.survey(&t.SurveySpec, &t.SurveyEnabled)
	d.webhook(&t.WebhookService, &t.WebhookKey)
}

// copyAsks copies the ask_…_on_launch fields that the draft's sort of template has.
func (d *draft) copyAsks(template proto.Message) {
	for _, p := range prompt.Askable(d.def).All() {
		d.copyTo(template, p.Ask)
	}
}

func (f *fields) labels() []string {
	return appendNew(nil, namesOf(f.references("related.labels"))...)
}

// survey leaves out one that is disabled and unsound, as the template does the same without it.
func (d *draft) survey(spec **outlastv1.Survey, enabled **bool) {
	inForce := d.flag("survey_enabled")
	if inForce {
		d.require("related.survey_spec")
	}
	f, s := d.object("related.survey_spec"), &outlastv1.Survey{}
	f.copyTo(s, "name", "description")
	files, notes := len(d.files), len(d.notes)
	for _, question := range f.objects("spec") {
		s.Spec = append(s.Spec, d.question(question))
	}
	if len(s.Spec) == 0 {
		return
	}
	if *spec = s; inForce {
		return
	}
	*enabled = new(false)
	if err := d.check(); err != nil {
		*spec, *enabled, d.files, d.notes = nil, nil, d.files[:files], d.notes[:notes]
		d.note(lostSurvey, "%v", err)
	}
}

func (d *draft) question(f *fields) *outlastv1.SurveyQuestion {
	q := &outlastv1.SurveyQuestion{Min: f.number("min"), Max: f.number("max")}
	f.copyTo(q, "variable", "question_name", "question_description", "type", "required")
	// AWX's pages leave these behind, and give every question bounds and choices.
	f.skip("new_question", "formattedChoices")
	if choices := survey.Lines(strings.Join(f.texts("choices"), "\n")); survey.HasChoices(q) {
		q.Choices, q.Min, q.Max = choices, nil, nil
	}
	if !survey.IsNumeric(q) && q.GetMin() == 0 {
		q.Min = nil
	}
	isList := bytes.HasPrefix(f.left["default"], []byte("["))
	listed, text := f.has("default"), strings.Join(f.texts("default"), "\n")
	if q.Type == outlastv1.SurveyQuestion_password && text != "" {
		q.Default = d.secret(q.Variable, text, "the default for "+strconv.Quote(q.Variable))
		return q
	} else if q.Type == outlastv1.SurveyQuestion_password && !d.marksSecrets {
		d.note(blankDefault, "%.80q", q.Variable)
	}
	if q.Default = (&outlastv1.Value{Value: &text}); !listed {
		q.Default = nil
	}
	if _, has, err := survey.Default(q); err != nil || text == secret.Hidden {
		q.Default = nil
		d.note(lostDefault, "%.80q", q.Variable)
	} else if !has {
		q.Default = nil
	} else if q.Type == outlastv1.SurveyQuestion_multiselect && !isList {
		d.note(selectedDefault, "%.80q", q.Variable)
	}
	return q
}

// webhook leaves out one that cannot work, as the template does the same without it.
func (d *draft) webhook(service *outlastv1.WebhookSource, key **outlastv1.Value) {
	name := d.text("webhook_service")
	if name == "" {
		return
	}
	if !slices.Contains([]string{"github", "gitlab"}, name) {
		d.note(lostWebhook, "its service is %.80q", name)
		return
	}
	*service, *key = outlastv1.WebhookSource(outlastv1.WebhookSource_value[name]), &outlastv1.Value{Value: new(secret.Hidden)}
	if err := d.check(); err != nil {
		*service, *key = 0, nil
		d.note(lostWebhook, "%v", err)
		return
	}
	*key = d.secret("webhook_key", d.text("webhook_key"), "the webhook's key")
	d.note(moveWebhook, "")
}
