package wording

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxSubject = 200

// Text is a message as it is sent.
type Text struct {
	// Subject is for e-mail, whose Body is plain text. Any other's is JSON.
	Subject, Body string
}

// Custom is a template's own words for an event, at a field of its `messages`.
type Custom struct {
	Field string
	Words *outlastv1.NotificationMessage
}

// Customs has an entry for each event, with nil for words that are left out.
func Customs(messages *outlastv1.NotificationMessages) map[outlastv1.Notification_Event]Custom {
	approvals := messages.GetWorkflowApproval()
	return map[outlastv1.Notification_Event]Custom{
		outlastv1.Notification_started:            {"started", messages.GetStarted()},
		outlastv1.Notification_success:            {"success", messages.GetSuccess()},
		outlastv1.Notification_error:              {"error", messages.GetError()},
		outlastv1.Notification_approval_needed:    {"workflow_approval.running", approvals.GetRunning()},
		outlastv1.Notification_approval_approved:  {"workflow_approval.approved", approvals.GetApproved()},
		outlastv1.Notification_approval_denied:    {"workflow_approval.denied", approvals.GetDenied()},
		outlastv1.Notification_approval_timed_out: {"workflow_approval.timed_out", approvals.GetTimedOut()},
		outlastv1.Notification_approval_canceled:  {"workflow_approval.canceled", approvals.GetCanceled()},
	}
}

// Check says what is wrong with a pattern. Its errors, and those of CheckJSON, follow a field's name.
func Check(pattern string) error {
	_, err := parse(pattern)
	return err
}

// CheckJSON is Check for a webhook's body, which must be JSON whether its fields are empty or not.
func CheckJSON(pattern string) error {
	full := Sample(record.Ref{}, outlastv1.Notification_approval_denied, "somebody", time.Time{}).report()
	full.ID, full.ExitCode, full.Elapsed = 1, new(int32(-1)), 0.5
	for _, r := range []report{full, {}} {
		if _, err := fillJSON(pattern, r); err != nil {
			return err
		}
	}
	return nil
}

func fillJSON(pattern string, r report) (string, error) {
	body, err := fill(pattern, r.encode(), asJSON())
	if err == nil && !json.Valid([]byte(body)) {
		err = errors.New(`is no JSON once its fields are filled in; write it as in {"text": "{{ job.name }} ended", "id": {{ job.id }}}`)
	}
	return body, err
}

// Compose words a message for a template. An error would come again.
func Compose(template *outlastv1.NotificationTemplate, facts Facts) (Text, error) {
	custom := Customs(template.GetMessages())[facts.Event]
	text, err := compose(template.GetNotificationType(), custom.Words, facts.Event, facts.report())
	if err != nil {
		return text, fmt.Errorf("messages.%s %w", custom.Field, err)
	}
	return text, nil
}

func compose(kind outlastv1.NotificationTemplate_Type, words *outlastv1.NotificationMessage, event outlastv1.Notification_Event, r report) (text Text, err error) {
	line, body := cmp.Or(words.GetMessage(), usualLine(event, r)), words.GetBody()
	// The line is filled in before it is a field itself.
	values := r.encode()
	if r.Message, err = fill(line, values, asText); err != nil {
		return text, err
	}
	r.Message = oneLine(r.Message)

	switch kind {
	case outlastv1.NotificationTemplate_webhook:
		text.Body, err = fillJSON(cmp.Or(body, "{{ job_metadata }}"), r)
	case outlastv1.NotificationTemplate_slack:
		if words.GetMessage() == "" {
			body = cmp.Or(body, usualLines(event, r, chatLines))
		}
		if line, err = fill(line, values, asSlack); err == nil {
			body, err = fill(body, r.encode(), asSlack)
		}
		encoded, _ := json.Marshal(slackMessage{Text: strings.TrimSpace(oneLine(line) + "\n" + body)})
		text.Body = string(encoded)
	default:
		text.Subject = fmt.Sprintf("%.*s", maxSubject, r.Message)
		text.Body, err = fill(cmp.Or(body, "{{ message }}\n\n"+usualLines(event, r, mailLines)), r.encode(), asText)
	}
	return text, err
}

type slackMessage struct {
	Text        string `json:"text"`
	UnfurlLinks bool   `json:"unfurl_links"`
}
