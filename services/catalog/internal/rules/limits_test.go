package rules

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// each joins n texts, which are numbered in place of #.
func each(n int, text string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)) + " ")
	}
	return all.String()
}

func TestEachLimitTakesItsValueAndNoMore(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	command := func(fields string) string { return `name: "j" job_template {command: "x" ` + fields + `}` }
	asking := func(questions string) string { return command(`survey_spec {` + questions + `}`) }
	padded := func(n int, head, tail string) string { return head + x(n-len(head)-len(tail)) + tail }
	posting := func(config string) string { return notifyingBy("webhook", config, "") }
	const (
		url    = `url {value: "https://hooks.example.com/"} `
		mailed = `host: "smtp.example.com" use_tls: true sender: "a@example.com" `
		hooked = `webhook_service: github webhook_key {value: "key"} `
	)
	stored := after(t, Catalog{}, lines(fleet, allowingHosts))
	for _, c := range []struct {
		refusal string
		most    int
		with    func(n int) string
	}{
		{"name: takes 513 bytes", 512, func(n int) string { return `name: "` + x(n) + `" lock {}` }},
		{"description: takes 65537 bytes", 64 << 10, func(n int) string { return `name: "l" description: "` + x(n) + `" lock {}` }},
		{"content: is past the limit of 16 MiB", 16 << 20, func(n int) string { return `name: "i" inventory {content: "` + x(n) + `"}` }},
		{"scm_url: takes 4097 bytes", 4096, func(n int) string { return `name: "p" project {scm_url: "` + padded(n, "/", "") + `"}` }},
		{"scm_refspec: takes 4097 bytes", 4096, func(n int) string { return `name: "p" project {scm_url: "/r" scm_refspec: "` + x(n) + `"}` }},
		{"cannot be a path within", 4096, func(n int) string { return `name: "i" inventory {project: "git" path: "` + x(n) + `"}` }},
		{"retry_delay: is 604801", 604_800, func(n int) string { return command(fmt.Sprint("retry_delay: ", n)) }},

		{"command: has 1001 items", 1000, func(n int) string { return command(each(n-1, `command: "#"`)) }},
		{"env: has 1001 entries", 1000, func(n int) string { return command(each(n, `env {key: "V#"}`)) }},
		{"sources[0].env: has 1001 entries", 1000, func(n int) string {
			return `name: "i" inventory {sources {` + source + each(n, ` env {key: "V#"}`) + `}}`
		}},
		{"command[1]: is past Linux's limit", 128<<10 - 1, func(n int) string { return command(`command: "` + x(n) + `"`) }},
		{"env.V: is past Linux's limit", 128<<10 - 1, func(n int) string { return command(`env {key: "V" value: "` + x(n-len("V=")) + `"}`) }},
		{"command: is past the limit of 1 MiB", 1 << 20, func(n int) string {
			return command(each(10, `command: "`+x(100_000)+`"`) + `env {key: "V" value: "` + x(n-1_000_000-len("xV")) + `"}`)
		}},

		{"has 501 questions", 500, func(n int) string { return asking(each(n, `spec {variable: "v#" type: text}`)) }},
		{"choices: has 10001 entries", 10_000, func(n int) string {
			return asking(`spec {variable: "v" type: multiselect ` + each(n, `choices: "#"`) + `}`)
		}},
		{"default: is past the limit of 1 MiB", 1 << 20, func(n int) string {
			return asking(`spec {variable: "v" type: textarea default {value: "` + x(n) + `"}}`)
		}},
		{"pod_spec_override: takes 65537 bytes", 64 << 10, func(n int) string {
			return `name: "g" instance_group {namespace: "jobs" pod_spec_override: '` + padded(n, `{"metadata":{"annotations":{"a":"`, `"}}}`) + `'}`
		}},
		{"webhook_refs: has 101 entries", 100, func(n int) string { return command(hooked + each(n, `webhook_refs: "refs/heads/#"`)) }},

		{"allowed_hosts: has 1001 entries", 1000, func(n int) string {
			return `name: "default" installation {` + each(n, `allowed_hosts: "h#.example"`) + `}`
		}},
		{"login.lifetime: is more than 30 days", 30 * 24 * 3600, func(n int) string { return fmt.Sprintf(`name: "default" installation {login {lifetime: %d}}`, n) }},
		{"url: is longer than 8192", 8 << 10, func(n int) string {
			return posting(`url {value: "` + padded(n, "https://hooks.example.com/", "") + `"}`)
		}},
		{"headers: has 33 entries", 32, func(n int) string { return posting(url + each(n, `headers {key: "X-#" value {value: "1"}}`)) }},
		{"recipients: has 101 addresses", 100, func(n int) string { return notifyingBy("email", mailed+each(n, `recipients: "r#@example.com"`), "") }},
	} {
		_, err := review(t, stored, documents(t, c.with(c.most)))
		assert.NoError(t, err, c.refusal)
		_, err = review(t, stored, documents(t, c.with(c.most+1)))
		assert.ErrorContains(t, err, c.refusal)
	}
}

func TestTheConditionsOfOneApplyHaveALimit(t *testing.T) {
	nodes := func(n int) []*outlastv1.Document {
		const frame = `vars.a == '0000'`
		var all []string
		for i := range n {
			all = append(all, fmt.Sprintf(`approval {} when: "vars.a == '%04d%s'"`, i, strings.Repeat("x", 4096-len(frame))))
		}
		return documents(t, workflow("w", "", all...))
	}
	_, err := review(t, nil, nodes(512))
	assert.NoError(t, err)
	_, err = review(t, nil, nodes(513))
	assert.ErrorContains(t, err, "nodes[512].when: the conditions of this apply take more than 2 MiB")
}

func TestSlicesCountTowardsTheJobsOfALaunch(t *testing.T) {
	sliced := func(count int) string {
		return fmt.Sprintf(`name: "s" job_template {project: "site" inventory: "lab" playbook: "deploy.yml" ask_job_slice_count_on_launch: true job_slice_count: %d}`, count)
	}
	flow := func(name string, nodes int, fields string) string {
		return fmt.Sprintf(`name: %q workflow_template {%s}`, name, each(nodes, `nodes {id: "n#" `+fields+`}`))
	}
	stored := after(t, Catalog{}, lines(base, sliced(999), flow("inner", 9, `template: "s"`), flow("outer", 111, `template: "inner"`)))
	expectVerdicts(t, stored, [][2]string{
		{flow("w", 1000, `template: "s"`), ``},
		{flow("w", 1001, `template: "s"`), `nodes: WorkflowTemplate "w" would have 1001000 nodes`},
		{flow("w", 1001, `template: "s" job_slice_count: 1`), ``},
		{flow("w", 1000, `template: "s" job_slice_count: 1000`), `would have 1001000 nodes`},
		{sliced(1000), `job_slice_count: WorkflowTemplate "outer" would have 1000110 nodes`},
	})
}
