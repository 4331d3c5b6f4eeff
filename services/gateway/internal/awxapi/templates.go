package awxapi

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/outlast-run/outlast/internal/prompt"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// asks are what a template takes at its launch.
type asks struct {
	Variables            bool `json:"ask_variables_on_launch"`
	Limit                bool `json:"ask_limit_on_launch"`
	Tags                 bool `json:"ask_tags_on_launch"`
	SkipTags             bool `json:"ask_skip_tags_on_launch"`
	JobType              bool `json:"ask_job_type_on_launch"`
	DiffMode             bool `json:"ask_diff_mode_on_launch"`
	Verbosity            bool `json:"ask_verbosity_on_launch"`
	Forks                bool `json:"ask_forks_on_launch"`
	SCMBranch            bool `json:"ask_scm_branch_on_launch"`
	Inventory            bool `json:"ask_inventory_on_launch"`
	Labels               bool `json:"ask_labels_on_launch"`
	Timeout              bool `json:"ask_timeout_on_launch"`
	JobSliceCount        bool `json:"ask_job_slice_count_on_launch"`
	InstanceGroups       bool `json:"ask_instance_groups_on_launch"`
	Credential           bool `json:"ask_credential_on_launch"`
	ExecutionEnvironment bool `json:"ask_execution_environment_on_launch"`
	SurveyEnabled        bool `json:"survey_enabled"`
}

// defaults are what a job gets if its launch gives nothing.
type defaults struct {
	ExtraVars string `json:"extra_vars"`
	Limit     string `json:"limit"`
	JobTags   string `json:"job_tags"`
	SkipTags  string `json:"skip_tags"`
	SCMBranch string `json:"scm_branch"`
	Timeout   int32  `json:"timeout"`
}

type templateRow struct {
	owned
	asks
	defaults
	Inventory         *int64 `json:"inventory" awx:"id"`
	AllowSimultaneous bool   `json:"allow_simultaneous"`
	*playbookSettings
	survey *outlastv1.Survey
}

// playbookSettings are what a workflow lacks.
type playbookSettings struct {
	Project       *int64 `json:"project" awx:"id"`
	Playbook      string `json:"playbook"`
	JobType       string `json:"job_type"`
	Forks         int32  `json:"forks"`
	Verbosity     int32  `json:"verbosity"`
	DiffMode      bool   `json:"diff_mode"`
	BecomeEnabled bool   `json:"become_enabled"`
	UseFactCache  bool   `json:"use_fact_cache"`
	JobSliceCount int32  `json:"job_slice_count"`
}

// template is what job templates and workflows have in common.
type template interface {
	GetExtraVars() string
	GetLimit() string
	GetJobTags() string
	GetSkipTags() string
	GetScmBranch() string
	GetTimeout() int32
	GetInventory() string
	GetAllowSimultaneous() bool
	GetSurveySpec() *outlastv1.Survey
}

func (a *api) templates(s sort) collection[templateRow] {
	return collect(a, s, subjectKinds[s], func(def *outlastv1.Definition) []templateRow {
		if workflow := def.GetWorkflowTemplate(); workflow != nil {
			return []templateRow{newTemplateRow(s.owned(def, "launch", "survey_spec", "workflow_jobs"), workflow, workflow.SurveyEnabled)}
		}
		t := def.GetJobTemplate()
		row := newTemplateRow(s.owned(def, "launch", "survey_spec", "jobs"), t, t.SurveyEnabled)
		row.playbookSettings = &playbookSettings{
			Project: row.link(projects, t.Project, def.Organization), Playbook: t.Playbook, JobType: cmp.Or(t.JobType, outlastv1.JobType_run).String(),
			Forks: t.Forks, Verbosity: t.Verbosity, DiffMode: t.DiffMode, BecomeEnabled: t.BecomeEnabled, UseFactCache: t.UseFactCache,
			JobSliceCount: max(t.JobSliceCount, 1),
		}
		return []templateRow{row}
	})
}

func newTemplateRow(base owned, t template, surveyEnabled *bool) templateRow {
	asked := prompt.Asked(base.definition)
	has := func(one prompt.Set) bool { return asked&one != 0 }
	return templateRow{
		owned: base, Inventory: base.link(inventories, t.GetInventory(), base.definition.Organization),
		AllowSimultaneous: t.GetAllowSimultaneous(), survey: t.GetSurveySpec(),
		defaults: defaults{t.GetExtraVars(), t.GetLimit(), t.GetJobTags(), t.GetSkipTags(), t.GetScmBranch(), t.GetTimeout()},
		asks: asks{
			Variables: has(prompt.Variables), Limit: has(prompt.Limit), Tags: has(prompt.JobTags), SkipTags: has(prompt.SkipTags),
			JobType: has(prompt.JobType), DiffMode: has(prompt.DiffMode), Verbosity: has(prompt.Verbosity), Forks: has(prompt.Forks),
			SCMBranch: has(prompt.SCMBranch), Inventory: has(prompt.Inventory), Labels: has(prompt.Labels), Timeout: has(prompt.Timeout),
			JobSliceCount: has(prompt.JobSliceCount), InstanceGroups: has(prompt.InstanceGroups), Credential: has(prompt.Credentials),
			SurveyEnabled: len(t.GetSurveySpec().GetSpec()) > 0 && (surveyEnabled == nil || *surveyEnabled),
		},
	}
}

// launchNeeds is the answer to a GET of a template's launch.
type launchNeeds struct {
	asks
	Defaults        defaults `json:"defaults"`
	CanStart        bool     `json:"can_start_without_user_input"`
	VariablesNeeded []string `json:"variables_needed_to_start"`
	PasswordsNeeded []string `json:"passwords_needed_to_start"`
}

func (t templateRow) needs() launchNeeds {
	needed := []string{}
	for _, q := range t.survey.GetSpec() {
		if t.SurveyEnabled && q.Required && q.Default.GetValue() == "" {
			needed = append(needed, q.Variable)
		}
	}
	return launchNeeds{t.asks, t.defaults, len(needed) == 0, needed, []string{}}
}

type surveySpec struct {
	Name        *string    `json:"name,omitempty"`
	Description *string    `json:"description,omitempty"`
	Spec        []question `json:"spec,omitempty"`
}

type question struct {
	Variable    string          `json:"variable"`
	Name        string          `json:"question_name"`
	Description string          `json:"question_description"`
	Type        string          `json:"type"`
	Required    bool            `json:"required"`
	Default     json.RawMessage `json:"default"`
	Min         *float64        `json:"min"`
	Max         *float64        `json:"max"`
	Choices     []string        `json:"choices,omitempty"`
}

func (t templateRow) surveySpec() (spec surveySpec) {
	if t.survey != nil {
		spec.Name, spec.Description = &t.survey.Name, &t.survey.Description
	}
	for _, q := range t.survey.GetSpec() {
		text := q.Default.GetValue()
		value, _ := json.Marshal(text) // A string always encodes.
		isNumber := q.Type == outlastv1.SurveyQuestion_integer || q.Type == outlastv1.SurveyQuestion_float
		if _, err := strconv.ParseFloat(text, 64); isNumber && err == nil && json.Valid([]byte(text)) {
			value = []byte(text)
		}
		spec.Spec = append(spec.Spec, question{
			q.Variable, cmp.Or(q.QuestionName, q.Variable), q.QuestionDescription, cmp.Or(q.Type, outlastv1.SurveyQuestion_text).String(),
			q.Required, value, q.Min, q.Max, q.Choices,
		})
	}
	return spec
}
