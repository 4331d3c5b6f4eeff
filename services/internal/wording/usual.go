package wording

import (
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// The usual words are patterns too, so that they are escaped as a user's are.

func usualLine(event outlastv1.Notification_Event, r report) string {
	const (
		theJob      = "{{ job_friendly_name }} {{ job.id }} ({{ job.name }}) "
		theApproval = "Approval {{ job.id }} ({{ job.name }}, node {{ approval_node_name }}) "
	)
	switch {
	case event == outlastv1.Notification_error && r.Status == job.Canceled.String():
		return theJob + "was canceled"
	case event == outlastv1.Notification_error && r.Status == job.Error.String():
		return theJob + "ended with an error"
	}
	return map[outlastv1.Notification_Event]string{
		outlastv1.Notification_started:            theJob + "started",
		outlastv1.Notification_success:            theJob + "succeeded",
		outlastv1.Notification_error:              theJob + "failed",
		outlastv1.Notification_approval_needed:    theApproval + "needs a decision",
		outlastv1.Notification_approval_approved:  theApproval + "was approved",
		outlastv1.Notification_approval_denied:    theApproval + "was denied",
		outlastv1.Notification_approval_timed_out: theApproval + "timed out",
		outlastv1.Notification_approval_canceled:  theApproval + "no longer needs a decision",
	}[event]
}

const (
	question    = "{{ job.approval.description }}"
	howToDecide = "To decide: outlast approve {{ job.id }}, or outlast deny {{ job.id }}"
)

var (
	chatLines = []string{"{{ job.job_explanation }}", question, howToDecide, "{{ url }}"}
	mailLines = []string{
		"{{ job.job_explanation }}\n", question + "\n", howToDecide + "\n",
		"Expires:       {{ job.approval.expires }}",
		"Organization:  {{ job.organization }}",
		"Launched by:   {{ job.created_by }}",
		"Part of job:   {{ job.workflow_job_id }}",
		"Started:       {{ job.started }}",
		"Finished:      {{ job.finished }}",
		"Project:       {{ job.project }}",
		"Revision:      {{ job.scm_revision }}",
		"Playbook:      {{ job.playbook }}",
		"Inventory:     {{ job.inventory }}",
		"Limit:         {{ job.limit }}",
		"Node:          {{ job.execution_node }}",
		"Failed hosts:  {{ job.host_status_counts.failures }}",
		"Unreachable:   {{ job.host_status_counts.dark }}",
		"\n{{ url }}",
	}
)

// usualLines leaves out those that would say nothing.
func usualLines(event outlastv1.Notification_Event, r report, lines []string) string {
	values := r.encode()
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		pieces, _ := parse(line)
		value := values.Get(pieces[0].path)
		return value.String() == "" || value.Raw == "0" || strings.HasPrefix(line, howToDecide) && event != outlastv1.Notification_approval_needed
	}), "\n") + "\n"
}
