package ansible

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPausePromptStopsTheRun(t *testing.T) {
	t.Parallel()
	for name, task := range map[string]string{
		"plain":       `pause: {prompt: "Sure?"}`,
		"hidden":      `ansible.builtin.pause: {seconds: "{{ omit }}"}, no_log: true, ignore_errors: true`,
		"in a loop":   `pause: {prompt: "{{ item }}?"}, loop: [a, b]`,
		"until a yes": `pause: {}, register: said, until: said.user_input == "yes", retries: 1000, delay: 1`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newJob(t, files{"play.yml": `
- hosts: web
  gather_facts: false
  tasks:
    - {name: Before, debug: {}}
    - block:
        - {name: Confirm, ` + task + `}
        - {name: After, debug: {}}
      rescue: [{name: After, debug: {}}]
      always: [{name: After, debug: {}}]
- hosts: web
  gather_facts: false
  tasks: [{name: After, debug: {}}]
`}).run()
			assert.Contains(t, r.Failure, `the task "Confirm" waits for an answer`)
			assert.Contains(t, r.Failure, "`seconds` or `minutes`")
			assert.Contains(t, r.text(), r.Failure)
			assert.NotZero(t, r.exit)
			assert.Len(t, r.ofTask("Before").named("runner_on_ok"), 2)
			assert.Empty(t, r.ofTask("After"))
			assert.Contains(t, r.named("playbook_on_stats").only(t).data["ok"], "web2")
		})
	}
}

func TestTimedAndSkippedPausesGoOn(t *testing.T) {
	t.Parallel()
	j := newJob(t, files{"play.yml": `
- hosts: web
  gather_facts: false
  tasks:
    - pause: {seconds: 1, prompt: Settling}
    - pause: {minutes: "{{ item }}"}
      loop: [0]
    - pause:
      when: awx_job_id is not defined
    - {name: After, debug: {}}
`})
	j.order.ExtraVars = `{"awx_job_id": 7}`
	assert.Len(t, j.succeed().ofTask("After").named("runner_on_ok"), 2)
}

func TestVarsPrompt(t *testing.T) {
	t.Parallel()
	j := newJob(t, files{"play.yml": `
- hosts: web1
  gather_facts: false
  vars_prompt:
    - {name: given}
    - {name: usual, default: private-default}
  tasks:
    - set_stats: {data: {answers: "{{ given }} {{ usual }}"}}
- hosts: web1
  gather_facts: false
  vars_prompt: [{name: release}]
  tasks: [{name: After, debug: {}}]
`})
	j.order.ExtraVars = "given: at-launch"
	r := j.run()
	assert.JSONEq(t, `{"answers": "at-launch private-default"}`, string(r.Artifacts))
	assert.Contains(t, r.Failure, `prompts for the variable "release"`)
	assert.Contains(t, r.Failure, "-e release=VALUE")
	assert.Empty(t, r.ofTask("After"))
	assert.NotContains(t, string(r.named("playbook_on_vars_prompt")[0].GetEventData()), "private-default")
}
