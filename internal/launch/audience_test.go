package launch_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func listeners(j *storev1.Job) string {
	return fmt.Sprint(j.Audience.GetStarted(), j.Audience.GetSuccess(), j.Audience.GetError(), j.Audience.GetApprovals())
}

func TestWhoHearsOfAJob(t *testing.T) {
	b := newBed(t)
	assert.Nil(t, b.launch(b.define("quiet", &outlastv1.JobTemplate{Command: []string{"true"}})).Audience)

	b.define("default", &outlastv1.Organization{NotificationTemplatesError: []string{"pager"}, NotificationTemplatesApprovals: []string{"board"}})
	site := b.define("site", &outlastv1.Project{ScmUrl: "git@example.com:site", NotificationTemplatesStarted: []string{"site"}})
	lab := b.define("lab", &outlastv1.Inventory{Content: "web1", NotificationTemplatesSuccess: []string{"lab"}})
	template := &outlastv1.JobTemplate{Project: "site", Inventory: "lab", Playbook: "p.yml", NotificationTemplatesError: []string{"pager", "chat", "chat"}}
	deploy := b.launch(b.define("deploy", template))
	assert.Equal(t, "[site] [] [chat pager] []", listeners(deploy))
	assert.Equal(t, "[site] [] [pager] []", listeners(b.startUpdate(record.InputKey{Ref: site})))
	assert.Equal(t, "[] [lab] [pager] []", listeners(b.startUpdate(record.InputKey{Ref: lab})))
	assert.Equal(t, "[] [] [pager] []", listeners(b.must(func(tx *journal.Tx) (*storev1.Job, error) {
		return b.launcher.AdHoc(t.Context(), tx, launch.AdHoc{Origin: b.origin(), Organization: "default", Module: "ping", Settings: &outlastv1.JobTemplate{Inventory: "lab"}})
	})))

	within := func(parent *storev1.Job) launch.Origin { return launch.Origin{Now: b.now, For: parent, Node: "1"} }
	template.JobSliceCount = 2
	sliced := b.launch(b.define("sliced", template))
	assert.Equal(t, listeners(deploy), listeners(sliced))
	assert.Nil(t, b.must(func(tx *journal.Tx) (*storev1.Job, error) {
		return b.launcher.Slice(t.Context(), tx, within(sliced), nil)
	}).Audience)
	assert.Nil(t, b.must(func(tx *journal.Tx) (*storev1.Job, error) {
		return b.launcher.Update(t.Context(), tx, record.InputKey{Ref: lab}, launch.Origin{Now: b.now, For: sliced}, launch.Retry{})
	}).Audience, "it only lists the hosts to slice")

	outer := b.launch(b.define("outer", &outlastv1.WorkflowTemplate{NotificationTemplatesApprovals: []string{"outer"}, NotificationTemplatesStarted: []string{"outer"}}))
	nested := b.define("inner", &outlastv1.WorkflowTemplate{NotificationTemplatesApprovals: []string{"inner"}})
	inner := b.must(func(tx *journal.Tx) (*storev1.Job, error) {
		return b.launcher.Create(t.Context(), tx, launch.Request{Origin: within(outer), Of: nested})
	})
	assert.Equal(t, "[] [] [pager] [board inner outer]", listeners(inner))
	assert.Equal(t, "[] [] [] [board inner outer]", listeners(b.must(func(tx *journal.Tx) (*storev1.Job, error) {
		return b.launcher.Approval(t.Context(), tx, &outlastv1.ApprovalStep{}, nil, nil, within(inner))
	})))
}
