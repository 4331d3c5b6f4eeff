package prompt

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Prompts travel by name, so one that a message lacks or spells otherwise would be dropped in silence.
func TestEveryMessageHasEveryPrompt(t *testing.T) {
	stored := (&storev1.Prompts{}).ProtoReflect()
	assert.Equal(t, len(table)-1, stored.Descriptor().Fields().Len())
	assert.Equal(t, Set(1)<<(len(table)-1), Credentials)
	workflow := &outlastv1.Definition{Spec: &outlastv1.Definition_WorkflowTemplate{WorkflowTemplate: &outlastv1.WorkflowTemplate{}}}
	for one, p := range (^Variables).All() {
		for _, message := range []proto.Message{&outlastv1.LaunchJobRequest{}, &outlastv1.WorkflowTemplateNode{}, &outlastv1.JobTemplate{}} {
			if field := fieldOf(message.ProtoReflect(), p.Field); assert.NotNil(t, field, "%T lacks %s", message, p.Field) {
				assert.Equal(t, fieldOf(stored, p.Field).Kind(), field.Kind())
			}
		}
		assert.NotNil(t, fieldOf((&outlastv1.JobTemplate{}).ProtoReflect(), p.Ask))
		assert.Equal(t, Askable(workflow)&one != 0, fieldOf(workflow.GetWorkflowTemplate().ProtoReflect(), p.Ask) != nil, p.Ask)
	}
}

func TestAWorkflowsPromptsBeatANodesWhereAsked(t *testing.T) {
	workflow := &outlastv1.WorkflowTemplate{Limit: "own", JobTags: "own", SkipTags: "own", Labels: []string{"own"}, Timeout: 5}
	passed := Passed(workflow, &storev1.Prompts{Limit: new("given"), Labels: []string{"given"}})
	node := Of(&outlastv1.WorkflowTemplateNode{Limit: new("node's"), JobTags: new("node's"), Forks: new(int32(0)), Labels: []string{"b"}})
	template := &outlastv1.JobTemplate{Forks: 9, SkipTags: "template's", Labels: []string{"a", "b"}}

	want := &outlastv1.JobTemplate{Limit: "given", JobTags: "node's", SkipTags: "template's", Labels: []string{"a", "b"}}
	got := Apply(template, Add(node, passed, Limit|Forks|Labels|Timeout))
	assert.True(t, proto.Equal(want, got), got)
	assert.EqualValues(t, 9, template.Forks, "the template itself is shared")
}

func TestValuesThatNoTemplateCanTake(t *testing.T) {
	assert.Empty(t, Problems(nil))
	assert.Empty(t, Problems(&storev1.Prompts{ScmBranch: new("fix-1"), Labels: []string{"-x"}}))
	for field, prompts := range map[string]*storev1.Prompts{
		"scm_branch":      {ScmBranch: new("--upload-pack=x")},
		"labels":          {Labels: []string{"fine", "a\x00b"}},
		"instance_groups": {InstanceGroups: []string{"a\x00b"}},
	} {
		if problems := Problems(prompts); assert.Len(t, problems, 1, field) {
			assert.Equal(t, field, problems[0].Field)
		}
	}
}

func TestABranchIsNoRefspec(t *testing.T) {
	assert.Empty(t, Problems(&storev1.Prompts{ScmBranch: new("refs/tags/v1.0+build")}))
	for _, branch := range []string{"a:b", "release/*", "main^", "+main"} {
		assert.Len(t, Problems(&storev1.Prompts{ScmBranch: &branch}), 1, branch)
	}
}

func TestLimits(t *testing.T) {
	text := func(size int) *string { return new(strings.Repeat("x", size)) }
	names := func(count int) []string { return slices.Repeat([]string{"x"}, count) }
	for _, c := range []struct {
		field string
		most  int
		with  func(n int) *storev1.Prompts
	}{
		{"limit", 64 << 10, func(n int) *storev1.Prompts { return &storev1.Prompts{Limit: text(n)} }},
		{"job_tags", 64 << 10, func(n int) *storev1.Prompts { return &storev1.Prompts{JobTags: text(n)} }},
		{"skip_tags", 64 << 10, func(n int) *storev1.Prompts { return &storev1.Prompts{SkipTags: text(n)} }},
		{"scm_branch", 512, func(n int) *storev1.Prompts { return &storev1.Prompts{ScmBranch: text(n)} }},
		{"labels", 512, func(n int) *storev1.Prompts { return &storev1.Prompts{Labels: []string{*text(n)}} }},
		{"labels", 100, func(n int) *storev1.Prompts { return &storev1.Prompts{Labels: names(n)} }},
		{"instance_groups", 100, func(n int) *storev1.Prompts { return &storev1.Prompts{InstanceGroups: names(n)} }},
		{"credentials", 100, func(n int) *storev1.Prompts { return &storev1.Prompts{Credentials: names(n)} }},
		{"forks", 1_000_000, func(n int) *storev1.Prompts { return &storev1.Prompts{Forks: new(int32(n))} }},
		{"verbosity", 5, func(n int) *storev1.Prompts { return &storev1.Prompts{Verbosity: new(int32(n))} }},
	} {
		assert.Empty(t, Problems(c.with(c.most)), c.field)
		if problems := Problems(c.with(c.most + 1)); assert.Len(t, problems, 1, c.field) {
			assert.Equal(t, c.field, problems[0].Field)
			assert.Contains(t, problems[0].Text, fmt.Sprint(c.most))
		}
	}
}
